package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// takeValueFrom gives the header that was added last its value from a Secret or a file.
func (h *action) takeValueFrom(from spec.SecretRef) error {
	last := &h.headers[len(h.headers)-1]
	switch {
	case last.value != "":
		return errors.New("give either value or valueFrom")
	case slices.Contains([]string{"Host", "Connection", "Accept", "User-Agent"}, last.name):
		return fmt.Errorf("header %s cannot have valueFrom", last.name)
	}
	last.from = from
	return nil
}

// fetchWithSecrets is fetch for a request that has headers with valueFrom.
func (a attempt) fetchWithSecrets(ctx context.Context, h hop) dial.Finding {
	h.headers = slices.Clone(h.headers)
	for i, header := range h.headers {
		if header.from.IsSet() {
			h.headers[i].value = strings.TrimSpace(a.SecretValues[header.from])
		}
	}
	return a.Refusals.Throttle(a.ServerKey(h.to), a.SecretsSum, func() dial.Finding {
		ans := a.fetch(ctx, h)
		if ans.Reason == health.BadStatus && (ans.status == http.StatusUnauthorized || ans.status == http.StatusForbidden) {
			f := dial.LoginRefused("the server refused the login with " + ans.Detail)
			f.Reply = ans.Reply
			return f
		}
		return a.withRole(ctx, h, ans.Finding)
	})
}

// confineSecrets takes the secret headers out of a redirected request, unless it goes to the
// same port, or from HTTP to HTTPS. Another port may belong to someone else.
func (h *hop) confineSecrets(from hop) {
	if h.secure == from.secure && h.to == from.to || h.secure && !from.secure {
		return
	}
	h.dropSecrets()
}

func (h *hop) dropSecrets() {
	h.headers = slices.DeleteFunc(slices.Clone(h.headers), func(sent header) bool { return sent.from.IsSet() })
}

// fetchAnonymously makes the request without its secrets. Servers turn strangers away in all
// manner of ways, a 500 or a hang-up among them, so only the statuses of an outage fail.
func (a attempt) fetchAnonymously(ctx context.Context, h hop) dial.Finding {
	h.dropSecrets()
	h.anyStatus = true
	ans := a.fetch(ctx, h)
	outage := ans.status >= http.StatusBadGateway && ans.status <= http.StatusGatewayTimeout
	switch {
	case outage && !a.Spec.Expect.Accepts(ans.status):
		return dial.FailedBy(health.SaysDown, health.BadStatus, "status "+strconv.Itoa(ans.status))
	case ans.Reason == health.BadResponse:
		return dial.Passed("")
	default:
		return ans.Finding
	}
}

// Warnings tells of a secret header that travels in the clear.
func (h *action) Warnings(c *spec.Check) []string {
	return c.WarnOfCleartext("a secret header", "set scheme: HTTPS")
}
