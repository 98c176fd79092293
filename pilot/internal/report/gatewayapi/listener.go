package gatewayapi

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Istio's tunnel protocol, and the only port that it is served on.
const (
	hbone     gatewayv1.ProtocolType = "HBONE"
	hbonePort gatewayv1.PortNumber   = 15008
)

// evaluatedListeners is what comes of a listenerGroup.
type evaluatedListeners struct {
	statuses []item
	// invalid names the listeners that do not serve.
	invalid []string
	ports   []gatewayv1.PortNumber
}

func (e evaluatedListeners) serves() bool { return len(e.invalid) < len(e.statuses) }

// evaluateListeners takes the number of routes that are attached to each listener.
func (v *view) evaluateListeners(group listenerGroup, attached map[attachment]int) evaluatedListeners {
	var all evaluatedListeners
	for i, conflict := range group.conflicts {
		listener := &group.listeners[i]
		evaluated, serves := v.evaluateListener(group, listener, conflict, attached[attachment{group.owner, string(listener.Name)}])
		all.statuses = append(all.statuses, evaluated)
		if !serves {
			all.invalid = append(all.invalid, string(listener.Name))
		}
		if !conflict.found() && !slices.Contains(all.ports, listener.Port) {
			all.ports = append(all.ports, listener.Port)
		}
	}
	return all
}

// evaluateListener returns a listener's status, and whether it serves.
func (v *view) evaluateListener(group listenerGroup, listener *gatewayv1.Listener, conflict finding, attached int) (item, bool) {
	kinds, badKind := routeKinds(listener)
	badCertificate, hasCertificate := v.checkCertificates(group.owner, listener)
	badAuthority := v.checkAuthorityRef(group.gateway, listener)

	rejected := cmp.Or(conflict, checkProtocol(group.controller, listener))
	if badAuthority.found() {
		rejected = cmp.Or(rejected, finding{string(gatewayv1.ListenerReasonNoValidCACertificate), badAuthority.message})
	}
	idle := conflict
	if cause := cmp.Or(rejected, badCertificate); rejected.found() || !hasCertificate {
		idle = cmp.Or(idle, finding{string(gatewayv1.ListenerReasonInvalid), cause.message})
	}

	s := group.stamp
	inConflict := s.condition(conflicted, metav1.ConditionFalse, find(gatewayv1.ListenerReasonNoConflicts, "no earlier listener takes the same traffic"))
	if conflict.found() {
		inConflict = s.condition(conflicted, metav1.ConditionTrue, conflict)
	}
	supported := []gatewayv1.RouteGroupKind{} // Older schemas require the list, even an empty one.
	for _, kind := range kinds {
		supported = append(supported, gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: gatewayv1.Kind(shortKind(kind))})
	}
	return item{
		id:     identity{listener: string(listener.Name)},
		values: values{"name": listener.Name, "attachedRoutes": attached, "supportedKinds": supported},
		conditions: conditionsOf(
			s.unless(rejected, accepted, "the listener is valid"),
			inConflict,
			s.unless(idle, programmed, "the listener can be served"),
			s.unless(cmp.Or(badKind, badCertificate, badAuthority), resolvedRefs, allResolved),
		),
	}, !idle.found()
}

func checkProtocol(controller string, listener *gatewayv1.Listener) finding {
	const unsupported = gatewayv1.ListenerReasonUnsupportedProtocol
	tunnel := listener.Protocol == hbone && listener.Port == hbonePort
	switch controller {
	case api.WaypointController:
		if !tunnel {
			return find(unsupported, "a waypoint listens only for %s on port %d", hbone, hbonePort)
		}
	case api.EastWestController:
		passthrough := listener.Protocol == gatewayv1.TLSProtocolType && listener.TLS != nil && !terminates(listener) && listener.Port != hbonePort
		if terminated := tunnel && terminates(listener); !terminated && !passthrough {
			return find(unsupported, "an east-west gateway terminates %s on port %d and passes TLS through on other ports", hbone, hbonePort)
		}
	default:
		if len(kindsOfProtocol(listener)) == 0 {
			return find(unsupported, "protocol %q is none of HTTP, HTTPS, TLS and TCP", listener.Protocol)
		}
	}
	return finding{}
}

func kindsOfProtocol(listener *gatewayv1.Listener) []string {
	switch listener.Protocol {
	case gatewayv1.HTTPProtocolType, gatewayv1.HTTPSProtocolType:
		return []string{kindHTTPRoute, kindGRPCRoute}
	case gatewayv1.TCPProtocolType:
		return []string{kindTCPRoute}
	case gatewayv1.TLSProtocolType:
		if terminates(listener) {
			return []string{kindTLSRoute, kindTCPRoute}
		}
		return []string{kindTLSRoute}
	default:
		return nil
	}
}

// routeKinds returns the kinds of route that a listener takes, and a fault if it asks
// for one that its protocol cannot carry.
func routeKinds(listener *gatewayv1.Listener) (kinds []string, fault finding) {
	possible := kindsOfProtocol(listener)
	if listener.AllowedRoutes == nil || len(listener.AllowedRoutes.Kinds) == 0 {
		return possible, finding{}
	}
	for _, asked := range listener.AllowedRoutes.Kinds {
		switch kind := kindName(ptr.Deref(asked.Group, gatewayv1.GroupName), asked.Kind); {
		case !slices.Contains(possible, kind):
			fault = cmp.Or(fault, find(gatewayv1.ListenerReasonInvalidRouteKinds, "this %s listener cannot take a %s", listener.Protocol, kind))
		case !slices.Contains(kinds, kind):
			kinds = append(kinds, kind)
		}
	}
	return kinds, fault
}

// claims holds the listeners of a Gateway that are served, by port. Of listeners that cannot be
// told apart istiod serves the first, so only the later ones are in conflict.
type claims map[claim][]*gatewayv1.Listener

// claim has no host name for the list of all of a port's listeners.
type claim struct {
	port gatewayv1.PortNumber
	host gatewayv1.Hostname
}

// add returns a finding for each listener, and claims the traffic of those that have none.
func (c claims) add(listeners []gatewayv1.Listener) []finding {
	findings := make([]finding, len(listeners))
	for i := range listeners {
		listener := &listeners[i]
		port := claim{port: listener.Port}
		host := claim{listener.Port, hostnameOf(listener)}
		rivals := c[port]
		// Thousands may share a port by host name, and then only namesakes can clash.
		if len(rivals) > 0 && byHostname(rivals[0]) && byHostname(listener) {
			rivals = c[host]
		}
		for _, earlier := range rivals {
			findings[i] = cmp.Or(findings[i], clash(earlier, listener))
		}
		if !findings[i].found() {
			c[port] = append(c[port], listener)
			c[host] = append(c[host], listener)
		}
	}
	return findings
}

func clash(earlier, later *gatewayv1.Listener) finding {
	known := func(l *gatewayv1.Listener) bool { return byHostname(l) || byPort(l) }
	sameProtocol := earlier.Protocol == later.Protocol
	switch {
	case byHostname(earlier) && byHostname(later) && hostnameOf(earlier) != hostnameOf(later), !sameProtocol && (!known(earlier) || !known(later)):
		return finding{}
	case sameProtocol && !byPort(earlier):
		return find(gatewayv1.ListenerReasonHostnameConflict, "listener %s has the same port and hostname", earlier.Name)
	default:
		return find(gatewayv1.ListenerReasonProtocolConflict, "listener %s takes port %d for %s", earlier.Name, earlier.Port, earlier.Protocol)
	}
}

// byHostname and byPort say how a protocol's traffic is assigned to a listener. For any other protocol, that is not known.
func byHostname(l *gatewayv1.Listener) bool {
	return l.Protocol == gatewayv1.HTTPProtocolType || l.Protocol == gatewayv1.HTTPSProtocolType || l.Protocol == gatewayv1.TLSProtocolType
}

func byPort(l *gatewayv1.Listener) bool {
	return l.Protocol == gatewayv1.TCPProtocolType || l.Protocol == gatewayv1.UDPProtocolType
}

func hostnameOf(listener *gatewayv1.Listener) gatewayv1.Hostname {
	return cmp.Or(ptr.Deref(listener.Hostname, ""), anyHost)
}
