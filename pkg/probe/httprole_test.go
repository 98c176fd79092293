package probe

import (
	"io"
	"net/http"
	"testing"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestAskingForTheRoleLeavesWhatTheProbeExpects(t *testing.T) {
	code, body := atomic.NewInt32(http.StatusOK), atomic.NewString("running")
	server := serveHTTP(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(int(code.Load()))
		_, _ = io.WriteString(w, body.Load())
	})
	p, check := New(Options{Policy: loopback()}), aim(t, "{httpGet: {port: app}, expect: {body: running}, role: {primary: /primary}}", server)
	if got := p.Probe(t.Context(), check); got.Claim != health.SoleWriter {
		t.Fatalf("got %+v", got)
	}
	body.Store("stopped")
	if got := p.Probe(t.Context(), check); got.Outcome != health.Failed {
		t.Errorf("a wrong body gives %+v", got)
	}
	body.Store("running")
	code.Store(http.StatusServiceUnavailable)
	expect(t, p.Probe(t.Context(), check), health.BadStatus, "status 503")
}

func TestOnlyThePathOfAReplicaMakesOne(t *testing.T) {
	// Patroni answers 503 to every path of a role that the node lacks, and to any that it does not know.
	has := atomic.NewString("")
	server := serveHTTP(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/", has.Load():
		case "/absent":
			w.WriteHeader(http.StatusNotFound)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	p := New(Options{Policy: loopback()})
	check := func(paths string) *Check { return aim(t, patient+"httpGet: {port: app}\nrole: {"+paths+"}", server) }
	for path, want := range map[string]health.Claim{"/primary": health.SoleWriter, "/replica": health.Following, "noloadbalance": health.NoTraffic} {
		has.Store(path)
		expectClaim(t, p, check("primary: /primary, replica: /replica"), want)
	}
	has.Store("/primary")
	expectClaim(t, p, check("primary: /primry, replica: /replica"), health.NoTraffic)
	expect(t, p.Probe(t.Context(), check("primary: /primry, replica: /absent")), health.InvalidProbe, "role.replica gives status 404")
}
