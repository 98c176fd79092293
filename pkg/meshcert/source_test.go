package meshcert

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/meshcert/meshcerttest"
)

const lifetime = time.Hour

// host is one machine's files, and the CA that it reaches in memory.
type host struct {
	*testing.T
	ca       *meshcerttest.CA
	listener *bufconn.Listener
	options  Options
	source   *Source
	stop     func()
	logFile  string
}

func onHost(t *testing.T, test func(*host)) {
	faketime.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		h := &host{T: t, listener: bufconn.Listen(1 << 16), logFile: filepath.Join(dir, "log"), stop: func() {}}
		log, err := os.Create(h.logFile)
		h.must(err)
		defer log.Close()
		h.ca = meshcerttest.Serve(t, h.listener, lifetime)
		h.ca.Accept("good", "spiffe://cluster.local/ns/shop/sa/pay")
		h.options = Options{
			Address: "memory:1", RootsFile: filepath.Join(dir, "root"), TokenFile: filepath.Join(dir, "token"), StateDir: filepath.Join(dir, "state"),
			Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		}
		h.write(h.options.RootsFile, h.ca.Roots())
		h.write(h.options.TokenFile, "good\n")
		defer func() { h.stop() }()
		test(h)
	})
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) write(file, content string) { h.must(os.WriteFile(file, []byte(content), 0o600)) }

func (h *host) restart() {
	h.stop()
	source, err := New(h.options)
	h.must(err)
	source.dial = func(ctx context.Context, _ string) (net.Conn, error) { return h.listener.DialContext(ctx) }
	ctx, cancel := context.WithCancel(h.Context())
	var running sync.WaitGroup
	running.Go(func() { source.Run(ctx) })
	h.source, h.stop = source, func() {
		cancel()
		running.Wait()
	}
	synctest.Wait()
}

// wantValid lets time pass, and requires a certificate that the CA's present roots accept.
func (h *host) wantValid(after time.Duration) {
	h.Helper()
	time.Sleep(after)
	synctest.Wait()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(h.ca.Roots()))
	if h.source.Certificate() == nil {
		h.Fatal("there is no certificate")
	}
	h.must(Verify([]*x509.Certificate{h.source.Certificate().Leaf}, x509.VerifyOptions{Roots: roots}))
}

func (h *host) wantSigned(want ...string) {
	h.Helper()
	if got := h.ca.Signed(); !slices.Equal(got, want) {
		h.Fatalf("certificates were asked for by %q, want %q", got, want)
	}
}

// wantWarnings requires one line for each text, and no other.
func (h *host) wantWarnings(want ...string) {
	h.Helper()
	log, err := os.ReadFile(h.logFile)
	h.must(err)
	if !slices.EqualFunc(slices.Collect(strings.Lines(string(log))), want, strings.Contains) {
		h.Fatalf("want the warnings %q, got:\n%s", want, log)
	}
}

func TestATokenOfAnotherAccountReplacesTheCertificateIfItIsGood(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		token := "." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"system:serviceaccount:shop:cart"}`)) + "."
		h.write(h.options.TokenFile, token)
		for _, want := range []string{"pay", "cart"} {
			h.wantValid(2 * time.Minute)
			if got := h.source.Certificate().Leaf.URIs[0].Path; got != "/ns/shop/sa/"+want {
				t.Errorf("the certificate is for %s, want %s", got, want)
			}
			h.ca.Accept(token, "spiffe://cluster.local/ns/shop/sa/cart")
		}
		h.wantSigned("token", "token")
		h.wantWarnings("cannot get a certificate for the token's account")
	})
}

func TestOneTokenIsEnoughThroughRenewalsRestartsAndOutages(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		h.must(os.Remove(h.options.TokenFile))
		for name, want := range map[string]os.FileMode{".": 0o700, identityFile: 0o600} {
			if info, err := os.Stat(filepath.Join(h.options.StateDir, name)); err != nil || info.Mode().Perm() != want {
				h.Errorf("%s: %v, %v", name, info, err)
			}
		}
		h.restart()
		h.wantValid(lifetime * 4 / 10)
		h.wantSigned("token")
		h.wantValid(lifetime / 10)
		h.wantSigned("token", "certificate")

		h.ca.SetDown(true)
		h.wantValid(lifetime * 7 / 10)
		h.wantWarnings("the CA is down")
		h.restart()
		h.ca.SetDown(false)
		h.wantValid(time.Minute)
		h.wantSigned("token", "certificate", "certificate")
		h.wantValid(5 * lifetime)
	})
}

func TestAShortCertificateIsNotRenewedWithoutPause(t *testing.T) {
	onHost(t, func(h *host) {
		h.options.Lifetime = 20 * time.Second
		h.restart()
		h.wantValid(time.Minute)
		if signed := len(h.ca.Signed()); signed < 6 || signed > 8 {
			h.Errorf("%d certificates in a minute", signed)
		}
	})
}

func TestAnExpiredCertificateIsKeptUntilANewTokenReplacesIt(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		h.stop()
		h.write(h.options.TokenFile, "stale")
		time.Sleep(2 * lifetime)
		h.restart()
		time.Sleep(lifetime)
		h.wantWarnings("so a token is needed; with the token: Unauthenticated")
		if h.source.Certificate() == nil {
			h.Error("the expired certificate is gone")
		}
		h.write(h.options.TokenFile, "good")
		h.wantValid(longestPause)
		h.wantSigned("token", "token")
	})
}

func TestARootRotatedWithAnOverlapNeedsNoNewFile(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		h.must(os.Remove(h.options.TokenFile))
		for _, step := range []func(){h.ca.AddRoot, h.ca.SignWithNewRoot, h.ca.DropOldRoots, h.restart} {
			step()
			h.wantValid(lifetime)
		}
		h.wantWarnings()
	})
}

func TestAReplacedRootIsFollowedAsSoonAsItsFileIs(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		h.ca.AddRoot()
		h.ca.DropOldRoots()
		h.write(h.options.RootsFile, h.ca.Roots())
		h.wantValid(longestPause)
		h.wantSigned("token", "token")
	})
}

func TestAWrongRootIsSaidOnceAndCostsNoKey(t *testing.T) {
	onHost(t, func(h *host) {
		wrong := meshcerttest.Serve(h.T, bufconn.Listen(1), lifetime).Roots()
		h.write(h.options.RootsFile, wrong)
		h.restart()
		time.Sleep(lifetime)
		h.wantWarnings("unknown authority")
		h.write(h.options.RootsFile, h.ca.Roots())
		h.wantValid(longestPause)

		h.write(h.options.RootsFile, wrong)
		h.must(os.Remove(h.options.TokenFile))
		h.restart()
		h.wantValid(2 * lifetime)
	})
}

func TestACorruptCertificateFallsBackToTheToken(t *testing.T) {
	onHost(t, func(h *host) {
		h.restart()
		h.write(filepath.Join(h.options.StateDir, identityFile), "-----BEGIN")
		tokenless := h.options
		tokenless.TokenFile = ""
		if _, err := New(tokenless); err == nil || !strings.Contains(err.Error(), "identity.pem is corrupt") {
			h.Errorf("with no token: %v", err)
		}
		h.restart()
		h.wantValid(0)
		h.restart()
		h.wantWarnings("identity.pem is corrupt")
		h.wantSigned("token", "token")
	})
}

func TestAnUnusableStateFolderIsFilledOnceItIsMended(t *testing.T) {
	onHost(t, func(h *host) {
		h.write(h.options.StateDir, "a file")
		h.restart()
		h.must(os.Remove(h.options.TokenFile))
		h.wantValid(2 * lifetime)
		h.wantWarnings("the stored certificate cannot be used", "cannot store the certificate")
		h.must(os.Remove(h.options.StateDir))
		time.Sleep(longestPause)
		synctest.Wait()
		h.restart()
		h.wantValid(0)
	})
}
