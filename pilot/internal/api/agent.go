package api

import (
	"slices"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
)

// Annotations in which replicas speak of an agent's credentials. A sound agent's entry has neither.
const (
	// AgentExpiry says until when the credential of the connected agent is valid, once that is near.
	AgentExpiry = "pilot-status/agent-expiry"
	// AgentRefused is the time at which the agent was last turned away, and then why.
	AgentRefused = "pilot-status/agent-refused"
)

// TLSMode is the label that tells istiod whether a workload has a proxy to end mutual TLS.
const TLSMode = "security.istio.io/tlsMode"

// TLSModeWarning is what to say of an object that lacks TLSMode.
const TLSModeWarning = "with a serviceAccount and no label " + TLSMode + ", callers send mutual TLS, which fails on a host that has only " +
	"an agent: set the label to disabled, or to istio if the host runs a sidecar"

// EntryLacksTLSMode reports whether istiod takes an entry to have a sidecar, while all
// that it is known to have is our agent.
func EntryLacksTLSMode(entry *istiov1.WorkloadEntry) bool {
	a := entry.Annotations
	ofAgent := a[AgentReplica] != "" || a[AutoRegistered] != "" || IsWord(a[Probe], ProbeAgent)
	return ofAgent && a[IstioController] == "" && assumesSidecar(&entry.Spec, entry.Labels)
}

// GroupLacksTLSMode is EntryLacksTLSMode for a group whose probe can run only on the host.
func GroupLacksTLSMode(group *istiov1.WorkloadGroup) bool {
	p := group.Spec.GetProbe()
	host := p.GetHttpGet().GetHost() + p.GetTcpSocket().GetHost()
	onHost := IsWord(group.Annotations[Probe], ProbeAgent) || p.GetExec() != nil || slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host)
	return onHost && assumesSidecar(group.Spec.GetTemplate(), group.Spec.GetMetadata().GetLabels())
}

func assumesSidecar(spec *networking.WorkloadEntry, labels map[string]string) bool {
	has := func(label string) bool { return labels[label] != "" || spec.GetLabels()[label] != "" }
	return spec.GetServiceAccount() != "" && !has(TLSMode) && !has("networking.istio.io/tunnel")
}
