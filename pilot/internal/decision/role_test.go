package decision

import (
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/peers"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func TestAServerLosesItsClaimOnlyWhenPeersAgree(t *testing.T) {
	spec, err := probe.Parse("{redis: {}, role: true}")
	if err != nil {
		t.Fatal(err)
	}
	check, err := spec.Bind(probe.Endpoint{Address: "10.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	before, asked, now := time.Unix(1, 0), time.Unix(2, 0), time.Unix(3, 0)
	writer := api.Sighting{Claim: health.SoleWriter, Since: before, Seen: before}
	failing, down := api.Sighting{Seen: before, Failing: true}, api.Sighting{Seen: before, Failing: true, Down: true}
	miss := peers.Opinions{}.With(peers.Opinion{Ended: now})
	reach := func(claim health.Claim) peers.Opinions {
		return peers.Opinions{}.With(peers.Opinion{Asked: asked, Ended: now, ReachedBy: "peer", Claim: claim})
	}
	for name, c := range map[string]struct {
		inquiry inquiry
		want    api.Sighting
	}{
		"peers have yet to answer":  {inquiry{asking: true}, writer},
		"a peer sees the same":      {inquiry{opinions: reach(health.SoleWriter)}, writer},
		"a peer's release is older": {inquiry{opinions: reach("")}, writer},
		"a peer sees a switchover":  {inquiry{opinions: reach(health.Following)}, api.Sighting{Claim: health.Following, Since: now, Seen: asked}},
		"that peer misses it once":  {inquiry{phase: askingPeers, opinions: reach("").With(miss.Latest)}, writer},
		"only peers reach anything": {inquiry{phase: held, cause: api.PeersSilent}, writer},
		"packets are being lost":    {inquiry{phase: rechecking, opinions: miss}, failing},
		"peers agree":               {inquiry{phase: confirmed, opinions: miss}, down},
		"only a floor keeps it in":  {inquiry{phase: held, cause: api.UnderFloor, opinions: miss}, down},
	} {
		target := &tracked{Target: &api.Target{Probe: check}, own: &own{inquiry: &c.inquiry}}
		evidence := api.Evidence{Verdict: health.Verdict{Status: health.Unhealthy}, Failure: api.Failure{Attempts: 3}}
		if got := target.sight(decide.Input{Last: api.Decision{Role: &writer}, Evidence: evidence, Now: now}); *got != c.want {
			t.Errorf("when %s: got %+v, want %+v", name, *got, c.want)
		}
	}
}
