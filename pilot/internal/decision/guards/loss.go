package guards

import "math"

const (
	// byChance is the most that a run of timeouts may be likely from lost packets alone.
	byChance = 1e-9
	// mostAttempts bounds the run that is asked for, however many packets are lost.
	mostAttempts = 20
)

// loss asks for more timeouts in a row while other probes of the namespace time out and then
// pass, which shows that the network drops packets.
func loss(s *Subject) Ruling {
	failure := s.Evidence.Failure
	if !failure.TimedOut {
		return Ruling{}
	}
	needed := 0.0
	if failure.Loss > 0 {
		needed = math.Log(byChance) / math.Log(min(failure.Loss, 0.5))
	}
	// When loss has only just begun, nothing has had the time to pass again.
	if failure.Shared {
		needed = max(needed, float64(s.Target.Probe.Rules().FailureThreshold+1))
	}
	if float64(failure.Attempts) >= min(needed, mostAttempts) {
		return Ruling{}
	}
	return Ruling{
		Action: Wait,
		Hold:   massFailure("other probes of this namespace time out and then pass, so this one's timeouts may be lost packets"),
		Needs:  Needs{Attempt: s.hasVerdict()},
	}
}
