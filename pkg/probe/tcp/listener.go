package tcp

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// proxyHeader opens a connection of the PROXY protocol that speaks for no client.
const proxyHeader = "PROXY UNKNOWN\r\n"

// Listener is a port of a gateway.
type Listener struct {
	Port uint32
	// TLS is set if the gateway terminates TLS for Host, which may be a wildcard or empty.
	TLS  bool
	Host string
}

// Spec returns a probe that passes when the listener accepts a connection and, with TLS, shows a
// certificate that has not expired. The handshake need not end, as it may want a certificate of ours.
func (l Listener) Spec(rules health.Rules) (*spec.Spec, error) {
	port, err := spec.PortNumber(int64(l.Port))
	if err != nil {
		return nil, err
	}
	s := spec.New(Protocol())
	s.Port = port
	s.Timing = rules
	if l.TLS {
		s.Action = &handshake{guessed: l.Host == "" || strings.HasPrefix(l.Host, "*")}
		s.TLS.Enabled = true
		if l.Host != "*" {
			s.TLS.ServerName = strings.Replace(l.Host, "*", "pilot-status", 1)
		}
	}
	return s.Seal()
}

type handshake struct {
	action
	// guessed is set when the server name is made up, so that a refusal of it proves nothing.
	guessed bool
}

func (*handshake) Describe(c *spec.Check) string { return "TLS handshake with " + c.Where() }

func (h *handshake) Unshown(u *spec.Unshown) {
	if h.guessed {
		u.Add("guessed", "true")
	}
}

func (h *handshake) Probe(ctx context.Context, a *dial.Attempt, to netip.AddrPort) dial.Finding {
	var refusal error
	// A listener that wants the PROXY protocol hangs up on a bare handshake.
	for _, header := range []string{"", proxyHeader} {
		conn, err := a.Connect(ctx, to, false, []byte(header))
		if err != nil && !wasReset(err) {
			return a.Judge(err)
		}
		if err == nil {
			_, err = a.Handshake(conn, a.TLSConfig())
			_ = conn.Close()
		}
		expires := a.Certificate.Expires
		switch {
		case expires.After(time.Now()):
			return dial.Passed("")
		case !expires.IsZero():
			return dial.Failed(health.TLSError, "the certificate expired on "+expires.UTC().Format(time.DateOnly))
		case refusal == nil:
			refusal = err
		}
		if time.Now().After(a.Deadline) {
			break
		}
	}
	if h.guessed {
		return dial.Passed("")
	}
	return a.Judge(refusal)
}
