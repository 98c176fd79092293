package survey

import (
	"fmt"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// changing is a service of twelve, of which one member at most passes, and which changes with every failed witness.
type changing struct {
	*Surveys
	service api.Key
	members map[api.Key]*Member
	joined  int
}

func (c *changing) join() {
	key := api.Key{Kind: api.KindEntry, Namespace: "shop", Name: fmt.Sprint(c.joined)}
	c.members[key] = c.Join(key, []Scope{Service(c.service)})
	c.Set(c.members[key], Held, true)
	c.joined++
}

func (c *changing) leave(key api.Key) {
	c.Leave(c.members[key])
	delete(c.members, key)
}

const changingSize = 12

func surveyWhile(living int, change func(c *changing, failed api.Key)) Answer {
	var answers []func()
	c := &changing{service: api.Key{Kind: api.KindServiceEntry, Namespace: "shop", Name: "pay"}, members: map[api.Key]*Member{}}
	c.Surveys = New(Options{Wake: func(api.Key) {}, Try: func(key api.Key, _ bool, done func(bool)) {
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
	question := Question{Scope: Service(c.service)}
	c.Request(question, api.Key{})
	for now := time.Unix(1000, 0); !c.Advance(now).IsZero(); answers = nil {
		for _, answer := range answers {
			answer()
		}
	}
	return c.Latest(question)
}

func TestASurveyFindsTheOnlyPassWhileMembersComeAndGo(t *testing.T) {
	for name, change := range map[string]func(*changing, api.Key){
		"leaving": (*changing).leave,
		"joining": func(c *changing, _ api.Key) { c.join() },
		"both":    func(c *changing, failed api.Key) { c.join(); c.leave(failed) },
	} {
		for living := range changingSize {
			if !surveyWhile(living, change).PassedBesides(api.Key{}) {
				t.Errorf("with members %s, the survey missed that member %d passes", name, living)
			}
		}
	}
}

func TestASurveyWithoutAPassStandsAlthoughMembersCameAndWent(t *testing.T) {
	got := surveyWhile(-1, func(c *changing, failed api.Key) { c.join(); c.leave(failed) })
	if got.Ended.IsZero() || got.Outdated || got.PassedBesides(api.Key{}) {
		t.Errorf("the survey gave %+v", got)
	}
}
