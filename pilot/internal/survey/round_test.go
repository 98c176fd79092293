package survey

import (
	"fmt"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/model"
)

// changing is a service of twelve, of which one member at most passes, and which changes with every failed witness.
type changing struct {
	*Surveys
	service model.Key
	members map[model.Key]*Member
	joined  int
}

func (c *changing) join() {
	key := model.Key{Kind: model.KindEntry, Namespace: "shop", Name: fmt.Sprint(c.joined)}
	c.members[key] = c.Join(&model.Target{Key: key, Setup: &model.Setup{Services: []model.Key{c.service}}})
	c.joined++
}

func (c *changing) leave(key model.Key) {
	c.Leave(c.members[key])
	delete(c.members, key)
}

const changingSize = 12

func surveyWhile(living int, change func(c *changing, failed model.Key)) model.Survey {
	var answers []func()
	c := &changing{service: model.Key{Kind: model.KindServiceEntry, Name: "pay"}, members: map[model.Key]*Member{}}
	c.Surveys = New(Options{Wake: func(model.Key) {}, Try: func(key model.Key, _ bool, done func(bool)) {
		answers = append(answers, func() {
			passed := key.Name == fmt.Sprint(living)
			if done(passed); !passed {
				change(c, key)
			}
		})
	}})
	for range changingSize {
		c.join()
	}
	question := model.Question{Scope: model.ServiceScope(c.service)}
	c.Request(question, model.Key{})
	for now := time.Unix(1000, 0); !c.Advance(now).IsZero(); answers = nil {
		for _, answer := range answers {
			answer()
		}
	}
	return c.Survey(question)
}

func TestASurveyFindsTheOnlyPassWhileMembersComeAndGo(t *testing.T) {
	for name, change := range map[string]func(*changing, model.Key){
		"leaving": (*changing).leave,
		"joining": func(c *changing, _ model.Key) { c.join() },
		"both":    func(c *changing, failed model.Key) { c.join(); c.leave(failed) },
	} {
		for living := range changingSize {
			if !surveyWhile(living, change).PassedBesides(model.Key{}) {
				t.Errorf("with members %s, the survey missed that member %d passes", name, living)
			}
		}
	}
}

func TestASurveyWithoutAPassStandsAlthoughMembersCameAndWent(t *testing.T) {
	got := surveyWhile(-1, func(c *changing, failed model.Key) { c.join(); c.leave(failed) })
	if got.Ended.IsZero() || got.Outdated || got.PassedBesides(model.Key{}) {
		t.Errorf("the survey gave %+v", got)
	}
}
