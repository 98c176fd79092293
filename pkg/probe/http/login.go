package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
	h.headers = slices.DeleteFunc(slices.Clone(h.headers), func(sent header) bool { return sent.from.IsSet() })
}
