package describe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
)

func (d *Describer) entry(o *fleet.Object, s *explain.Situation) {
	around, spec := d.Around, &o.Entry.Spec
	target := around.Resolve(o)
	if around.Incomplete != nil {
		// The server may see a group that we cannot. Its verdict on the probe is the hold.
		target.Problem = api.Hold{}
	}
	s.Target = target
	var ports []string
	for _, name := range slices.Sorted(maps.Keys(spec.GetPorts())) {
		ports = append(ports, fmt.Sprintf("%s=%d", name, spec.GetPorts()[name]))
	}
	d.Out.Field("Address", spec.GetAddress())
	d.Out.Field("Ports", strings.Join(ports, ", "))
	d.Out.Field("Network", spec.GetNetwork())
	d.Out.Field("Locality", spec.GetLocality())
	d.Out.Field("Group", target.Group)
	d.routes(o, s)
	if by := target.OptedInBy; by != (api.Key{}) {
		d.Out.Field("Mode", s.Mode()+", opted in by "+string(by.Kind)+" "+by.Name)
	} else {
		d.Out.Field("Mode", s.Mode())
	}
	d.owner(s)
	d.agent(o)
	d.probe(target)
	if around.Incomplete != nil {
		d.Out.Field("Warning", "what groups and services set is "+unknown("every kind of service", around.Incomplete))
	}
	var floors []string
	for _, floor := range target.Floors {
		floors = append(floors, floor.Floor.String()+" of "+floor.Of, floor.Problem)
	}
	d.Out.Field("Min healthy", floors...)
	d.drain(o, target.DrainOrder)
	if target.Unbraked {
		d.Out.Field("Brake", "off: probes are believed even in a mass failure")
	}
}

func (d *Describer) owner(s *explain.Situation) {
	switch owner := s.Target.Owner; {
	case owner == api.OwnerIstiod:
		d.Out.Field("Owner", "istiod ("+s.GetAnnotations()[api.IstioController]+")")
	case owner == api.OwnerOther:
		d.Out.Field("Owner", "another controller")
	case !s.Checked():
	case owner == api.OwnerAgent:
		d.Out.Field("Owner", "the agent on its host")
		d.replica(s, s.Target.Placement)
	default:
		d.Out.Field("Owner", string(owner))
		d.replica(s, s.Target.Placement)
	}
}

// agent prints what may keep an agent's entry from reporting, or from getting traffic.
func (d *Describer) agent(o *fleet.Object) {
	if expiry := o.Entry.Annotations[api.AgentExpiry]; expiry != "" {
		d.Out.TonedField("Agent", display.Cell{Text: expiry, Tone: display.Caution})
	}
	if api.EntryLacksTLSMode(o.Entry) {
		d.Out.Prose("Warning", api.TLSModeWarning)
	}
}

func (d *Describer) probe(target *api.Target) {
	if target.Problem.Active() {
		d.Out.TonedField("Probe", display.Cell{Text: target.Problem.Message, Tone: display.Bad})
	}
	if target.Probe == nil {
		return
	}
	d.Out.Field("Probe", append([]string{target.Probe.String(), "from " + target.Source}, explain.Rules(target.Probe.Rules())...)...)
	d.Out.Field("Connects", target.Probe.Transport())
	if target.Startup != nil {
		d.Out.Field("Startup", target.Startup.String())
	}
	d.Out.Prose("Warning", target.Probe.Warnings()...)
}

func (d *Describer) routes(o *fleet.Object, s *explain.Situation) {
	var lines []string
	s.Routes = d.Around.Routes(o)
	for _, route := range s.Routes {
		line := route.Service.String()
		if service := d.Around.Service(route.Service.Key).ServiceEntry; service != nil {
			line += " (" + strings.Join(service.Spec.GetHosts(), ", ") + ")"
		}
		if unused := explain.Unused(route.Member); unused != "" {
			line += "; " + unused
		}
		lines = append(lines, line)
	}
	if err := d.Around.Incomplete; err != nil {
		s.RoutesUnknown, lines = true, append(lines, "any others are "+unknown("every kind of service", err))
	}
	if len(lines) == 0 {
		lines = []string{"none"}
	}
	d.Out.Field("Selected by", lines...)
}

// drain prints an object's own drain, also if it has ended, and the one in force if that is a service's.
func (d *Describer) drain(o *fleet.Object, inForce *api.DrainOrder) {
	var lines []string
	if inForce != nil && inForce.On != o.Key {
		lines = append(lines, inForce.String())
	}
	if own := api.ReadDrain(o.Key, o.GetAnnotations()); own.InForce(time.Now()) {
		lines = append(lines, own.Terms())
		if own.Problem.Active() {
			lines = append(lines, own.Problem.Message)
		}
	} else if own != nil {
		lines = append(lines, "ended "+age(own.Until)+" ago; it was "+own.Terms())
	}
	d.Out.Field("Drain", lines...)
}
