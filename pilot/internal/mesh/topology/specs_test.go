package topology

import (
	"errors"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// refuseSlowly makes each probe take 70 ms to refuse, as a large regex can, and returns their count.
func (f *fleet) refuseSlowly() *int {
	reads := 0
	f.mesh.specs.read = func(string) (*probe.Spec, error) {
		reads++
		time.Sleep(70 * time.Millisecond)
		return nil, errors.New("too large")
	}
	return &reads
}

func TestARefusedProbeIsReadOnceForAllMembers(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t)
		reads := f.refuseSlowly()
		f.service(serviceEntry("s", api.OptIn+": 'true', pilot-status/probe: large", ""))
		for i := range 100 {
			f.entry("{metadata: {name: e%d}, spec: {labels: {app: pay}}}", i)
		}
		if *reads != 1 || !f.target("e99").Problem.Active() {
			t.Errorf("it was read %d times, and the last member has %+v", *reads, f.target("e99").Problem)
		}
	})
}

func TestANamespaceOfSlowProbesDelaysOnlyItself(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		f := newFleet(t)
		f.refuseSlowly()
		start := time.Now()
		for i := range 200 {
			f.entry("{metadata: {name: e%d, namespace: slow, annotations: {%s: 'true', pilot-status/probe: large%[1]d}}}", i, api.OptIn)
		}
		f.Resync()
		f.entry("{metadata: {name: other, namespace: quick, %s}}", optedIn)
		if took := time.Since(start); took > 2*slowBurst || f.target("other") == nil {
			t.Errorf("after %s the other namespace's entry has the target %v", took, f.target("other"))
		}
		var longest time.Duration
		for len(f.backlogs) > 0 {
			start = time.Now()
			f.turn("slow")
			longest = max(longest, time.Since(start))
			time.Sleep(f.pauseLocked("slow") + time.Millisecond)
		}
		if len(f.targets) != 201 || longest > 100*time.Millisecond {
			t.Errorf("%d entries have a target, and the longest turn took %s", len(f.targets), longest)
		}
	})
}
