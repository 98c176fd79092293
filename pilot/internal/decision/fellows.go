package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
)

// hastenFellows has the other members of a failing target's services probed now, those of its
// locality first. Failures come together, and otherwise each member of a dark site would wait
// for its own turn. A failure that is already held is no news.
func (c *Core) hastenFellows(key api.Key) {
	t := c.targets[key]
	if t == nil || t.member.Standing() != survey.Passing || t.Stored.Hold.Active() {
		return
	}
	now := time.Now()
	for _, service := range t.Routes {
		if t.Zone.Locality != "" {
			c.hasten(survey.Locality(service, t.Zone.Locality), now)
		}
		c.hasten(survey.Probed(service), now)
	}
}

func (c *Core) hasten(scope survey.Scope, now time.Time) {
	for _, key := range c.surveys.Sweep(scope, now) {
		if fellow := c.targets[key]; fellow.own != nil && fellow.own.source != nil {
			fellow.own.source.Hasten(key)
		}
	}
}
