package dial

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// UserAgent is what the prober calls itself.
const UserAgent = "pilot-status"

// Action is what a protocol does on the network. Every protocol's spec.Action is one.
type Action interface {
	spec.Action
	// Probe makes the attempt at one address, which the policy has permitted.
	Probe(ctx context.Context, a *Attempt, to netip.AddrPort) Finding
}

// Attempt is one run of a check. It belongs to one goroutine; work that fans out
// takes copies. Nothing may use it once the run is over.
type Attempt struct {
	*Prober
	*spec.Check
	Deadline     time.Time
	keys         *tls.Config // roots and client certificate; nil if no file is named
	Timings      Timings
	Certificate  health.Certificate // of those that servers have shown, the first to expire
	SecretValues map[spec.SecretRef]string
	SecretsSum   SecretsSum
	Anonymous    bool     // the protocol must check what it can without the probe's secrets
	Inspected    bool     // steps are timed, and findings hold the reply
	owner        *Kept    // nil unless connections may be kept
	socket       net.Conn // the last that connect opened, beneath any TLS
	route        *route   // nil unless the check has a Peer
}

func (a *Attempt) conclude(ctx context.Context) (result health.Result, reply string) {
	start := time.Now()
	a.Deadline = start.Add(a.Spec.Timing.Timeout)
	f := a.run(ctx)
	if f.Outcome == health.Failed || f.Outcome == health.Void {
		// Cancelling closes sockets, and the errors that follow are not the target's.
		if deadline, bounded := ctx.Deadline(); ctx.Err() != nil || (bounded && !time.Now().Before(deadline)) {
			f = Cancelled()
		}
	}
	result = f.result(a.Check, start, time.Since(start))
	result.Certificate = a.Certificate
	return result, f.Reply
}

func (a *Attempt) run(ctx context.Context) Finding {
	if ctx.Err() != nil {
		return Cancelled()
	}
	if a.Parts() != nil {
		return a.everyPart(ctx)
	}
	if !a.Spec.Dials {
		return a.at(ctx, netip.Addr{})
	}
	if f, barred := a.vetAddress(a.Check); barred {
		return f
	}
	if err := a.loadCredentials(); err != nil {
		return a.withoutCredential(ctx, Unusable(err))
	}
	f := a.keeping(ctx)
	if f.Refused {
		return a.withoutCredential(ctx, f)
	}
	return f
}

// anew probes on a new connection.
func (a *Attempt) anew(ctx context.Context) Finding {
	if a.IP.IsValid() {
		return a.at(ctx, a.IP)
	}
	return a.byName(ctx)
}

// at probes one address, which the policy has permitted.
func (a *Attempt) at(ctx context.Context, ip netip.Addr) Finding {
	to := netip.AddrPortFrom(ip, a.Port)
	probe := func() Finding { return a.Spec.Action.(Action).Probe(ctx, a, to) }
	if a.Port == 0 {
		return probe() // An action with several ports calls Reach for each.
	}
	return a.Reach(ctx, to, probe)
}

// restart gives the target the whole timeout from now.
func (a *Attempt) restart() { a.Deadline = time.Now().Add(a.Spec.Timing.Timeout) }

// StepStart reads the clock only when the attempt is inspected.
func (a *Attempt) StepStart() time.Time {
	if !a.Inspected {
		return time.Time{}
	}
	return time.Now()
}

// Spent adds the time since a call of StepStart to a step.
func (a *Attempt) Spent(step *time.Duration, since time.Time) {
	if a.Inspected {
		*step += time.Since(since)
	}
}

// Connect opens a connection and sends first on it. Closing the connection ends
// its tie to ctx.
func (a *Attempt) Connect(ctx context.Context, to netip.AddrPort, secure bool, first []byte) (net.Conn, error) {
	overMesh := a.route.isSecured()
	early := first
	if secure || overMesh {
		early = nil
	}
	start := a.StepStart()
	conn, err := a.Dial(ctx, to, a.Deadline, early)
	a.Spent(&a.Timings.Connect, start)
	if err != nil {
		return nil, connectError{err, to.Addr().Is6()}
	}
	a.socket = conn
	if !secure && !overMesh {
		return conn, nil
	}
	secured := conn
	if overMesh {
		secured, err = a.meshHandshake(ctx, conn)
	}
	if err == nil && secure {
		secured, err = a.Handshake(secured, a.TLSConfig())
	}
	if err == nil && len(first) > 0 {
		_, err = secured.Write(first)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}
