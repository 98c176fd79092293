package describe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// maxMembers keeps a large service's verdict on the screen with its worst members.
const maxMembers = 30

func (d *Describer) service(ctx context.Context, o *fleet.Object, s *explain.Situation) {
	annotations := o.GetAnnotations()
	if o.ServiceEntry != nil {
		d.Out.Field("Hosts", strings.Join(o.ServiceEntry.Spec.GetHosts(), ", "))
		d.Out.Field("Resolution", o.ServiceEntry.Spec.GetResolution().String())
	}
	if route, routes := o.Route(); routes {
		s.Routes = []explain.Route{route}
		d.Out.Field("Selector", labels.Set(route.Selector).String())
	}
	if o.Checked() {
		d.Out.Field("Mode", o.Mode())
	}
	if text, set := annotations[api.Probe]; set {
		d.Out.Field("Probe", outline(text, "annotation "+api.Probe)...)
	} else if o.Group != nil && o.Group.Spec.GetProbe() != nil {
		spec, err := probe.FromReadinessProbe(o.Group.Spec.GetProbe())
		d.Out.Field("Probe", outlineOf(spec, err, "spec.probe")...)
	}
	if o.Group != nil && api.GroupLacksTLSMode(o.Group) {
		d.Out.Prose("Warning", api.TLSModeWarning)
	}
	d.Out.Field("Min healthy", annotations[api.MinHealthy])
	d.drain(o, nil)
	d.Out.Field("Brake", annotations[api.Brake])

	if o.ServiceEntry != nil && s.Routes[0].Inline {
		d.endpoints(o)
		return
	}
	if err := d.Around.ReadEntries(ctx); err != nil {
		s.MembersUnknown = true
		d.Out.Field("Members", unknown("WorkloadEntries", err))
		return
	}
	members := d.Around.Serving(o.Key)
	for _, member := range members {
		s.Members = append(s.Members, member.Subject)
	}
	d.members(members)
}

func (d *Describer) endpoints(o *fleet.Object) {
	endpoints, err := topology.OwnEndpoints(o.ServiceEntry)
	if err != nil {
		d.Out.Field("Endpoints", "none can be probed: "+err.Error())
		return
	}
	var addresses []string
	for _, endpoint := range endpoints {
		addresses = append(addresses, endpoint.GetAddress())
	}
	d.Out.Prose("Endpoints", strings.Join(addresses, ", "))
}

func (d *Describer) members(members []*fleet.Object) {
	if len(members) == 0 {
		d.Out.Field("Members", "none")
		return
	}
	troubled := slices.DeleteFunc(slices.Clone(members), func(o *fleet.Object) bool { return !o.Troubled() })
	members = slices.Concat(troubled, slices.DeleteFunc(slices.Clone(members), (*fleet.Object).Troubled))
	var rows [][]display.Cell
	for _, m := range members[:min(len(members), maxMembers)] {
		rows = append(rows, []display.Cell{
			display.Text(m.Key.Name), display.Text(m.Entry.Spec.GetAddress()), display.Health(m.Subject),
			display.Text(string(m.Stored.Health.Reason)), display.Text(string(m.Stored.Hold.Reason)), display.Text(m.Mode()),
		})
	}
	title := "Members"
	if len(members) > maxMembers {
		title = fmt.Sprintf("Members (%d of %d, troubled ones first)", maxMembers, len(members))
	}
	d.Out.Section(title, []string{"NAME", "ADDRESS", "HEALTH", "REASON", "HELD", "MODE"}, rows)
}

// outline sums up a probe that has no one address. Its text is not shown, because
// headers and queries may hold secrets.
func outline(text, source string) []string {
	if word := strings.ToLower(strings.TrimSpace(text)); word == api.ProbeAgent || word == api.ProbeNone {
		return []string{word, "from " + source}
	}
	spec, err := probe.Parse(text)
	return outlineOf(spec, err, source)
}

func outlineOf(spec *probe.Spec, err error, source string) []string {
	if err != nil {
		return []string{"invalid: " + err.Error(), "from " + source}
	}
	lines := append([]string{"from " + source}, explain.Rules(spec.Rules())...)
	// Named ports and commands make sense only for one member.
	if check, err := spec.Bind(probe.Endpoint{Address: "address"}); err == nil {
		return append([]string{check.String()}, lines...)
	}
	return lines
}
