package probe

import (
	"context"
	"net/http"
	"strconv"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// withRole adds the role to a pass, by a second request that has the headers of the first.
// Patroni answers it with 200 on the primary, and with 503 elsewhere. The server has passed
// already, so a request that gets no such answer only leaves the role unknown.
func (a *attempt) withRole(ctx context.Context, h hop, f finding) finding {
	if !a.spec.role || f.outcome != health.Passed {
		return f
	}
	anyStatus, check, second := *a.spec.settings, *a.Check, *a
	anyStatus.expect = expectation{statuses: []statusRange{{200, 599}}}
	check.spec, second.Check = &Spec{settings: &anyStatus, action: a.spec.action, port: a.spec.port, digest: a.spec.digest}, &check
	h.method, h.target, h.body, h.keep = http.MethodGet, a.spec.primaryPath, "", false
	switch status := second.fetch(ctx, h).status; {
	case status >= 200 && status < 300:
		f.role = health.Primary
	case status == http.StatusServiceUnavailable:
		f.role = health.Replica
	case status >= 300 && status < 500:
		return finding{
			outcome: health.Barred, reason: health.InvalidProbe, refused: status == http.StatusUnauthorized || status == http.StatusForbidden,
			detail: "role.primary gives status " + strconv.Itoa(status) + ", which is neither 200 nor 503",
		}
	}
	return f
}
