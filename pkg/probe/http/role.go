package http

import (
	"context"
	"net/http"
	"strconv"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// withRole adds the role to a pass, by a second request that has the headers of the first.
// Patroni answers it with 200 on the primary, and with 503 elsewhere. The server has passed
// already, so a request that gets no such answer only leaves the role unknown.
func (a attempt) withRole(ctx context.Context, h hop, f dial.Finding) dial.Finding {
	if !a.Spec.Role || f.Outcome != health.Passed {
		return f
	}
	second := *a.Attempt
	second.Check = a.WithAnyStatus()
	h.method = http.MethodGet
	h.target = a.Spec.PrimaryPath
	h.body = ""
	h.keep = false
	switch status := (attempt{&second}).fetch(ctx, h).status; {
	case status >= 200 && status < 300:
		f.Role = health.Primary
	case status == http.StatusServiceUnavailable:
		f.Role = health.Replica
	case status >= 300 && status < 500:
		return dial.Finding{
			Outcome: health.Barred, Reason: health.InvalidProbe, Refused: status == http.StatusUnauthorized || status == http.StatusForbidden,
			Detail: "role.primary gives status " + strconv.Itoa(status) + ", which is neither 200 nor 503",
		}
	}
	return f
}
