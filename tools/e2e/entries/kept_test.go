package entries

import (
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const keptConnections = "pilot_status_kept_connections"

// keptEntry takes a name, a port and further fields of the probe. With a period of a day,
// nothing but a broken connection brings a second attempt.
const keptEntry = `
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  name: %s
  annotations:
    proxy.istio.io/health-checks-enabled: "true"
    pilot-status/probe: '{periodSeconds: 86400, timeoutSeconds: 30, httpGet: {port: %d}, %s}'
spec: {address: 127.0.0.1}`

func TestAKeptConnectionShowsACrashWithoutWaitingForThePeriod(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	server := env.Serve()
	crashing, deleted, unkept := harness.HTTP(t), harness.HTTP(t), harness.HTTP(t)
	env.Apply(keptEntry, "crashing", crashing.Port, "")
	env.Apply(keptEntry, "deleted", deleted.Port, "")
	env.Apply(keptEntry, "unkept", unkept.Port, "keepConnection: false")
	for _, name := range []string{"crashing", "deleted", "unkept"} {
		env.Entry(name).WaitHealthy()
	}
	server.WaitMetric(2, keptConnections)

	unkept.Down()
	crashing.Down()
	env.Entry("crashing").WaitUnhealthy("ConnectionRefused")
	env.Entry("deleted").Delete()
	server.WaitMetric(0, keptConnections)
	harness.Must(t, env.Entry("unkept").Is("Healthy", "True", "ProbeSucceeded"))
}

func TestAServerThatClosesIdleConnectionsGetsNoStormOfProbes(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	var hits atomic.Int32
	app := &http.Server{
		Handler:     http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Inc() }),
		IdleTimeout: 50 * time.Millisecond, ReadHeaderTimeout: time.Minute,
	}
	go func() { _ = app.Serve(listener) }()
	t.Cleanup(func() { _ = app.Close() })
	address, _ := listener.Addr().(*net.TCPAddr)

	server := env.Serve()
	env.Apply(keptEntry, "impatient", address.Port, "")
	env.Entry("impatient").WaitHealthy()
	harness.Consistently(t, time.Second, func() error {
		// The first attempt and its trial, a burst of three after it, and perhaps the one regular attempt of the day.
		if got := hits.Load(); got > 6 {
			return fmt.Errorf("%d probes, want at most 6", got)
		}
		return env.Entry("impatient").Is("Healthy", "True", "ProbeSucceeded")
	})
	server.WaitMetric(0, keptConnections)
}
