package guards

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// surveyed is a fleet in which every scope has the same size, and the same surveys.
type surveyed struct {
	Fleet
	size         int
	own, byPeers api.Survey
	editedAt     time.Time
}

func (f *surveyed) Healthy(api.Scope) int      { return f.size }
func (f *surveyed) EditedAt(api.Key) time.Time { return f.editedAt }
func (f *surveyed) HasPeers() bool             { return true }

func (f *surveyed) Survey(question api.Question) api.Survey {
	if question.ByPeers {
		return f.byPeers
	}
	return f.own
}

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func passing(began, ended int) api.Survey {
	return api.Survey{Began: at(began), Ended: at(ended), Passed: [2]api.Key{{Name: "other"}}}
}

// failing returns a member of one service that has failed from second 1 until the given one.
func failing(kind api.FailureKind, until int, fleet Fleet) Subject {
	return Subject{
		Target: &api.Target{Key: api.Key{Kind: api.KindEntry, Namespace: "shop", Name: "vm"}, Setup: &api.Setup{Owner: api.OwnerProber, Services: []api.Key{{Name: "pay"}}}},
		Evidence: api.Evidence{
			Verdict: health.Verdict{Status: health.Unhealthy},
			Failure: api.Failure{Kind: kind, Since: at(1), Began: at(until), Ended: at(until), Attempts: 3},
		},
		In: true, Fleet: fleet, Brake: health.Brake{Threshold: 0.8}, Now: at(until),
	}
}

func TestAPassFromBeforeTheEditsSettledProvesNoProbe(t *testing.T) {
	for began, want := range map[int]Action{3: Wait, 10: Allow} {
		s := failing(api.BadAnswer, 3, &surveyed{size: 3, own: passing(began, began), editedAt: at(0)})
		s.Evidence.Failure.Unproven, s.Now = true, at(10)
		if got := unproven(&s).Action; got != want {
			t.Errorf("a survey of second %d gives action %d, want %d", began, got, want)
		}
	}
}

func TestEverySlowSurveyBehindAHoldIsRepeatedAsSoonAsAQuickOne(t *testing.T) {
	slow := api.Survey{Began: at(1), Ended: at(31), OverThreshold: true}
	target := failing(api.Refused, 0, nil).Target
	namespace, fleet := api.NamespaceScope(target), api.FleetScope(api.KindEntry, api.OwnerProber)
	all := []api.Question{{Scope: namespace}, {Scope: namespace, ByPeers: true}, {Scope: fleet}, {Scope: fleet, ByPeers: true}}
	for second, want := range map[int][]api.Question{35: nil, 37: all} {
		ruling := Check(All(), failing(api.Refused, second, smallNamespace{&surveyed{size: 3, own: slow, byPeers: slow}}))
		if ruling.Action != Hold || !slices.Equal(ruling.Needs.Surveys, want) {
			t.Errorf("at second %d the action is %d, and it asks for %v", second, ruling.Action, ruling.Needs.Surveys)
		}
	}
}

// smallNamespace is part of a large fleet.
type smallNamespace struct{ *surveyed }

func (f smallNamespace) Healthy(scope api.Scope) int {
	if scope.Of.Namespace == "" {
		return 100
	}
	return f.size
}

func TestWhatPeersReachedBeforeTheyLostATargetTakesNothingOut(t *testing.T) {
	cutOff := api.Survey{Began: at(6), Ended: at(6), OverThreshold: true}
	for began, want := range map[int]Action{2: Wait, 5: Allow} {
		s := failing(api.Refused, 6, &surveyed{size: 20, own: cutOff, byPeers: passing(began, 6)})
		s.Opinions = api.Opinions{}.With(api.Opinion{Asked: at(4), Ended: at(4), FailedFor: []string{"peer"}})
		if got := brake(&s).Action; got != want {
			t.Errorf("a survey that began at second %d gives action %d, want %d", began, got, want)
		}
	}
}
