package http

import (
	"context"
	"net/http"
	"strconv"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// withRole adds the server's claim to a pass, by further requests that have the headers of the
// first. Patroni answers the path of a role with 200 on a server that has it, and with 503
// elsewhere. The server has passed already, so any other end only leaves the claim unknown.
func (a attempt) withRole(ctx context.Context, h hop, f dial.Finding) dial.Finding {
	if !a.Spec.Role || f.Outcome != health.Passed {
		return f
	}
	h.method = http.MethodGet
	h.body = ""
	h.keep = false
	h.anyStatus = true
	for _, role := range []struct {
		field, path string
		claim       health.Claim
	}{
		{"role.primary", a.Spec.PrimaryPath, health.SoleWriter},
		{"role.replica", a.Spec.ReplicaPath, health.Following},
	} {
		status := http.StatusOK // Without role.replica, every other server is a replica.
		if role.path != "" {
			h.target = role.path
			status = a.fetch(ctx, h).status
		}
		switch {
		case status >= 200 && status < 300:
			f.Claim = role.claim
			return f
		case status >= 300 && status < 500:
			return dial.Finding{
				Outcome: health.Barred, Reason: health.InvalidProbe, Refused: status == http.StatusUnauthorized || status == http.StatusForbidden,
				Detail: role.field + " gives status " + strconv.Itoa(status) + ", which is neither 200 nor 503",
			}
		case status != http.StatusServiceUnavailable:
			return f
		}
	}
	f.Claim = health.NoTraffic
	return f
}
