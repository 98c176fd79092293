package dial

import (
	"crypto/sha256"
	"math"
	"net/netip"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	firstLoginRetry = 30 * time.Second
	lastLoginRetry  = 10 * time.Minute
	// ForgetAfter is how long something is remembered of a server that is no longer probed.
	ForgetAfter = 2 * time.Hour
)

// ServerKey is one probe at one address. What the Prober remembers of servers is kept by it.
type ServerKey struct {
	to        netip.AddrPort
	digest    [sha256.Size]byte
	namespace string
	anonymous bool
	overMesh  bool
}

// ServerKey returns the key of the attempt's probe at an address.
func (a *Attempt) ServerKey(to netip.AddrPort) ServerKey {
	return ServerKey{to, a.Spec.Digest, a.Namespace, a.Anonymous, a.route.isSecured()}
}

// Refusals keeps the Prober from repeating a login that a server has refused, whoever
// asks for attempts and however often. Servers lock accounts, and delay or block hosts.
type Refusals struct {
	mu       sync.Mutex // makes one step of finding that a login is due and claiming it
	byServer Expiring[ServerKey, refusal]
}

type refusal struct {
	secrets SecretsSum
	finding Finding
	// count is how many logins in a row were refused.
	count int
	until time.Time
}

func (r refusal) wait() time.Duration { return backoff.Delay(r.count, firstLoginRetry, lastLoginRetry) }

// LoginRefused is a hold: the server may be serving all others.
func LoginRefused(detail string) Finding {
	return Finding{Outcome: health.Barred, Reason: health.InvalidProbe, Detail: detail, Refused: true}
}

// Throttle runs login, unless the same secrets were refused a short while ago.
func (r *Refusals) Throttle(v ServerKey, sum SecretsSum, login func() Finding) Finding {
	r.mu.Lock()
	last, found := r.byServer.Get(v)
	known := found && last.secrets == sum
	if known && time.Now().Before(last.until) {
		r.mu.Unlock()
		return last.finding
	}
	next := refusal{secrets: sum, count: 1}
	if known {
		// Attempts that start while this one runs get the last answer.
		next.count = last.count + 1
		r.put(v, refusal{sum, last.finding, last.count, time.Now().Add(last.wait())})
	}
	r.mu.Unlock()

	next.finding = login()

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case next.finding.Refused:
		next.until = time.Now().Add(next.wait())
		r.put(v, next)
	case known && next.finding.Outcome != health.Passed:
		r.put(v, last) // The login did not get as far as an answer, so it is still due.
	case found:
		r.put(v, refusal{}) // which has expired
	}
	return next.finding
}

func (r *Refusals) put(v ServerKey, refused refusal) {
	r.byServer.Put(v, refused, refused.until.Add(ForgetAfter), math.MaxInt)
}
