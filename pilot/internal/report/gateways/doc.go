// Package gateways stores the health of Istio's and the Gateway API's Gateways.
//
// It finds a Gateway's instances, which are its pods or addresses, has the core probe those
// that Kubernetes calls ready, and sums the answers up in one condition. It also probes the listeners of each
// instance that is up, and withdraws the remote cluster behind a Gateway that is down. The package guarantees that:
//
//   - an instance is probed once per distinct probe, however many Gateways it serves;
//   - nothing is written until every instance has an answer of its own, so a restart or a
//     handover changes nothing;
//   - a Gateway is never called unhealthy from a cache that is not live, nor while a hold
//     keeps one of its instances from being judged;
//   - Pods and EndpointSlices are watched only once a checked Gateway needs them;
//   - a remote Secret is switched off only if it is listed, and on only if we switched it off;
//   - istiod's conditions are left alone, and so is the room that it needs for them.
package gateways
