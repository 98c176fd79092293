package decision

import (
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAFailureIsCorroboratedOnlyIfItIsEveryonesAndSomethingElsePasses(t *testing.T) {
	for name, test := range map[string]struct {
		// befall gets the two addresses that are asked about, each in a subnet of its own, and one other entry.
		befall func(s scenario, asked, other []*entry)
		want   api.Cause
	}{
		"both are dead":       {func(s scenario, asked, _ []*entry) { s.set(asked, poweredOff) }, api.NoCause},
		"one of them lives":   {func(s scenario, asked, _ []*entry) { s.set(asked[:1], poweredOff) }, api.PeerPasses},
		"only we lose them":   {func(s scenario, _, _ []*entry) { s.replicas[0].route(dropping, 0, 1) }, api.PeerPasses},
		"only we are cut off": {func(s scenario, _, _ []*entry) { s.replicas[0].routeAll(dropping) }, api.PeerPasses},
		"all are cut off":     {func(s scenario, _, _ []*entry) { s.cutAll(rejecting) }, api.FleetFails},
		"the other entry is dead too": {func(s scenario, asked, other []*entry) {
			s.set(asked, poweredOff)
			s.set(other, poweredOff)
		}, api.FleetFails},
		"the peer does not answer": {func(s scenario, asked, _ []*entry) {
			s.set(asked, poweredOff)
			s.replicas[1].running = false
		}, api.PeersSilent},
		"our own attempts are void": {func(s scenario, asked, _ []*entry) {
			s.set(asked, poweredOff)
			s.run(15 * time.Second)
			s.set(asked, exhausting)
			s.replicas[1].stop(false)
		}, api.Confirming},
	} {
		t.Run(name, func(t *testing.T) {
			onReplicas(t, []int{2}, func(s scenario) {
				all := s.add(3, "shop", defaults, func(t *api.Target) { t.Placement.Replica = "replica-0" })
				s.run(time.Minute)
				began := time.Now()
				test.befall(s, all[:2], all[2:])
				s.run(15 * time.Second)

				var answers []api.Corroboration
				failing := []api.Key{all[0].target.Key, all[1].target.Key}
				s.replicas[0].core.Corroborate(failing, nil, func(answer api.Corroboration) { answers = append(answers, answer) })
				s.run(20 * time.Second)
				if len(answers) != 1 || answers[0].Doubt != test.want {
					s.t.Fatalf("the answers are %v, want one with the doubt %d", answers, test.want)
				}
				if since := answers[0].Since; test.want == api.NoCause && (since.Before(began) || since.After(began.Add(15*time.Second))) {
					s.t.Errorf("they died at %v, and are said to fail since %v", began, since)
				}
			})
		})
	}
}
