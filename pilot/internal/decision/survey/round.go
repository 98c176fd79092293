package survey

import (
	"cmp"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// A round begins with firstSample witnesses in each of firstZones zones. Both grow by
	// the factor growth for as long as the answers settle nothing.
	firstSample = 4
	firstZones  = 2
	growth      = 4
	// Up to wideSample witnesses are asked in search of one pass. Up to there, the sample also
	// grows when answers have taken longer than prompt, since timeouts come late.
	wideSample = 64
	prompt     = 250 * time.Millisecond
	// answerLimit is how long a witness has before it counts as failing, whatever its timeout.
	answerLimit = 30 * time.Second
)

// round is a survey that is running.
type round struct {
	*survey
	options Options
	result  api.Survey
	// sample is the number of witnesses wanted in each of zoneCount zones.
	sample, zoneCount int
	// asked has the witnesses so far. Their indexes would not do, since those change as members come and go.
	asked map[*Member]bool
	// tallies count a witness as failed until it has passed.
	tallies    map[*zone]*health.Tally
	unanswered int
	drawnAt    time.Time
	// hasPass is set once every target that waits can find a pass other than its own.
	hasPass bool
	// due is when to look again, unless an answer has come.
	due time.Time
}

func newRound(v *survey, options Options, now time.Time) *round {
	r := &round{
		survey: v, options: options, result: api.Survey{Began: now},
		sample: firstSample, zoneCount: firstZones, asked: map[*Member]bool{}, tallies: map[*zone]*health.Tally{},
	}
	r.draw(now)
	return r
}

// advance returns the result, or else when to look again.
func (r *round) advance(now time.Time) (result api.Survey, due time.Time) {
	for !now.Before(r.due) {
		ruling, waited := r.weigh(), now.Sub(r.drawnAt)
		answered := r.unanswered == 0 || waited >= answerLimit
		narrow := r.sample < wideSample && r.canGrow()
		switch {
		case ruling == health.Believe && r.hasPass:
			return r.end(ruling, now), time.Time{}
		case narrow && (answered || waited >= prompt), answered && ruling == health.AskMore && r.canGrow():
			r.sample, r.zoneCount = min(r.sample*growth, health.FullSample), min(r.zoneCount*growth, len(r.population.zones))
			r.draw(now)
		case answered:
			return r.end(ruling, now), time.Time{}
		case narrow:
			r.due = r.drawnAt.Add(prompt)
		default:
			r.due = r.drawnAt.Add(answerLimit)
		}
	}
	return api.Survey{}, r.due
}

func (r *round) weigh() health.Ruling {
	if r.population.scope.IsService() {
		return health.Believe
	}
	tallies := make([]health.Tally, len(r.population.zones))
	for i, z := range r.population.zones {
		if asked := r.tallies[z]; asked != nil {
			tallies[i] = *asked
		}
		tallies[i].Members = len(z.members)
	}
	return r.options.Brake.Weigh(tallies)
}

func (r *round) canGrow() bool {
	return slices.ContainsFunc(r.population.zones, func(z *zone) bool {
		return r.tallies[z] == nil || r.tallies[z].Asked < health.FullSample &&
			slices.ContainsFunc(z.members, func(m *Member) bool { return !r.asked[m] })
	})
}

// draw asks as many more witnesses as the sample lacks, in the largest zones.
func (r *round) draw(now time.Time) {
	r.drawnAt = now
	zones := r.population.zones
	slices.SortStableFunc(zones, func(a, b *zone) int { return cmp.Compare(len(b.members), len(a.members)) })
	for _, z := range zones[:min(r.zoneCount, len(zones))] {
		if r.tallies[z] == nil {
			r.tallies[z] = &health.Tally{}
		}
		for i, tally := 0, r.tallies[z]; i < len(z.members) && tally.Asked < r.sample; i++ {
			witness := z.members[(z.next+i)%len(z.members)]
			if r.asked[witness] {
				continue
			}
			r.asked[witness] = true
			tally.Asked++
			tally.Failed++
			r.unanswered++
			r.options.Try(witness.key, r.byPeers, func(passed bool) { r.hear(witness, tally, passed) })
		}
	}
}

func (r *round) hear(witness *Member, tally *health.Tally, passed bool) {
	r.unanswered--
	r.due = time.Time{}
	if !passed {
		return
	}
	tally.Failed--
	switch first := &r.result.Passed; {
	case first[0] == api.Key{}:
		// A target that is not failing now cannot use this round when it does.
		first[0], r.hasPass = witness.key, !witness.failing
	case first[0] != witness.key:
		first[1], r.hasPass = witness.key, true
	}
}

// end moves on to other witnesses, unless the brake holds: samples err, and enough different
// ones would end any hold.
func (r *round) end(ruling health.Ruling, now time.Time) api.Survey {
	r.result.Ended, r.result.OverThreshold = now, ruling != health.Believe
	if !r.result.OverThreshold {
		for z, tally := range r.tallies {
			z.next = (z.next + tally.Asked) % max(len(z.members), 1)
		}
	}
	return r.result
}
