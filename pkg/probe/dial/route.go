package dial

import (
	"context"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxRemembered bounds the ports whose route is remembered. Others are tried over mesh TLS first each time.
const maxRemembered = 1 << 17

// route is how one try connects to a workload that may have a sidecar: over mesh TLS, or in plaintext.
type route struct {
	secured bool
	// sidecar is set once the port has shown a mesh certificate.
	sidecar bool
	// obstacle is why mesh TLS did not reach the application.
	obstacle Finding
	// last is the latest connection over mesh TLS.
	last *meshConn
}

func (r *route) isSecured() bool { return r != nil && r.secured }

func (r *route) blocked() bool { return r.obstacle.Reason != "" }

// noted says of a pass that it was over mesh TLS. That is a note, so the probe stays the same one.
func (r *route) noted(f Finding) Finding {
	if f.Outcome == health.Passed && r.isSecured() {
		if f.Detail != "" {
			f.Detail += "; "
		}
		f.Detail += "over mesh TLS"
	}
	return f
}

// habit is what the last attempts found at a port. It spares a server that has no sidecar
// a handshake in each period, which it would log or, like MySQL, count against the prober.
type habit struct {
	plaintext, sidecar bool
	// failing is set if plaintext failed, and mesh TLS did no better.
	failing bool
}

// Reach runs probe, which connects to one port, in the way that the workload's callers connect.
// Where mesh TLS does not get through, plaintext decides, unless the sidecar takes none.
func (a *Attempt) Reach(ctx context.Context, to netip.AddrPort, probe func() Finding) Finding {
	if a.Peer == nil {
		return probe()
	}
	if a.Peer.Required {
		return a.overMesh(ctx, to, probe)
	}
	a.route = nil
	key := a.ServerKey(to)
	habits := State[Expiring[ServerKey, habit]](a.Prober)
	last, _ := habits.Get(key)
	remember := func(h habit) {
		if ctx.Err() == nil {
			habits.Put(key, h, time.Now().Add(time.Minute+2*a.Spec.Timing.Period), maxRemembered)
		}
	}

	var plain Finding
	if last.plaintext {
		plain = a.inPlaintext(last.sidecar, probe)
		// A 4xx may be the refusal of a sidecar that has come since.
		answered := plain.isApplications() && plain.fault != health.ClientError
		if answered && !last.sidecar {
			remember(habit{plaintext: true})
		}
		if answered || plain.Outcome == health.Passed || plain.fault == health.Silence || last.failing && !last.sidecar {
			return plain
		}
		a.restart()
	}

	secured := a.overMesh(ctx, to, probe)
	r := a.route
	if r.sidecar {
		remember(habit{sidecar: true})
	}
	// An unclear failure may be that of a probe which brings mesh TLS of its own.
	unclear := secured.Outcome == health.Failed && secured.fault == health.Unclear
	if !r.blocked() && !unclear {
		return secured
	}
	// Plaintext cannot pass a strict sidecar, so the request does not go to one that may be a stranger.
	if r.sidecar && r.blocked() && !a.Spec.TLS.Enabled && a.isStrict(ctx, to) {
		return secured
	}
	if !last.plaintext || last.sidecar != r.sidecar {
		a.restart()
		plain = a.inPlaintext(r.sidecar, probe)
	}
	switch {
	case plain.isApplications():
	case !r.sidecar:
		if last.sidecar && secured.fault == health.Slowness {
			return secured
		}
		if last.sidecar {
			return plain // One broken handshake does not show that the sidecar has gone.
		}
	case !r.blocked(), secured.denied, a.isStrict(ctx, to):
		return secured
	}
	remember(habit{plaintext: true, sidecar: r.sidecar, failing: plain.Outcome != health.Passed})
	return plain
}

func (a *Attempt) inPlaintext(sidecar bool, probe func() Finding) Finding {
	a.route = &route{sidecar: sidecar}
	return probe()
}

func (a *Attempt) overMesh(ctx context.Context, to netip.AddrPort, probe func() Finding) Finding {
	r := &route{secured: true}
	a.route = r
	f := probe()
	switch {
	case r.blocked():
		return r.obstacle
	case f.Outcome != health.Failed || r.last == nil:
	case r.last.alerted.Load():
		r.obstacle = certificateRefused()
		return r.obstacle
	case r.last.hungUp.Load() && f.fault == health.Unclear:
		f = a.explainHangUp(ctx, to, f)
	}
	if f.denied {
		r.obstacle = f
	}
	return r.noted(f)
}

// isApplications reports whether a finding rests on an answer, which a strict sidecar would not have let through.
func (f Finding) isApplications() bool {
	return f.Outcome == health.Passed && !f.unheard || f.Reason == health.BadStatus || f.Reason == health.NotServing
}
