package survey

import (
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A round begins with firstSample witnesses, and grows by the factor growth for as long as
	// the answers settle nothing.
	firstSample = 4
	growth      = 4
	// A sample also grows when answers have taken longer than prompt, since timeouts come late. For
	// the fleet that ends at wideSample, and no more than that are tried of those that are expected to fail.
	wideSample = 64
	prompt     = 250 * time.Millisecond
	// answerLimit is how long a witness has before it counts as failing, whatever its timeout.
	answerLimit = 30 * time.Second
)

// round is a survey that is running.
type round struct {
	*survey
	options Options
	answer  Answer
	// unasked has the witnesses that the round may still try.
	unasked []*Member
	// tally counts a witness as failed until it has passed.
	tally      health.Tally
	unanswered int
	askedAt    time.Time
	// hasPass is set once every target that waits can find a pass other than its own.
	hasPass bool
}

func newRound(v *survey, options Options, now time.Time) *round {
	p := v.population
	r := &round{survey: v, options: options, answer: Answer{Began: now}, tally: health.Tally{Members: p.in()}}
	isIn := func(m *Member) bool { return m.standing != Out }
	if p.scope.isFleet() {
		r.unasked = p.pick(nil, health.FullSample, isIn)
	} else {
		// Those that are expected to pass come first, so that one among thousands is found.
		r.unasked = p.pick(nil, health.FullSample, func(m *Member) bool { return m.sound() && m != p.survivor })
		if p.survivor != nil && p.survivor.sound() {
			r.unasked = slices.Insert(r.unasked, 0, p.survivor)
		}
		r.unasked = p.pick(r.unasked, wideSample, func(m *Member) bool { return isIn(m) && !m.sound() })
	}
	r.ask(firstSample, now)
	return r
}

// pick adds members that match to a list, until it has the given length.
func (p *population) pick(list []*Member, length int, matches func(*Member) bool) []*Member {
	for i := 0; i < len(p.members) && len(list) < length; i++ {
		if m := p.members[(p.next+i)%len(p.members)]; matches(m) {
			list = append(list, m)
		}
	}
	return list
}

// advance returns when to look again, or zero once the round has its answer.
func (r *round) advance(now time.Time) time.Time {
	ruling := health.Believe
	if r.population.scope.isFleet() {
		ruling = r.options.Brake.Weigh(r.tally)
	}
	waited := now.Sub(r.askedAt)
	answered := r.unanswered == 0 || waited >= answerLimit
	narrow := len(r.unasked) > 0 && (r.tally.Asked < wideSample || !r.population.scope.isFleet())
	unsure := len(r.unasked) > 0 && ruling == health.AskMore
	switch {
	case ruling == health.Believe && r.hasPass:
		r.answer.EndedEarly = true
	case narrow && (answered || waited >= prompt), unsure && answered:
		r.ask(r.tally.Asked*(growth-1), now)
		return r.advance(now)
	case narrow:
		return r.askedAt.Add(prompt)
	case !answered:
		return r.askedAt.Add(answerLimit)
	}
	r.answer.Ended = now
	r.answer.OverThreshold = ruling != health.Believe
	// While the brake holds, the witnesses stay: samples err, and enough different ones would end any hold.
	if !r.answer.OverThreshold {
		r.population.next += r.tally.Asked
	}
	return time.Time{}
}

// ask tries more witnesses.
func (r *round) ask(count int, now time.Time) {
	count = min(count, len(r.unasked))
	r.askedAt = now
	r.tally.Asked += count
	r.tally.Failed += count
	r.unanswered += count
	for _, witness := range r.unasked[:count] {
		r.options.Try(witness.key, r.byPeers, func(passed bool) { r.hear(witness, passed) })
	}
	r.unasked = r.unasked[count:]
}

func (r *round) hear(witness *Member, passed bool) {
	r.unanswered--
	if !passed || witness.standing == Out {
		return
	}
	r.tally.Failed--
	if r.tally.Asked > firstSample {
		r.population.survivor = witness
	}
	if len(r.answer.Passed) < 2 {
		r.answer.Passed = append(r.answer.Passed, witness.key)
	}
	// A target that is not failing now cannot use this round when it does.
	r.hasPass = r.hasPass || len(r.answer.Passed) == 2 || !witness.failing
}
