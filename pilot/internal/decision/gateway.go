package decision

import (
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// gatewayRecheck is how often an entry that is kept in behind a dead gateway is weighed again,
// since no attempt prompts that.
const gatewayRecheck = 2 * time.Second

// gatewayEvidence stands in for the results of an entry that follows its network's gateway, so
// that the rule and the floors hold for it too.
func (c *Core) gatewayEvidence(t *tracked, now time.Time) api.Evidence {
	if t.Gateway.Status == health.Healthy {
		return api.Evidence{Verdict: *t.Gateway, Pass: *t.Gateway}
	}
	if last, _ := c.options.Ledger.Decision(t.Key); !last.Health.Same(*t.Gateway) {
		c.wakeAt(t, now.Add(gatewayRecheck))
	}
	return api.Evidence{Verdict: *t.Gateway, Failure: api.Failure{Since: t.own.startedAt, Began: now, Ended: now, Attempts: 1}}
}
