package steer

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// Restarts warns of each Gateway whose pods a plan would restart.
func Restarts(around *fleet.Surroundings, objects []*fleet.Object, plan Plan) []string {
	var risks []string
	for _, o := range objects {
		if o.Gateway != nil && api.CopiesAnnotations(o.Gateway) && plan(around, o, o).State == Editing {
			risks = append(risks, "istiod copies the annotations of "+o.String()+" to its pods, so this restarts them; "+
				"serve --all-gateways checks gateways with no annotation")
		}
	}
	return risks
}

// LostProbes warns of each object that would keep its opt-in and lose its probe, because Flux
// removes what kubectl has set and keeps what we set.
func LostProbes(objects []*fleet.Object) []string {
	var risks []string
	for _, o := range objects {
		if o.FluxRemovesProbe {
			risks = append(risks, "Flux manages "+o.String()+" and will remove the "+api.Probe+" that kubectl set, but not the opt-in; "+
				"commit the probe to Git, or remove it and pass --probe")
		}
	}
	return risks
}
