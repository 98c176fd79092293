package probes

import (
	"math"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// lossHalfLife is how quickly lost packets are forgotten.
	lossHalfLife = 10 * time.Second
	// lostRun is the longest run of timeouts that lost packets account for. A longer one
	// that ends in a pass was an outage.
	lostRun = 3
	// passesAtOnset is the most earlier passes that count once loss has begun.
	passesAtOnset = 20
	// sameTime is how long before a target's first timeout another's counts as being with it.
	sameTime = 3 * time.Second
)

// timeouts is what one namespace's timeouts say of the network.
type timeouts struct {
	targets int
	// passes counts passes, and late those of them that came after a timeout. Both fade.
	passes, late float64
	countedAt    time.Time
	// began has the last two targets that began to time out, the latest first.
	began [2]firstTimeout
}

type firstTimeout struct {
	job *Job
	at  time.Time
}

// count notes a result before the job has taken it.
func (t *timeouts) count(job *Job, result health.Result) {
	var run int
	if f := job.evidence.Failure; f.TimedOut {
		run = f.Attempts
	}
	switch {
	case result.Outcome == health.Passed:
		if elapsed := result.Start.Sub(t.countedAt); elapsed >= time.Second {
			fade := math.Exp2(-elapsed.Seconds() / lossHalfLife.Seconds())
			t.passes *= fade
			t.late *= fade
			t.countedAt = result.Start
		}
		t.passes++
		if run > 0 && run <= lostRun {
			t.countLate()
		}
	case result.Reason == health.Timeout && run == 0:
		if t.began[0].job != job {
			t.began[1] = t.began[0]
		}
		t.began[0] = firstTimeout{job, result.End()}
	}
}

// countLate notes a pass that came after a timeout. The second of those in a while shows that loss
// has begun, and the many passes from before it must not make it look mild.
func (t *timeouts) countLate() {
	if t.late >= 0.5 && t.late < 1.5 {
		t.passes = min(t.passes, passesAtOnset)
	}
	t.late++
}

func (t *timeouts) loss() float64 {
	if t.late == 0 {
		return 0
	}
	return t.late / t.passes
}

// othersSince reports whether a target other than job's has begun to time out since about then.
func (t *timeouts) othersSince(job *Job, since time.Time) bool {
	other := t.began[0]
	if other.job == job {
		other = t.began[1]
	}
	return other.at.After(since.Add(-sameTime))
}
