package probe

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"
	"google.golang.org/grpc"
	grpchealth "google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// keptCheck is a Kept with a count of its connections and its changes.
type keptCheck struct {
	*Kept
	t       *testing.T
	dials   *atomic.Int64
	changes chan struct{}
}

// keepCheck keeps the connection of a probe that asks for it.
func keepCheck(t *testing.T, p *Prober, text string, server netip.AddrPort) keptCheck {
	t.Helper()
	return keepAsWritten(t, p, "keepConnection: true\nperiodSeconds: 3600\n"+text, server)
}

func keepAsWritten(t *testing.T, p *Prober, text string, server netip.AddrPort) keptCheck {
	t.Helper()
	k, dial := keptCheck{t: t, dials: &atomic.Int64{}, changes: make(chan struct{}, 100)}, p.Dial
	p.Dial = func(ctx context.Context, to netip.AddrPort, deadline time.Time, first []byte) (net.Conn, error) {
		k.dials.Inc()
		return dial(ctx, to, deadline, first)
	}
	k.Kept = p.Keep(aim(t, text, server), func() { k.changes <- struct{}{} })
	t.Cleanup(func() {
		k.Close()
		until(t, "no connection is kept", func() bool { return p.Kept() == 0 })
	})
	return k
}

// gives makes an attempt under a context that ends with it, and checks how many connections it opened.
func (k keptCheck) gives(reason health.Reason, dials int64) {
	k.t.Helper()
	ctx, cancel := context.WithCancel(k.t.Context())
	defer cancel()
	before := k.dials.Load()
	expect(k.t, k.Probe(ctx), reason, "")
	if got := k.dials.Load() - before; got != dials {
		k.t.Errorf("the attempt opened %d connections, want %d", got, dials)
	}
}

func (k keptCheck) awaitChange() {
	k.t.Helper()
	select {
	case <-k.changes:
	case <-time.After(30 * time.Second):
		k.t.Fatal("no change was reported")
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// answers replies to each request on a connection, until reply returns nothing.
func answers(reply func(nth int) string) func(net.Conn) {
	return func(conn net.Conn) {
		for nth, r := 0, bufio.NewReader(conn); ; nth++ {
			if _, err := http.ReadRequest(r); err != nil || reply(nth) == "" {
				return
			}
			_, _ = io.WriteString(conn, reply(nth))
		}
	}
}

const noContent = "HTTP/1.1 204 None\r\n\r\n"

func TestAKeptConnectionIsReusedAndReportsItsServersDeath(t *testing.T) {
	for _, name := range []string{"HTTP", "HTTPS", "HTTP2", "gRPC", "all"} {
		t.Run(name, func(t *testing.T) {
			eachDialer(t, func(t *testing.T, p *Prober) {
				listener, at := listen(t, anyPort)
				web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if name == "HTTP2" && r.ProtoMajor != 2 {
						w.WriteHeader(http.StatusHTTPVersionNotSupported)
					}
					w.(http.Flusher).Flush() // so that the body comes in chunks
					serveDocument(w, r)
				})}
				serve, kill, text, dials := web.Serve, func() { _ = web.Close() }, getApp+"expect: {body: status}\n", int64(1)
				switch name {
				case "HTTPS", "HTTP2":
					config := newAuthority(t).serverConfig(t, "a")
					config.NextProtos = []string{"h2", "http/1.1"}
					if listener, text = tls.NewListener(listener, config), text+"tls: true"; name == "HTTP2" {
						dials = 2
					}
				case "gRPC":
					server := grpc.NewServer()
					healthpb.RegisterHealthServer(server, grpchealth.NewServer())
					serve, kill, text = server.Serve, server.Stop, patient+"grpc: {port: app}"
				case "all":
					text, dials = patient+"all: [httpGet: {port: app}, httpGet: {port: app, path: /b}]", 2
				}
				go func() { _ = serve(listener) }()
				t.Cleanup(kill)
				k := keepCheck(t, p, text, at)
				k.gives(health.ProbeSucceeded, dials)
				for range 5 {
					k.gives(health.ProbeSucceeded, 0)
				}
				if len(k.changes) > 0 {
					t.Error("a change was reported while the server was well")
				}
				kill()
				k.awaitChange()
				if result := k.Probe(t.Context()); result.Outcome != health.Failed {
					t.Errorf("the dead server gives %s", result.Message)
				}
			})
		})
	}
}

func TestOnlyAConnectionThatTheServerAgreedToKeepIsKept(t *testing.T) {
	t.Parallel()
	for reply, kept := range map[string]int{
		noContent: 1,
		"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 1\r\n\r\na":      1,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: a\r\n\r\n": 1,
		"HTTP/1.0 204 None\r\n\r\n":                          0,
		"HTTP/1.1 204 None\r\nConnection: a, close\r\n\r\n":  0,
		"HTTP/1.1 200 OK\r\n\r\nno length":                   0,
		"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort":  0,
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nlonger": 0,
		"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n":     0,
	} {
		p := New(Options{Policy: loopback()})
		k := keepCheck(t, p, getApp, serveTCP(t, anyPort, answers(func(int) string { return reply })))
		if k.Probe(t.Context()); p.Kept() != kept {
			t.Errorf("after %q, %d connections are kept", reply, p.Kept())
		}
	}
}

func TestOnlyAPassCountsOnAKeptConnection(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"", "HTTP/1.1 408 Idle\r\n\r\n", "HTTP/1.1 2"} { // a close, an error and a hang
		server := serveTCP(t, anyPort, answers(func(nth int) string { return []string{noContent, second}[nth] }))
		k := keepCheck(t, New(Options{Policy: loopback()}), "timeoutSeconds: 2\nhttpGet: {port: app}", server)
		k.gives(health.ProbeSucceeded, 1)
		k.gives(health.ProbeSucceeded, 1)
	}
}

func TestAServerThatClosesIdleConnectionsCausesNoStorm(t *testing.T) {
	t.Parallel()
	p := New(Options{Policy: loopback()})
	k := keepCheck(t, p, getApp, serveTCP(t, anyPort, afterRequest(func(conn net.Conn) { _, _ = io.WriteString(conn, noContent) })))
	for i := range 20 {
		if k.gives(health.ProbeSucceeded, 1); i < changeBurst {
			k.awaitChange()
		}
		until(t, "the close is seen", func() bool { return p.Kept() == 0 })
	}
	if len(k.changes) > 0 {
		t.Errorf("%d changes were reported beyond the burst", len(k.changes))
	}
}

func TestRenewalFindsADeadListener(t *testing.T) {
	t.Parallel()
	listener, at := listen(t, anyPort)
	server := &http.Server{Handler: http.HandlerFunc(ok)}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	p := New(Options{Policy: loopback()})
	k := keepCheck(t, p, getApp, at)
	k.gives(health.ProbeSucceeded, 1)
	must(t, listener.Close())
	k.gives(health.ProbeSucceeded, 0)
	age(p, dial.RenewAfter)
	k.gives(health.ConnectionRefused, 1)
}

func TestPastTheBudgetAttemptsUseNewConnections(t *testing.T) {
	t.Parallel()
	p, server := New(Options{Policy: loopback(), MaxKept: 3}), serveHTTP(t, anyPort, ok)
	var (
		running sync.WaitGroup
		all     []*Kept
	)
	for range 10 {
		k := p.Keep(aim(t, getApp+"keepConnection: true", server), func() { t.Error("a change was reported") })
		all = append(all, k)
		running.Go(func() {
			for range 3 {
				expect(t, k.Probe(t.Context()), health.ProbeSucceeded, "")
			}
		})
	}
	if running.Wait(); p.Kept() != 3 {
		t.Errorf("%d connections are kept, want 3", p.Kept())
	}
	for _, k := range all {
		running.Go(k.Close)
		expect(t, k.Probe(t.Context()), health.ProbeSucceeded, "")
	}
	running.Wait()
	until(t, "closing has released them all", func() bool { return p.Kept() == 0 })
}

func TestAProbesOwnChoiceWinsOverTheDefault(t *testing.T) {
	for text, want := range map[string][2]bool{
		"grpc: {port: app}":                                                   {false, true},
		"redis: {port: app, user: a}":                                         {false, false},
		"{redis: {port: app, user: a}, keepConnection: true}":                 {true, true},
		"postgres: {port: app, user: a}":                                      {false, false},
		"mysql: {port: app, user: a}":                                         {false, false},
		"all: [redis: {port: app, user: a}, tcpSocket: {port: app}]":          {false, false},
		"all: [redis: {port: app, user: a}, httpGet: {port: app}]":            {false, true},
		getApp + "role: {primary: /primary}":                                  {false, false},
		"http://":                                                             {false, true},
		getApp + "keepConnection: true":                                       {true, true},
		getApp + "keepConnection: false":                                      {false, false},
		connectApp + "keepConnection: true":                                   {false, false},
		"httpGet: {port: 1, httpHeaders: [{name: connection, value: Close}]}": {false, false},
	} {
		check := aim(t, text, netip.MustParseAddrPort("127.0.0.1:1"))
		if got := [2]bool{New(Options{}).Keep(check, nil) != nil, New(Options{KeepConnections: true}).Keep(check, nil) != nil}; got != want {
			t.Errorf("%q keeps %v with the default off and on, want %v", text, got, want)
		}
	}
}

// withoutWatch is a health service that has only Check.
type withoutWatch struct {
	healthpb.UnimplementedHealthServer
}

func (withoutWatch) Check(context.Context, *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}, nil
}

func TestWatchReportsAChangeAndNeverHoldsUpAGracefulStop(t *testing.T) {
	t.Parallel()
	start := func(service healthpb.HealthServer) (*grpc.Server, keptCheck) {
		listener, at := listen(t, anyPort)
		server := grpc.NewServer()
		healthpb.RegisterHealthServer(server, service)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return server, keepCheck(t, New(Options{Policy: loopback()}), patient+"grpc: {port: app}", at)
	}
	states := grpchealth.NewServer()
	server, k := start(states)
	k.gives(health.ProbeSucceeded, 1)
	states.Shutdown()
	k.awaitChange()
	k.gives(health.NotServing, 1)
	states.Resume()
	k.gives(health.ProbeSucceeded, 1)
	k.gives(health.ProbeSucceeded, 0)
	go server.GracefulStop()
	k.awaitChange()
	server.GracefulStop()

	_, k = start(withoutWatch{})
	k.gives(health.ProbeSucceeded, 1)
	for range 5 {
		k.gives(health.ProbeSucceeded, 0)
	}
}

// changeBurst is how many changes a Kept passes on in quick succession.
const changeBurst = 3
