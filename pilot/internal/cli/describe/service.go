package describe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// maxMembers keeps a large service's verdict on the screen with its worst members.
const maxMembers = 30

func (d *Describer) service(o *fleet.Object, s *explain.Situation) {
	annotations := o.GetAnnotations()
	if o.ServiceEntry != nil {
		d.Out.Field("Hosts", strings.Join(o.ServiceEntry.Spec.GetHosts(), ", "))
		d.Out.Field("Resolution", o.ServiceEntry.Spec.GetResolution().String())
	}
	d.Out.Field("Selector", o.Selector())
	if o.Checked() {
		d.Out.Field("Mode", d.Around.Mode(o))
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

	s.View = d.Around.View(o.Key)
	if s.View == nil { // The list of the namespace's services could not be read.
		s.View = &mesh.View{Service: o.Model()}
		s.MembersUnknown = true
	}
	switch {
	case s.View.Service.Inline():
		d.endpoints(o)
	case s.MembersUnknown || d.Around.Entries == nil:
		s.MembersUnknown = true
		d.Out.Field("Members", "unknown (they could not be listed)")
	default:
		d.members(s.View)
	}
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

func (d *Describer) members(view *mesh.View) {
	if pods := view.Tally.Pods; pods > 0 {
		d.Out.Field("Pods", fmt.Sprintf("%d ready", pods))
	}
	members := explain.WorstFirst(view)
	if len(members) == 0 {
		d.Out.Field("Members", "none")
		return
	}
	var rows [][]display.Cell
	for _, m := range members[:min(len(members), maxMembers)] {
		subject := explain.Subject{Object: m.Entry, Key: api.KeyOf(api.KindEntry, m.Entry), Stored: m.Stored, Covered: m.State != mesh.Unchecked}
		rows = append(rows, slices.Concat(
			display.Texts(m.Entry.Name, m.Entry.Spec.GetAddress()),
			[]display.Cell{display.State(m.State), display.Text(string(subject.Shown().Reason)), display.Held(m.Standing)},
			display.Texts(subject.Mode(), explain.Unused(m)),
		))
	}
	title := "Members"
	if len(members) > maxMembers {
		title = fmt.Sprintf("Members (%d of %d, the worst first)", maxMembers, len(members))
	}
	d.Out.Section(title, []string{"NAME", "ADDRESS", "STATE", "REASON", "HELD", "MODE", "NOTE"}, rows)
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
