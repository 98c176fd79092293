// Package dial makes attempts. It holds what all protocols share: the policy, DNS, sockets,
// TLS, secrets and kept connections, and the judging of their errors.
package dial

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// Options configure a Prober. The zero value is ready for use.
type Options struct {
	Policy Policy
	// TLSDir holds the CA and client certificate files that probes may name.
	// If it is empty, only Local checks may name any.
	TLSDir string
	// ClientCertNamespaces says who may use a client certificate's key. It maps a file or folder
	// in TLSDir to namespaces, or to "*" for all. A key that it does not cover serves only Local checks.
	ClientCertNamespaces map[string][]string
	// Resolver looks up DNS names. Nil means the system's.
	Resolver *net.Resolver
	// Secrets reads what probes name in secretKeyRef. If it is nil, such probes are Barred.
	Secrets SecretFunc
	// Identity is for mesh TLS. If it is nil, a probe that only mesh TLS could make is Barred.
	Identity IdentityFunc
	// KeepConnections is the default of keepConnection for HTTP and gRPC probes. See Prober.Keep.
	KeepConnections bool
	// MaxKept is the most connections that are kept at a time. Past it, attempts use new
	// ones. Zero means a quarter of the process's limit on descriptors, which
	// leaves most to attempts on new connections and to the rest of the process.
	MaxKept int
}

// Prober makes attempts, from any number of goroutines. It needs no closing: working
// connections are kept only by a Kept, and idle sockets go when it is collected. A connection
// to a database that hangs lasts until the server ends it or answers, or for ForgetAfter.
type Prober struct {
	Options
	// Tests may replace these three before the first attempt.
	Dial         socket.DialFunc
	OwnAddresses func() ([]net.Addr, error)
	Clock        func() time.Time // dates DNS answers and kept connections

	names      names
	parsedKeys Expiring[keySet, *tls.Config]
	everySuite []uint16

	kept   atomic.Int64
	era    atomic.Int64 // counts the renewals that have failed
	trials sync.Map     // the host and port of each server that is on trial, or has lately failed one

	Refusals Refusals
	states   sync.Map // by type: see State
	attempts sync.Pool
}

// State returns the Prober's one value of a type, in which a protocol keeps what it
// remembers between attempts. It starts as the zero value, and all attempts share it.
func State[T any](p *Prober) *T {
	var key *T
	state, found := p.states.Load(key)
	if !found {
		state, _ = p.states.LoadOrStore(key, new(T))
	}
	return state.(*T)
}

// Timings say where an attempt spent its time. A step that did not run is zero,
// and one that ran again after a redirect is summed.
type Timings struct{ DNS, Connect, TLS, Reply time.Duration }

// longest gives each step the longer of its two times.
func (t Timings) longest(other Timings) Timings {
	return Timings{max(t.DNS, other.DNS), max(t.Connect, other.Connect), max(t.TLS, other.TLS), max(t.Reply, other.Reply)}
}

// New returns a Prober.
func New(o Options) *Prober {
	o.MaxKept = cmp.Or(o.MaxKept, socket.DescriptorLimit()/4)
	return &Prober{
		Options:      o,
		Dial:         socket.New(),
		OwnAddresses: net.InterfaceAddrs,
		Clock:        time.Now,
		names:        names{resolver: o.Resolver},
		everySuite:   everySuite(),
	}
}

// Vet returns false and a Barred result for a check that cannot run: its
// literal address is refused at present, or it names a TLS file that is not allowed. It does
// no I/O, so what may change (DNS records, files) is left to Probe.
func (p *Prober) Vet(c *spec.Check) (health.Result, bool) {
	f, barred := p.vet(c)
	if !barred {
		return health.Result{}, true
	}
	return f.result(c, time.Now(), 0), false
}

// Probe makes one attempt, within the check's timeout, which starts once the name has
// been looked up. If ctx ends first, the result is Void.
func (p *Prober) Probe(ctx context.Context, c *spec.Check) health.Result { return p.probe(ctx, c, nil) }

// probe reuses an Attempt, which would be half of the garbage of an HTTP probe.
func (p *Prober) probe(ctx context.Context, c *spec.Check, owner *Kept) health.Result {
	a, _ := p.attempts.Get().(*Attempt)
	if a == nil {
		a = &Attempt{}
	}
	defer p.attempts.Put(a)
	*a = Attempt{Prober: p, Check: c, owner: owner}
	result, _ := a.conclude(ctx)
	return result
}

// Inspect is Probe with the time that each step took, and what an HTTP, TCP or gRPC server replied, up to the limits of what
// a probe reads. The reply is the target's own bytes: it may hold secrets and control characters.
func (p *Prober) Inspect(ctx context.Context, c *spec.Check) (result health.Result, timings Timings, reply string) {
	a := Attempt{Prober: p, Check: c, Inspected: true}
	result, reply = a.conclude(ctx)
	return result, a.Timings, reply
}

func (p *Prober) vet(c *spec.Check) (f Finding, barred bool) {
	for i, part := range c.Parts() {
		if f, barred := p.vet(part); barred {
			return f.ofPart(i, part), true
		}
	}
	if _, err := p.locateKeys(c); err != nil {
		return Unusable(err), true
	}
	return p.vetAddress(c)
}

func (p *Prober) vetAddress(c *spec.Check) (f Finding, barred bool) {
	if c.IP.IsValid() {
		if why := p.Refusal(c, c.IP); why != "" {
			return NotAllowed(c.Address() + " is " + why), true
		}
	}
	return Finding{}, false
}

// Refusal is the policy's, except that a host may probe itself, and an Own address is never foreign.
func (p *Prober) Refusal(c *spec.Check, ip netip.Addr) string {
	if c.Local && ip.IsLoopback() && !p.Policy.denies(ip) {
		return ""
	}
	if why := p.Policy.refusal(ip); why != "" || c.Own {
		return why
	}
	return p.Policy.foreignRefusal(c.Namespace, ip)
}
