package health

import (
	"math"
	"time"
)

// Damping keeps out a target that keeps flipping. Each fall from healthy adds one
// to a penalty that halves every HalfLife. The target is flapping from when the
// penalty rounds to Flaps until it has decayed to half of that. The zero value
// turns damping off.
type Damping struct {
	// Flaps is how many falls in quick succession count as flapping. One fall never does.
	Flaps    int
	HalfLife time.Duration
}

// Penalty is the memory of recent falls.
type Penalty struct {
	points   float64
	at       time.Time
	flapping bool
}

// Flapping reports whether the target is to stay out although it passes.
func (p Penalty) Flapping() bool { return p.flapping }

// Damped returns the verdict that stands in for another while its target is flapping. Its
// message is fixed, so that a target which flips under damping costs no writes.
func Damped(v Verdict) Verdict {
	return Verdict{Status: Unhealthy, Reason: Flapping, Message: "keeps failing and recovering; out until it has been steady", ProbedAt: v.ProbedAt}
}

func (d Damping) enabled() bool { return d.Flaps > 1 && d.HalfLife > 0 }

// Resume returns the penalty of a target of which only the stored health is known.
func (d Damping) Resume(stored Verdict, now time.Time) Penalty {
	if stored.Status != Unhealthy || stored.Reason != Flapping {
		return Penalty{}
	}
	return Penalty{points: float64(d.Flaps), at: now, flapping: true}
}

// Decay brings a penalty up to date.
func (d Damping) Decay(p Penalty, now time.Time) Penalty {
	if !d.enabled() || p.points == 0 {
		return Penalty{}
	}
	if elapsed := now.Sub(p.at); elapsed > 0 {
		p.points *= math.Exp2(-float64(elapsed) / float64(d.HalfLife))
		p.at = now
	}
	p.flapping = p.flapping && p.points > float64(d.Flaps)/2
	return p
}

// Fall adds one fall to a penalty that is up to date. The cap means that a steady
// target is back within two half-lives, however badly it behaved before.
func (d Damping) Fall(p Penalty, now time.Time) Penalty {
	if !d.enabled() {
		return Penalty{}
	}
	points := min(p.points+1, 2*float64(d.Flaps))
	return Penalty{points: points, at: now, flapping: p.flapping || points > float64(d.Flaps)-0.5}
}

// Damper damps the verdicts of a target whose every fall takes it out, as an agent's does.
type Damper struct {
	Damping Damping
	penalty Penalty
	last    Status
}

// Step takes the verdict after an attempt that began at now, and returns the one that stands.
func (d *Damper) Step(v Verdict, now time.Time) Verdict {
	d.penalty = d.Damping.Decay(d.penalty, now)
	if d.last == Healthy && v.Status == Unhealthy {
		d.penalty = d.Damping.Fall(d.penalty, now)
	}
	d.last = v.Status
	if d.penalty.flapping {
		return Damped(v)
	}
	return v
}
