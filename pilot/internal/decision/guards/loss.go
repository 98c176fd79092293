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
func loss(s Subject) Demand {
	attempts := 0
	if s.Failure.Loss > 0 {
		attempts = int(math.Ceil(math.Log(byChance) / math.Log(min(s.Failure.Loss, 0.5))))
	}
	// When loss has only just begun, nothing has had the time to pass again.
	if s.Failure.Shared {
		attempts = max(attempts, s.Target.Probe.Rules().FailureThreshold+1)
	}
	return Demand{Attempts: min(attempts, mostAttempts)}
}
