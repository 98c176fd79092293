package dial

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	// DenialText is the body, or the gRPC message, with which a sidecar enforces an AuthorizationPolicy.
	DenialText = "RBAC: access denied"
	// hangUpTime is how long a sidecar gets to find that its application is gone. They share a host.
	hangUpTime = 250 * time.Millisecond
)

// Denied is the hold for a probe that the mesh does not admit.
func Denied() Finding {
	return Finding{Outcome: health.Barred, Reason: health.InvalidProbe, Detail: "an AuthorizationPolicy denies the prober: add a rule that admits it", denied: true}
}

// Accepted is the pass of a probe that has heard nothing from the server.
func Accepted() Finding {
	f := Passed("")
	f.unheard = true
	return f
}

func applicationGone() Finding {
	return FailedBy(health.Refusal, health.ConnectionRefused, "the sidecar accepts connections, but its application does not")
}

// ThroughSidecar reports whether the attempt's connections end at a sidecar.
func (a *Attempt) ThroughSidecar() bool {
	return a.route != nil && (a.route.secured || a.route.sidecar)
}

// ConnectToApplication is a bare connect through a sidecar, which accepts whether or not its
// application does. If that is gone, it hangs up on a TCP port, and answers 503 on an HTTP port.
func (a *Attempt) ConnectToApplication(ctx context.Context, to netip.AddrPort) Finding {
	var request []byte
	if slices.Contains(a.Peer.HTTPPorts, uint32(to.Port())) {
		request = []byte("OPTIONS / HTTP/1.1\r\nHost: " + to.String() + "\r\nUser-Agent: " + UserAgent + "\r\nConnection: close\r\n\r\n")
	}
	start := time.Now()
	conn, err := a.Connect(ctx, to, false, request)
	if err != nil {
		return a.Judge(err)
	}
	defer conn.Close()
	// The way there and back takes no longer than connecting did.
	wait := min(hangUpTime+time.Since(start), time.Until(a.Deadline))
	_ = conn.SetReadDeadline(time.Now().Add(wait)) // If it is closed, the read says so.
	reply, err := wire.Gather(conn, wire.MaxBody, func([]byte) bool { return request == nil })
	says := func(status, text string) bool {
		return bytes.HasPrefix(reply, []byte("HTTP/1.1 "+status)) && bytes.Contains(reply, []byte(text))
	}
	switch {
	case says("503", "connection failure"):
		return applicationGone()
	case says("403", DenialText):
		return Denied()
	case len(reply) > 0:
		return Passed("")
	case IsTimeout(err):
		return Accepted()
	case wire.IsHangUp(err):
		return applicationGone()
	default:
		return a.Judge(err)
	}
}

// explainHangUp tells why a sidecar closed a connection without a word. On a TCP port it applies
// its policies at the client's first byte, so a client that sends none is dropped only for a dead application.
func (a *Attempt) explainHangUp(ctx context.Context, to netip.AddrPort, hangUp Finding) Finding {
	a.restart()
	switch f := a.ConnectToApplication(ctx, to); {
	case f.unheard:
		denial := Denied()
		denial.Detail = "the sidecar hangs up on the request, as it does when " + denial.Detail
		return denial
	case f.fault == health.Refusal:
		return f
	default:
		return hangUp
	}
}
