package probe

import (
	"net/http"
	"strings"
	"testing"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const getWithSecret = patient + "httpGet: {port: app, httpHeaders: [{name: X-Token, valueFrom: " + fromSecret + "}]}\n"

func TestAHeadersSecretRotatesAndARefusalIsAHoldThatIsNotRepeated(t *testing.T) {
	t.Parallel()
	var (
		requests atomic.Int32
		sent     atomic.String
	)
	at := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Token") != "" {
			requests.Inc()
		}
		if sent.Store(r.Header.Get("X-Token")); !strings.HasPrefix(sent.Load(), secret) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	p, vault := proberWithSecret("wrong")
	kept := p.Keep(aim(t, getWithSecret+"keepConnection: true", at), func() {})
	defer kept.Close()
	for range 5 {
		expect(t, kept.Probe(t.Context()), health.InvalidProbe, "refused the login with status 401")
	}
	if requests.Load() != 1 {
		t.Errorf("a refused value was sent %d times", requests.Load())
	}
	for _, value := range []string{secret, secret + "-next"} {
		vault.Store(value + "\n")
		if expect(t, kept.Probe(t.Context()), health.ProbeSucceeded, ""); sent.Load() != value {
			t.Errorf("%q was sent, not %q", sent.Load(), value)
		}
	}
	vault.Store(secret + "\x01")
	expect(t, kept.Probe(t.Context()), health.InvalidProbe, "not one line")
	expect(t, p.Probe(t.Context(), aim(t, getApp, at)), health.BadStatus, "401")
}

func TestARedirectTakesASecretToNoOtherHostOrPort(t *testing.T) {
	t.Parallel()
	var reached atomic.Int32
	elsewhere := func(_ http.ResponseWriter, r *http.Request) {
		if reached.Inc(); r.Header.Get("X-Token") != "" {
			t.Errorf("%s got the secret", r.Host)
		}
	}
	p, _ := proberWithSecret(secret)
	for _, location := range []string{"http://" + serveHTTP(t, "127.0.0.2:0", elsewhere).String(), "http://" + serveHTTP(t, anyPort, elsewhere).String(), "/here"} {
		at := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Token") != secret {
				w.WriteHeader(http.StatusUnauthorized)
			} else if r.URL.Path == "/" {
				http.Redirect(w, r, location, http.StatusFound)
			}
		})
		expect(t, p.Probe(t.Context(), aim(t, getWithSecret, at)), health.ProbeSucceeded, "")
	}
	if reached.Load() != 1 {
		t.Errorf("%d redirects were followed elsewhere, want the one to another port", reached.Load())
	}
}

func TestHTTPTellsARoleAsPatroniDoes(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	at := serveHTTP(t, anyPort, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/primary" {
			w.WriteHeader(int(status.Load()))
		} else {
			_, _ = w.Write([]byte("running"))
		}
	})
	p := New(Options{Policy: loopback()})
	check := aim(t, patient+"keepConnection: true\nall: [{tcpSocket: {port: app}}, "+
		"{httpGet: {port: app, path: /health}, expect: {body: running}, role: {primary: /primary}}]", at)
	if check.Rules().Damping != (health.Damping{}) {
		t.Error("a probe with a role is damped")
	}
	kept := p.Keep(check, func() {})
	defer kept.Close()
	for code, want := range map[int32]health.Claim{200: health.SoleWriter, 503: health.Following, 502: ""} {
		status.Store(code)
		expectClaim(t, p, check, want)
		if got := kept.Probe(t.Context()); got.Outcome != health.Passed || got.Claim != want {
			t.Errorf("on a kept connection, status %d gives %+v", code, got)
		}
	}
	status.Store(404)
	expect(t, p.Probe(t.Context(), check), health.InvalidProbe, "role.primary gives status 404")
}
