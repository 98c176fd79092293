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
	if got := p.Probe(t.Context(), check); got.Role != health.Primary {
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
