package decision

import (
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/decision/probes"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// route is what becomes of a replica's packets to a subnet.
type route uint8

const (
	open route = iota
	dropping
	rejecting
)

// network is one replica's way to the entries.
type network struct {
	routes [subnets]route
	loss   float64
	// exhausted makes every attempt of the replica void.
	exhausted bool
	// networkAt is when either last changed.
	networkAt time.Time
}

func (r *replica) route(to route, which ...int) {
	for _, subnet := range which {
		r.routes[subnet], r.networkAt = to, time.Now()
	}
	for _, e := range r.entries {
		if r.routes[e.subnet] == rejecting {
			r.schedule.breakConnection(e)
		}
	}
}

func (r *replica) routeAll(to route) { r.route(to, 0, 1, 2) }

// attempt returns the result of a probe that starts now.
func (r *replica) attempt(e *entry, check *probe.Check) health.Result {
	r.attempts++
	result := health.Result{Outcome: health.Failed, Start: time.Now(), Latency: time.Millisecond}
	switch way := r.routes[e.subnet]; {
	case e.state == exhausting, r.exhausted:
		result.Outcome, result.Reason = health.Void, health.ProberOverloaded
	case e.state == barring:
		result.Outcome, result.Reason = health.Barred, health.AddressNotAllowed
	case way == rejecting:
		result.Reason, result.Fault = health.ConnectionRefused, health.Refusal
	case way == dropping, e.state == poweredOff, r.loss > 0 && r.random.Float64() < r.loss:
		result.Reason, result.Fault, result.Latency = health.Timeout, health.Silence, check.Rules().Timeout
	case e.state == refusing:
		result.Reason, result.Fault = health.ConnectionRefused, health.Refusal
	case e.state == hanging, r.overloaded(e):
		result.Reason, result.Fault, result.Latency = health.Timeout, health.Slowness, check.Rules().Timeout
	case e.state == answering403:
		result.Reason, result.Fault = health.BadStatus, health.ClientError
	case e.state == answering500:
		result.Reason, result.Fault = health.BadStatus, health.SaysDown
	case strings.HasSuffix(check.String(), ":81"):
		result.Reason, result.Fault = health.BadResponse, health.SaysDown
	default:
		result.Outcome, result.Reason, result.Message, result.Latency = health.Passed, health.ProbeSucceeded, check.String()+" succeeded", e.delay
		return result
	}
	result.Message = check.String() + ": " + string(result.Reason)
	return result
}

// scheduler keeps a monitor's timing without its goroutines.
type scheduler struct {
	*replica
	source *probes.Source
	jobs   map[*probes.Job]*job
	// kept has the jobs that hold a connection.
	kept map[*entry]*job
}

type job struct {
	key    *probes.Job
	entry  *entry
	target monitor.Target
	state  health.State
	// next is when the next regular attempt is due. turn tells which wake-up is still wanted.
	next           time.Time
	turn           int
	running, extra bool
	// broke is set from when its kept connection breaks until the next attempt starts, and quick
	// counts the quick rechecks that may then follow.
	broke bool
	quick int
}

func (s *scheduler) Put(key *probes.Job, target monitor.Target) {
	rules, now := target.Probe.Rules(), time.Now()
	j := &job{key: key, entry: s.byKey[key.Target()], target: target, state: health.Resume(target.Stored, false), next: now}
	switch {
	case target.Once, target.AtOnce:
	case target.Stored.Status == health.Undecided:
		j.next = now.Add(rules.InitialDelay)
	case target.Within > 0:
		j.next = now.Add(s.upTo(min(target.Within, rules.Period)))
	default:
		j.next = now.Add(s.upTo(rules.Period))
	}
	s.jobs[key] = j
	s.wait(j)
}

func (s *scheduler) Delete(key *probes.Job) {
	if j := s.jobs[key]; j != nil && s.kept[j.entry] == j {
		delete(s.kept, j.entry)
	}
	delete(s.jobs, key)
}

func (s *scheduler) Witness(key *probes.Job) {
	if j := s.jobs[key]; j != nil && !j.extra {
		if j.extra = true; !j.running {
			s.wait(j)
		}
	}
}

func (s *scheduler) Hasten(key *probes.Job) {
	j := s.jobs[key]
	if j == nil || j.running || j.target.Probe.Rules().Recheck == 0 {
		return
	}
	if _, failing := s.failingSince[j.entry]; !failing {
		j.next = time.Now()
		s.wait(j)
	}
}

// breakConnection has an entry probed at once, if a connection to it was kept.
func (s *scheduler) breakConnection(e *entry) {
	if j := s.kept[e]; j != nil {
		delete(s.kept, e)
		if j.broke = true; !j.running {
			s.wait(j)
		}
	}
}

func (s *scheduler) wait(j *job) {
	if j.turn++; j.broke {
		j.next = time.Now()
	}
	turn, delay := j.turn, max(time.Until(j.next), 0)
	if j.extra {
		delay = 0
	}
	s.later(delay, func() {
		if s.jobs[j.key] == j && j.turn == turn {
			if j.broke {
				j.broke, j.quick = false, 2
			}
			j.running, j.extra = true, false
			counts, result := !j.next.After(time.Now()), s.attempt(j.entry, j.target.Probe)
			s.later(result.Latency, func() { s.conclude(j, result, counts) })
		}
	})
}

func (s *scheduler) conclude(j *job, result health.Result, counts bool) {
	if j.running = false; s.jobs[j.key] != j {
		return
	}
	e, rules := j.entry, j.target.Probe.Rules()
	if result.Outcome == health.Passed {
		e.passedAt, e.proven = time.Now(), e.proven || j.target.Probe.Equal(e.target.Probe)
	}
	if j.target.Once {
		delete(s.jobs, j.key)
		s.source.Report(monitor.Report[*probes.Job]{Key: j.key, Result: result})
		return
	}
	s.lastFault[e] = result.Fault
	if _, failing := s.failingSince[e]; result.Outcome == health.Passed {
		delete(s.failingSince, e)
	} else if !failing {
		s.failingSince[e] = result.Start
	}
	if counts {
		j.state = j.state.Step(rules, result)
		if j.next = result.Start.Add(rules.Period); j.state.Gap(rules) > 0 {
			j.next = result.Start.Add(j.state.Gap(rules))
		}
		if since, failing := s.failingSince[e]; failing && j.state.Gap(rules) == 0 && rules.Recheck > 0 {
			j.next = result.Start.Add(min(max(result.Start.Sub(since)/2, time.Second), rules.Period))
		}
		if j.quick--; j.quick >= 0 && result.Reason == health.ConnectionRefused && j.state.Gap(rules) > 0 {
			j.next = result.Start.Add(50 * time.Millisecond)
		} else {
			j.quick = 0
		}
		if delete(s.kept, e); s.keepsConnections && result.Outcome == health.Passed {
			s.kept[e] = j
		}
	}
	s.source.Report(monitor.Report[*probes.Job]{Key: j.key, Result: result, Verdict: j.state.Verdict()})
	s.wait(j)
}
