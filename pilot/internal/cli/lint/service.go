package lint

import (
	"maps"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/discovery"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func (l *linter) checkGroup(o *object) {
	spec := &o.group.Spec
	// These are copied to the entries that are registered from the group.
	l.checkAnnotations(o, kindEntry, path{"spec", "metadata", "annotations"}, spec.GetMetadata().GetAnnotations())
	l.checkLabels(o, path{"spec", "metadata", "labels"}, spec.GetMetadata().GetLabels())
	l.checkLabels(o, path{"spec", "template", "labels"}, spec.GetTemplate().GetLabels())
	if _, discovers := o.meta.Annotations[api.Discover]; discovers {
		if err := discovery.Validate(o.group); err != nil {
			l.note(Error, o, path{"metadata", "annotations", api.Discover}, "%v", err)
		}
	}
	if api.GroupLacksTLSMode(o.group) {
		l.note(Warning, o, path{"spec", "template", "serviceAccount"}, "%s", api.TLSModeWarning)
	}
	if spec.GetProbe() == nil {
		return
	}
	at := path{"spec", "probe"}
	_, overridden := o.meta.Annotations[api.Probe]
	switch given, err := probe.FromReadinessProbe(spec.GetProbe()); {
	case err != nil:
		l.note(Error, o, at, "%v", err)
	case spec.GetProbe().GetGrpc() != nil:
		l.note(Error, o, at.to("grpc"), "Istio's validator refuses a grpc probe here: remove it, and set the annotation %s to grpc://:%d",
			api.Probe, spec.GetProbe().GetGrpc().GetPort())
	case !overridden:
		l.checkSharedProbe(o, at, given)
	}
}

// checkHosts finds ServiceEntries of one host that istiod cannot join, since their selectors differ.
func (l *linter) checkHosts(o *object, seen map[[2]string]*object) {
	selector := o.serviceEntry.Spec.GetWorkloadSelector().GetLabels()
	for _, host := range o.serviceEntry.Spec.GetHosts() {
		key := [2]string{o.meta.Namespace, strings.ToLower(host)}
		first := seen[key]
		if first == nil {
			seen[key] = o
		} else if !maps.Equal(selector, first.serviceEntry.Spec.GetWorkloadSelector().GetLabels()) {
			l.note(Warning, o, path{"spec", "hosts"}, "%s has the host %s too, with another selector, so istiod drops the ports of one: merge them", first, host)
		}
	}
}

// checkOwnEndpoints examines a ServiceEntry that selects no entries.
func (l *linter) checkOwnEndpoints(o *object) {
	if o.serviceEntry.Spec.GetWorkloadSelector() != nil || o.broken {
		return
	}
	at := path{"metadata", "annotations"}
	if _, drained := o.meta.Annotations[api.Drain]; drained {
		l.note(Warning, o, at.to(api.Drain), "it drains only entries, and this ServiceEntry selects none")
	}
	if !api.Checked(o.serviceEntry) {
		return
	}
	// Whoever only observes expects no effect on traffic.
	severity := Note
	if api.Enforced(o.serviceEntry) {
		severity = Warning
	}
	if _, err := topology.OwnEndpoints(o.serviceEntry); err != nil {
		l.note(Error, o, at.to(api.OptIn), "nothing can be probed: %v", err)
	} else {
		l.note(severity, o, at.to(api.OptIn), `%s To have istiod route by it, use "pilot-status convert".`, explain.InlineAdvice)
	}
}

// checkCallers names the callers that ignore the health of a service's members, which should decide its traffic.
func (l *linter) checkCallers(o *object, service *mesh.Service) {
	if service.Selector == nil {
		return
	}
	if service.Passthrough() {
		l.note(Warning, o, path{"spec", "resolution"}, "sidecars ignore the health of its members, because %s. Set it to STATIC.", mesh.ResolutionNone)
	}
	if o.unhideable && service.ViaZtunnel(l.namespaceLabels[o.meta.Namespace]) && service.Selector[api.Routable] != "true" {
		l.note(Warning, o, path{"spec"}, "its namespace is in ambient mode, where ztunnel ignores the health of its members. %s", explain.RoutableAdvice)
	}
}
