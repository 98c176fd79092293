package guards

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/model"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// surveyed is a fleet in which every scope has the same size, and the same surveys.
type surveyed struct {
	Fleet
	size         int
	own, byPeers model.Survey
	editedAt     time.Time
}

func (f *surveyed) Healthy(model.Scope) int      { return f.size }
func (f *surveyed) EditedAt(model.Key) time.Time { return f.editedAt }
func (f *surveyed) HasPeers() bool               { return true }

func (f *surveyed) Survey(question model.Question) model.Survey {
	if question.ByPeers {
		return f.byPeers
	}
	return f.own
}

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func passing(began, ended int) model.Survey {
	return model.Survey{Began: at(began), Ended: at(ended), Passed: [2]model.Key{{Name: "other"}}}
}

// failing returns a member of one service that has failed from second 1 until the given one.
func failing(kind model.FailureKind, until int, fleet Fleet) Subject {
	return Subject{
		Target: &model.Target{Key: model.Key{Kind: model.KindEntry, Namespace: "shop", Name: "vm"}, Setup: &model.Setup{Owner: model.OwnerProber, Services: []model.Key{{Name: "pay"}}}},
		Evidence: model.Evidence{
			Verdict: health.Verdict{Status: health.Unhealthy},
			Failure: model.Failure{Kind: kind, Since: at(1), Began: at(until), Ended: at(until), Attempts: 3},
		},
		In: true, Fleet: fleet, Brake: health.Brake{Threshold: 0.8}, Now: at(until),
	}
}

func TestAPassFromBeforeTheEditsSettledProvesNoProbe(t *testing.T) {
	for began, want := range map[int]Action{3: Wait, 10: Allow} {
		s := failing(model.BadAnswer, 3, &surveyed{size: 3, own: passing(began, began), editedAt: at(0)})
		s.Evidence.Failure.Unproven, s.Now = true, at(10)
		if got := unproven(&s).Action; got != want {
			t.Errorf("a survey of second %d gives action %d, want %d", began, got, want)
		}
	}
}

func TestEverySlowSurveyBehindAHoldIsRepeatedAsSoonAsAQuickOne(t *testing.T) {
	slow := model.Survey{Began: at(1), Ended: at(31), OverThreshold: true}
	target := failing(model.Refused, 0, nil).Target
	namespace, fleet := model.NamespaceScope(target), model.FleetScope(model.KindEntry, model.OwnerProber)
	all := []model.Question{{Scope: namespace}, {Scope: namespace, ByPeers: true}, {Scope: fleet}, {Scope: fleet, ByPeers: true}}
	for second, want := range map[int][]model.Question{35: nil, 37: all} {
		ruling := Check(All(), failing(model.Refused, second, smallNamespace{&surveyed{size: 3, own: slow, byPeers: slow}}))
		if ruling.Action != Hold || !slices.Equal(ruling.Needs.Surveys, want) {
			t.Errorf("at second %d the action is %d, and it asks for %v", second, ruling.Action, ruling.Needs.Surveys)
		}
	}
}

// smallNamespace is part of a large fleet.
type smallNamespace struct{ *surveyed }

func (f smallNamespace) Healthy(scope model.Scope) int {
	if scope.Of.Namespace == "" {
		return 100
	}
	return f.size
}

func TestWhatPeersReachedBeforeTheyLostATargetTakesNothingOut(t *testing.T) {
	cutOff := model.Survey{Began: at(6), Ended: at(6), OverThreshold: true}
	for began, want := range map[int]Action{2: Wait, 5: Allow} {
		s := failing(model.Refused, 6, &surveyed{size: 20, own: cutOff, byPeers: passing(began, 6)})
		s.Opinions = model.Opinions{}.With(model.Opinion{Asked: at(4), Ended: at(4), FailedFor: []string{"peer"}})
		if got := brake(&s).Action; got != want {
			t.Errorf("a survey that began at second %d gives action %d, want %d", began, got, want)
		}
	}
}
