package health

import "time"

// State is what one target's results add up to. It is a value: Step returns the next.
type State struct {
	verdict Verdict
	// rival is what the latest results say against the verdict, run times in a row.
	rival Verdict
	run   int
	// own is set once a result has made or confirmed the verdict.
	own      bool
	starting bool
	// partial is set if the verdict is that of a Partial result.
	partial bool
}

// Resume returns the State of a target whose stored health is given. Such a target
// flips only after a full threshold. If it has a startup probe, it is gated unless
// what is stored shows that it has started before.
func Resume(stored Verdict, hasStartup bool) State {
	switch {
	case stored.Status == Undecided, stored.Status == Unhealthy && (stored.Reason.IsHold() || stored.Reason == Starting):
		return State{starting: hasStartup}
	case stored.Status == Unhealthy && stored.Reason == Drained && hasStartup:
		return State{starting: true} // A drain hides whether it had started.
	default:
		return State{verdict: stored}
	}
}

// Starting reports whether the startup probe is the one to run.
func (s State) Starting() bool { return s.starting }

// Verdict returns the target's health, before any damping. It is Undecided until results
// have made a verdict, or confirmed the stored one.
func (s State) Verdict() Verdict {
	if !s.own {
		return Verdict{}
	}
	return s.verdict
}

// Gap returns the time from the start of the last attempt to that of the next, while
// results are counting towards a flip. Otherwise it returns zero: any time within a
// period will do.
func (s State) Gap(rules Rules) time.Duration {
	switch {
	case s.run == 0 || s.rival.Status == s.verdict.Status:
		return 0
	case s.verdict.Status == Healthy && rules.Recheck > 0:
		return min(rules.Recheck, rules.Period)
	default:
		return rules.Period
	}
}

// Step returns the State after one more result, under the rules of the probe that
// gave it. A result that is no evidence changes nothing.
func (s State) Step(rules Rules, result Result) State {
	said := Verdict{Status: Healthy, Reason: result.Reason, Message: result.Message, ProbedAt: result.Start}
	switch result.Outcome {
	case Void, Barred:
		if result.Alive() && s.verdict.Status == Healthy {
			s.run = 0 // Failures that are days apart must not add up.
		}
		return s
	case Failed:
		said.Status = Unhealthy
	case Passed:
	}
	if s.starting {
		return s.stepStartup(said)
	}
	if s.run > 0 && s.continues(said) {
		s.run++
	} else {
		s.run = 1
	}
	s.rival = said
	if s.run < s.threshold(rules, said) {
		return s
	}
	return State{verdict: said, own: true, partial: result.Partial}
}

// OutForDead reports whether the target is unhealthy for a cause that an attempt without
// the probe's credential can disprove. Such an attempt then counts as a pass.
func (s State) OutForDead() bool {
	reason := s.verdict.Reason
	return s.verdict.Status == Unhealthy && (s.partial || reason == ConnectionRefused || reason == Unreachable || reason == DNSError)
}

// continues reports whether said adds to the run against the verdict.
func (s State) continues(said Verdict) bool {
	if said.Status == s.verdict.Status {
		return said.Same(s.rival)
	}
	return said.Status == s.rival.Status
}

// threshold returns how many results like said, in a row, make it the verdict.
func (s State) threshold(rules Rules, said Verdict) int {
	switch {
	case said.Status == Healthy && s.verdict.Status == Healthy:
		return 1
	case said.Status == Healthy:
		return rules.SuccessThreshold
	case s.verdict.Status == Healthy:
		return rules.FailureThreshold
	case !s.own, s.verdict.Reason == Starting, said.Same(s.verdict):
		return 1
	default:
		// A target that fails in turn in two ways must not cost a write each time.
		return max(rules.FailureThreshold, 2)
	}
}

func (s State) stepStartup(said Verdict) State {
	switch {
	case said.Status == Healthy:
		s.starting = false
	case !s.own:
		said.Reason = Starting
		said.Message = "waiting for the startup probe: " + said.Message
		s.verdict = said
		s.own = true
	}
	return s
}
