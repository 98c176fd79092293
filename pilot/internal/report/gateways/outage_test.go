package gateways

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// stretch is a number of seconds for which a gateway passes, or fails with the given doubt.
type stretch struct {
	seconds int
	status  health.Status
	doubt   api.Cause
}

// flips returns the seconds at which the cluster is withdrawn and restored, in turn.
func flips(stretches ...stretch) (seconds []int) {
	var o outage
	var since time.Time
	start := time.Unix(1e9, 0)
	second := 0
	for _, s := range stretches {
		for range s.seconds {
			now := start.Add(time.Duration(second) * time.Second)
			wasDown := o.down
			if s.status != health.Unhealthy {
				since = now.Add(time.Second)
			} else if !now.Before(o.askAt) {
				o.hear(api.Corroboration{Doubt: s.doubt, Since: since}, now)
			}
			o.observe(s.status, now)
			if o.down != wasDown {
				seconds = append(seconds, second)
			}
			second++
		}
	}
	return seconds
}

func TestWhenAClusterIsWithdrawnAndRestored(t *testing.T) {
	passes := func(seconds int) stretch { return stretch{seconds, health.Healthy, api.NoCause} }
	doubted := func(seconds int, doubt api.Cause) stretch { return stretch{seconds, health.Unhealthy, doubt} }
	fails := func(seconds int) stretch { return doubted(seconds, api.NoCause) }
	for name, test := range map[string]struct {
		stretches []stretch
		want      []int
	}{
		"15 s of failure, then 30 s of passes":   {[]stretch{passes(10), fails(20), passes(60)}, []int{25, 60}},
		"short failures":                         {[]stretch{passes(10), fails(14), passes(1), fails(14), passes(5)}, nil},
		"a probe that has never passed":          {[]stretch{fails(600)}, nil},
		"a peer reaches it":                      {[]stretch{passes(10), doubted(600, api.PeerPasses)}, nil},
		"peers do not answer":                    {[]stretch{passes(10), doubted(600, api.PeersSilent)}, nil},
		"nothing else passes":                    {[]stretch{passes(10), doubted(600, api.FleetFails)}, nil},
		"our network returns piece by piece":     {[]stretch{passes(10), doubted(600, api.FleetFails), fails(9), passes(5)}, nil},
		"the wait starts anew after a dispute":   {[]stretch{passes(10), doubted(21, api.PeerPasses), fails(20)}, []int{45}},
		"a failure restarts the 30 s":            {[]stretch{passes(10), fails(20), passes(29), fails(1), passes(40)}, []int{25, 90}},
		"a gateway that cannot be judged":        {[]stretch{passes(10), fails(20), {seconds: 600}}, []int{25}},
		"a peer's passes restore it":             {[]stretch{passes(10), fails(20), doubted(60, api.PeerPasses)}, []int{25, 60}},
		"a relapse doubles the wait":             {[]stretch{passes(10), fails(20), passes(40), fails(20), passes(90)}, []int{25, 60, 85, 150}},
		"an outage much later has the same wait": {[]stretch{passes(10), fails(20), passes(1000), fails(20), passes(90)}, []int{25, 60, 1045, 1080}},
	} {
		if got := flips(test.stretches...); !slices.Equal(got, test.want) {
			t.Errorf("%s: flips at %v, want %v", name, got, test.want)
		}
	}
}
