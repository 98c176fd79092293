package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

const (
	everySecond  = "{httpGet: {port: 80}, periodSeconds: 1}"
	hangs        = "http://:80/hang"
	hangsAnHour  = "{httpGet: {port: 80, path: /hang}, timeoutSeconds: 3600}"
	takesTwelveS = "{httpGet: {port: 80, path: /slow}, timeoutSeconds: 15}"
)

// wantOnTime adds targets that are probed every second, and checks that none misses an attempt.
func (r *rig) wantOnTime(tenant string, n int, host string) {
	r.t.Helper()
	const first, periods = 50000, 20
	r.add(tenant, first, n, everySecond, host)
	r.after(periods*time.Second, 0)
	if got := r.count(first, n, is(health.Passed)); got != n*periods {
		r.t.Errorf("%d targets of %s passed %d times in %d periods", n, tenant, got, periods)
	}
}

func TestAnAttemptEndsWithItsTarget(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		const targets = 300
		for range 28 {
			r.add("a", 0, targets, hangsAnHour, "*", asNew)
			if r.after(time.Second, 0); r.running != targets {
				t.Fatalf("%d attempts run after an edit, want one for each of %d targets", r.running, targets)
			}
		}
		for key := range targets {
			r.Delete(key)
		}
		r.after(slot, 0)
		if reports := r.count(0, targets, anyReport); r.running != 0 || reports != 0 || r.socketsHeld() != 0 {
			t.Errorf("%d attempts run with %v sockets and %d were reported, want none", r.running, r.socketsHeld(), reports)
		}
		r.Monitor.mu.Lock()
		defer r.Monitor.mu.Unlock()
		if kept := len(r.tenants) + len(r.backlogs) + len(r.limits.byHost) + len(r.limits.byFlow) + len(r.firsts.byHost); kept != 0 {
			t.Errorf("%d accounts outlive their targets", kept)
		}
	})
}

func TestOneTenantsProbesDelayNoOthers(t *testing.T) {
	for _, text := range []string{hangs, hangsAnHour, takesTwelveS} {
		withRig(t, 200, func(t *testing.T, r *rig) {
			r.add("a", 0, 1000, text, "*", asNew)
			r.after(5*time.Second, 0)
			r.wantOnTime("b", 50, "*")
			if r.peakHeld > 200 || r.peakHeld < 175 {
				t.Errorf("%s: %d sockets at once, want from 175 to 200", text, r.peakHeld)
			}
		})
	}
}

func TestTenantsThatCameFirstGiveUpSocketsToThoseThatFollow(t *testing.T) {
	withRig(t, 200, func(t *testing.T, r *rig) {
		const tenants = 8
		for i := range tenants {
			r.add(fmt.Sprint(i), i*200, 200, hangsAnHour, "*", asNew)
			r.after(2*time.Second, 0)
		}
		r.Monitor.mu.Lock()
		for _, tenant := range r.tenants {
			if tenant.sockets < 20 || tenant.sockets > 25 {
				t.Errorf("tenant %s holds %d sockets, want about an eighth of 200", tenant.name, tenant.sockets)
			}
		}
		r.Monitor.mu.Unlock()
		r.wantOnTime("b", 20, "*")
		if failed := r.count(0, tenants*200, is(health.Failed)); failed != 0 {
			t.Errorf("%d attempts that were ended count as failures", failed)
		}
	})
}

func TestSocketsAreCountedAndNotAttempts(t *testing.T) {
	var ports []uint32
	for port := range uint32(128) {
		ports = append(ports, port+1)
	}
	withRig(t, 0, func(t *testing.T, r *rig) {
		spec, err := probe.Connect(ports...)
		if err != nil {
			t.Fatal(err)
		}
		for key := range 200 {
			r.Put(key, Target{Tenant: "a", Probe: r.bind(spec, fmt.Sprintf("10.9.0.%d", key+1))})
		}
		r.wantOnTime("b", 50, "*")
		if failed := r.count(0, 200, is(health.Failed)); r.peakHeld > DefaultConcurrency || failed == 0 {
			t.Errorf("%d sockets at once and %d results, want at most %d and some", r.peakHeld, failed, DefaultConcurrency)
		}
	})
}

func TestTheSocketsThatANameTurnsOutToNeedAreCounted(t *testing.T) {
	withRig(t, 200, func(t *testing.T, r *rig) {
		r.add("a", 0, 500, hangs, "many-%d.test")
		r.wantOnTime("b", 5, "*")
		if r.peakHeld > 200 || r.peakHeld < 2*r.peak {
			t.Errorf("%d sockets for %d attempts at once, want several for each and at most 200", r.peakHeld, r.peak)
		}
	})
}

func TestAProbeWithMoreSocketsThanTheLimitStillRuns(t *testing.T) {
	withRig(t, 1, func(_ *testing.T, r *rig) { r.wantOnTime("a", 1, "name.test") })
}

func TestManyTargetsAtOneHostAreNotEjectedByTheirOwnProbes(t *testing.T) {
	for name, edit := range map[string]func(*Target){
		"stored":           func(*Target) {},
		"new":              asNew,
		"at once":          func(t *Target) { t.AtOnce = true },
		"once":             asOnce,
		"with one phase":   func(t *Target) { t.Name = "" },
		"of many tenants":  func(t *Target) { t.Tenant, t.Stored = t.Name, health.Verdict{} },
		"taken over, soon": func(t *Target) { t.Within = time.Second },
	} {
		withRig(t, 0, func(t *testing.T, r *rig) {
			const targets = 600
			r.add("a", 0, targets, defaults, "serial.test", edit)
			r.after(20*time.Second, 0)
			if passed, all := r.count(0, targets, is(health.Passed)), r.count(0, targets, anyReport); passed < targets || passed != all {
				t.Errorf("%s: %d of %d attempts passed, want all, and one for each target", name, passed, all)
			}
			spread := name == "stored" || name == "new" || name == "at once"
			if r.peak > hostAttempts || spread && r.peak > 16 {
				t.Errorf("%s: %d attempts at once", name, r.peak)
			}
		})
	}
}

func TestALoneNewTargetIsProbedAtOnceWhileOthersArriveTogether(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.add("a", 2, 2000, "{tcpSocket: {port: 80}, periodSeconds: 3600}", "10.1.0.1", asNew)
		r.add("a", 0, 1, defaults, "10.1.0.2", asNew)
		r.add("b", 1, 1, defaults, "10.1.0.1", asNew)
		if elsewhere, others := len(r.after(0, 0)), len(r.after(0, 1)); elsewhere != 1 || others != 1 {
			t.Errorf("%d attempts at another host and %d for another tenant, want 1 and 1", elsewhere, others)
		}
		if r.after(maxFirstWait, 0); r.count(2, 2000, changed) != 2000 {
			t.Errorf("%d of 2000 had a first attempt within %v", r.count(2, 2000, changed), maxFirstWait)
		}
	})
}

func TestPathsThatHangDoNotStarveTheRestOfTheirHost(t *testing.T) {
	for _, c := range []struct {
		text, tenant string
		hanging      int
	}{{hangs, "b", 1000}, {hangsAnHour, "b", 1000}, {hangs, "a", 100}, {hangsAnHour, "a", 100}} {
		withRig(t, 0, func(t *testing.T, r *rig) {
			r.add("a", 0, c.hanging, c.text, "10.1.0.1", asNew)
			r.after(5*time.Second, 0)
			r.wantOnTime(c.tenant, 20, "10.1.0.1")
			if c.text == hangs && r.peak > hostAttempts {
				t.Errorf("%+v: %d attempts at once", c, r.peak)
			}
		})
	}
}

func TestAWaitAtABusyHostIsReported(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		r.add("a", 0, 1000, hangs, "10.1.0.1")
		r.after(time.Minute, 0)
		if r.count(0, 1000, func(r seen) bool { return strings.Contains(r.Result.Message, hostIsBusy) }) == 0 {
			t.Error("no report names the host's limit")
		}
	})
}

func TestTheTargetsOfASilentHostDoNotWaitForEachOther(t *testing.T) {
	withRig(t, 0, func(t *testing.T, r *rig) {
		const targets = 200
		r.add("a", 0, targets, defaults, "silent.test")
		r.after(14*time.Second, 0)
		if out := r.count(0, targets, changed); out != targets {
			t.Errorf("%d of %d are out after 14 s", out, targets)
		}
	})
}

func TestWitnessesAndSingleAttemptsPassTheBacklog(t *testing.T) {
	for _, host := range []string{"*", "10.1.0.1"} {
		withRig(t, 200, func(t *testing.T, r *rig) {
			r.add("a", 2, 3000, hangs, host)
			r.add("a", 0, 1, "{tcpSocket: {port: 80}, periodSeconds: 86400}", host)
			r.after(5*time.Second, 0)
			r.Witness(0)
			r.add("a", 1, 1, defaults, host, asOnce)
			if witnessed, once := len(r.after(0, 0)), len(r.after(0, 1)); witnessed != 1 || once != 1 || r.targetsWaiting() == 0 {
				t.Errorf("at %s: %d and %d attempts past a backlog of %v, want 1 and 1", host, witnessed, once, r.targetsWaiting())
			}
		})
	}
}
