package monitor

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const probedHourly = "{tcpSocket: {port: 80}, periodSeconds: 3600}"

func TestNewTargetsOnManyHostsStartAtAPaceAndDelayNoOthers(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.add("a", 2, 2000, probedHourly, "*", asNew)
		r.add("a", 0, 1, defaults, "10.1.0.1", func(t *Target) { t.AtOnce = true })
		r.add("b", 1, 1, defaults, "10.1.0.1", asNew)
		if serving, others := len(r.after(0, 0)), len(r.after(0, 1)); serving != 1 || others != 1 {
			t.Errorf("%d attempts on a serving target and %d for another tenant, want 1 and 1", serving, others)
		}
		for second, want := range []int{128, 1128, 2000} {
			if started := r.count(2, 2000, changed); started < want || started > want+25 {
				t.Errorf("%d attempts after %d s, want about %d", started, second, want)
			}
			r.after(time.Second, 0)
		}
	})
}

func TestAHostKeepsItsPaceWithinACrowd(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		const hosts, each = 40, 100
		for host := range hosts {
			r.add("a", host*each, each, probedHourly, fmt.Sprintf("10.1.0.%d", host+1), asNew)
		}
		if r.after(time.Second, 0); r.count(0, hosts*each, changed) > 1500 {
			t.Errorf("%d attempts in the first second", r.count(0, hosts*each, changed))
		}
		r.after(maxFirstWait, 0)
		var starts []time.Time
		for key := (hosts - 1) * each; key < hosts*each; key++ {
			starts = append(starts, r.after(0, key)[0].Result.Start)
		}
		slices.SortFunc(starts, time.Time.Compare)
		// The first few may have gone ahead of the crowd.
		if took := starts[each-1].Sub(starts[firstBurst]); took < time.Second {
			t.Errorf("the last host got its attempts within %v", took)
		}
	})
}
