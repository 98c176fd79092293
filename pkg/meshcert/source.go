// Package meshcert gets a SPIFFE certificate from istiod's CA and keeps it fresh, for the
// agent and for the server's TLS port.
//
// It guarantees that:
//
//  1. A certificate is renewed at about half of its life, with the certificate alone. The
//     token is used only if there is no certificate that the CA takes, or if it is of another account.
//  2. A key is given up only for a newer one that came with its certificate.
//  3. The roots that the CA sends are trusted beside those of the file, so a root that
//     is rotated with an overlap needs no new file.
//  4. A fault that lasts is logged once.
package meshcert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// DefaultServerName is in the certificate of every istiod in istio-system, of any revision.
const DefaultServerName = "istiod.istio-system.svc"

const (
	shortestPause = 500 * time.Millisecond
	// longestPause also bounds the wait for a renewal, since timers stand still on a suspended host.
	longestPause = 30 * time.Second
)

// Options configure a Source.
type Options struct {
	// Address is the CA's host and port, and ServerName the name in its certificate.
	Address, ServerName string
	RootsFile           string
	TokenFile           string
	// StateDir, if set, keeps the certificate across restarts.
	StateDir string
	// Lifetime is what to ask for. Zero leaves it to the CA.
	Lifetime time.Duration
	Log      *slog.Logger
}

// Source holds the current certificate. It is safe for concurrent use.
type Source struct {
	options Options
	// dial is replaced in tests. Nil means gRPC's own.
	dial func(context.Context, string) (net.Conn, error)

	current atomic.Pointer[issued]
	// needed is closed by need, which returns the time after which no caller of Identity waits.
	needed chan struct{}
	need   func() time.Time
}

// issued is one answer of the CA. The zero value is none.
type issued struct {
	certificate *tls.Certificate
	// identity is the key and chain in PEM, and roots the mesh's roots.
	identity, roots []byte
	// replaced is closed when the next answer has become the current one.
	replaced chan struct{}
}

// New returns a Source with the certificate that the state folder holds, if any. It
// makes no request, and fails only if no request could ever succeed.
func New(options Options) (*Source, error) {
	host, port, _ := net.SplitHostPort(options.Address)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
		return nil, fmt.Errorf("the CA address must be HOST:PORT, not %q", options.Address)
	}
	if options.Lifetime != 0 && options.Lifetime < time.Second {
		return nil, fmt.Errorf("the certificate's lifetime must be at least 1s, not %v", options.Lifetime)
	}
	options.ServerName = cmp.Or(options.ServerName, DefaultServerName)
	var stored issued
	var err error
	if options.StateDir != "" {
		stored, err = load(options.StateDir)
	}
	switch {
	case stored.certificate == nil && options.TokenFile == "":
		return nil, fmt.Errorf("a token is needed to get a certificate: %w", cmp.Or(err, errors.New("none is stored")))
	case err != nil:
		options.Log.Warn("the stored certificate cannot be used; asking for a new one with the token", "cause", err)
	}
	s := &Source{options: options, needed: make(chan struct{})}
	s.need = sync.OnceValue(func() time.Time {
		close(s.needed)
		return time.Now().Add(firstWait)
	})
	stored.replaced = make(chan struct{})
	s.current.Store(&stored)
	return s, nil
}

// Certificate returns the latest certificate, which may have expired, or nil.
func (s *Source) Certificate() *tls.Certificate { return s.current.Load().certificate }

// Renewed returns a channel that is closed when Certificate next changes.
func (s *Source) Renewed() <-chan struct{} { return s.current.Load().replaced }

// Roots returns those of the file and those that the CA last sent. Either are enough.
func (s *Source) Roots() (*x509.CertPool, error) {
	roots, err := ReadRoots(s.options.RootsFile)
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(s.current.Load().roots) && err != nil {
		return nil, err
	}
	return roots, nil
}

// Run renews the certificate until ctx ends, through any refusal or outage.
func (s *Source) Run(ctx context.Context) {
	var due time.Time
	if stored := s.Certificate(); stored != nil {
		due = halfway(stored.Leaf.NotBefore, stored.Leaf.NotAfter)
	}
	var renewal, change, saving fault
	saved := s.current.Load()
	roots, _ := os.ReadFile(s.options.RootsFile) // The request reports a file that cannot be read.
	for failures := 0; ctx.Err() == nil; {
		// New roots may mean that the old one is about to go, and our certificate with it.
		if now, err := os.ReadFile(s.options.RootsFile); err == nil && !bytes.Equal(now, roots) {
			roots, due = now, time.Time{}
		}
		if s.hasOtherAccount() {
			if next, err := s.requestByToken(ctx); err == nil {
				due = s.adopt(next)
			} else if change.isNew(err) && ctx.Err() == nil {
				s.options.Log.Warn("cannot get a certificate for the token's account; keeping the present one and retrying", "cause", err)
			}
		}
		var wait time.Duration
		if !time.Now().Before(due) {
			next, err := s.obtain(ctx)
			if renewal.isNew(err) && ctx.Err() == nil {
				s.options.Log.Warn("cannot get a certificate; retrying", "ca", s.options.Address, "cause", err)
			}
			if err != nil {
				failures++
				wait = backoff.Jitter(backoff.Delay(failures, shortestPause, longestPause))
			} else {
				due = s.adopt(next)
				failures = 0
			}
		}
		if current := s.current.Load(); current != saved && s.options.StateDir != "" {
			err := save(s.options.StateDir, *current)
			if err == nil {
				saved = current
			}
			if saving.isNew(err) {
				s.options.Log.Warn("cannot store the certificate, so a restart may need a new token; retrying", "cause", err)
			}
		}
		wake.Sleep(ctx, cmp.Or(wait, min(max(time.Until(due), shortestPause), longestPause)))
	}
}

// adopt makes an answer the current one, and returns when to renew it.
func (s *Source) adopt(next issued) (due time.Time) {
	leaf := next.certificate.Leaf
	s.options.Log.Info("got a certificate", "id", leaf.URIs[0].String(), "expires", leaf.NotAfter)
	next.replaced = make(chan struct{})
	close(s.current.Swap(&next).replaced)
	// The CA dates a certificate back, which would put a short one's half-life in the past.
	return halfway(time.Now(), leaf.NotAfter)
}

// halfway returns a wall-clock time a little before the middle of a span, so that a
// fleet that started together does not renew together.
func halfway(from, to time.Time) time.Time {
	return from.Round(0).Add(time.Duration(float64(to.Sub(from)) * (0.45 + 0.05*rand.Float64())))
}

// fault remembers an error, so that it is logged once.
type fault struct{ last string }

func (f *fault) isNew(err error) bool {
	previous := f.last
	f.last = ""
	if err != nil {
		// Source ports and times differ from one attempt to the next.
		f.last = strings.Join(strings.FieldsFunc(err.Error(), unicode.IsDigit), "")
	}
	return err != nil && f.last != previous
}
