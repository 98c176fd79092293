package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// fakeServer notes what a Client sends: "open", "healthy", or a failure's message.
type fakeServer struct {
	discoveryv3.UnimplementedAggregatedDiscoveryServiceServer

	mu      sync.Mutex
	refusal error
	heard   []string
	opened  []time.Time
}

func (f *fakeServer) StreamAggregatedResources(stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f.note(request); err != nil {
			return err
		}
	}
}

func (f *fakeServer) note(request *discoveryv3.DiscoveryRequest) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := request.GetErrorDetail().GetMessage()
	switch {
	case request.GetTypeUrl() != healthType:
		text, f.opened = "open", append(f.opened, time.Now())
	case request.GetErrorDetail() == nil:
		text = "healthy"
	}
	if f.refusal == nil {
		f.heard = append(f.heard, text)
	}
	return f.refusal
}

func (f *fakeServer) refuse(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal = err
}

// pauses returns the times between the streams so far.
func (f *fakeServer) pauses() []time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	var pauses []time.Duration
	for i := 1; i < len(f.opened); i++ {
		pauses = append(pauses, f.opened[i].Sub(f.opened[i-1]))
	}
	return pauses
}

func (f *fakeServer) wantHeard(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.heard, want) {
		t.Fatalf("the server heard %q, want %q", f.heard, want)
	}
	f.heard = nil
}

func goodOptions() ClientOptions {
	return ClientOptions{Server: "memory:1", Credentials: Credentials{Plaintext: true}, Workload: Workload{Namespace: "shop", Entry: "pay"}}
}

// connect returns a Client of a fakeServer, in memory.
func connect(t *testing.T) (*Client, *fakeServer) {
	fake, listener, server := &fakeServer{}, bufconn.Listen(1<<16), grpc.NewServer()
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, fake)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	c, err := NewClient(goodOptions())
	if err != nil {
		t.Fatal(err)
	}
	c.dial = func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	return c, fake
}

// start runs a Client, and returns what stops it and waits for that.
func start(t *testing.T, c *Client) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- c.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func failing(message string) health.Verdict {
	return health.Verdict{Status: health.Unhealthy, Message: message}
}

func TestANewStreamRepeatsItsReportTwiceAndThenFallsSilent(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, server := connect(t)
		start(t, c)
		server.wantHeard(t, "open")
		c.Report(health.Verdict{Status: health.Healthy})
		server.wantHeard(t, "healthy")
		time.Sleep(10 * time.Second)
		server.wantHeard(t, "healthy", "healthy")
		time.Sleep(30 * time.Second)
		server.wantHeard(t)
	})
}

func TestOnlyTheLatestReportFollowsAnOutage(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, server := connect(t)
		server.refuse(status.Error(codes.NotFound, "no such entry"))
		start(t, c)
		c.Report(health.Verdict{Status: health.Healthy})
		time.Sleep(5 * time.Minute)
		c.Report(failing("first"))
		c.Report(failing("second"))
		synctest.Wait()

		pauses := server.pauses()
		late := pauses[10:]
		if pauses[0] > shortestPause || slices.Min(late) < longestPause/2 || slices.Max(late) > longestPause || slices.Min(late) == slices.Max(late) {
			t.Errorf("the pauses do not grow to a jittered limit: %v", pauses)
		}
		server.refuse(nil)
		time.Sleep(longestPause + acceptedAfter + repeatAfter)
		server.wantHeard(t, "open", "second", "second", "second")
	})
}

func TestADisplacedAgentDoesNotHurryBack(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, server := connect(t)
		server.refuse(status.Error(codes.Aborted, "a newer stream"))
		start(t, c)
		time.Sleep(time.Minute)
		if pauses := server.pauses(); slices.Min(pauses) < longestPause/2 {
			t.Errorf("pauses: %v", pauses)
		}
	})
}

func TestTheLastReportIsDeliveredOnANewStreamIfNeedBe(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, server := connect(t)
		server.refuse(status.Error(codes.Unavailable, "starting"))
		stop := start(t, c)
		time.Sleep(time.Minute)
		synctest.Wait()
		server.refuse(nil)
		c.Report(failing("bye"))
		stop()
		server.wantHeard(t, "open", "bye")
	})
}

func TestAServerThatHangsDelaysTheStopByThreeSeconds(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, _ := connect(t)
		c.dial = func(ctx context.Context, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		stop := start(t, c)
		synctest.Wait()
		began := time.Now()
		stop()
		if took := time.Since(began); took != stopWithin {
			t.Errorf("the stop took %v", took)
		}
	})
}

func TestAnyMessageCanBeSent(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		c, server := connect(t)
		c.Report(failing("\xff" + strings.Repeat("é", 1<<20)))
		start(t, c)
		server.wantHeard(t, "open", strings.Repeat("é", maxMessage/2-1))
	})
}

func TestOptionsThatCouldNeverWorkAreRefused(t *testing.T) {
	junk := filepath.Join(t.TempDir(), "junk")
	if err := os.WriteFile(junk, []byte("two words"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, adjust := range map[string]func(*ClientOptions){
		`HOST:PORT, not "host"`:           func(o *ClientOptions) { o.Server = "host" },
		`HOST:PORT, not "https://host:1"`: func(o *ClientOptions) { o.Server = "https://host:1" },
		"needs a namespace":               func(o *ClientOptions) { o.Workload.Namespace = "" },
		"and not both":                    func(o *ClientOptions) { o.Workload.Group = "pay" },
		"needs an address":                func(o *ClientOptions) { o.Workload = Workload{Namespace: "shop", Group: "pay"} },
		"not an IP address":               func(o *ClientOptions) { o.Workload.Address = "vm1" },
		"apply only to":                   func(o *ClientOptions) { o.Workload.Network = "east" },
		"plaintext cannot be combined":    func(o *ClientOptions) { o.Credentials.TokenFile = junk },
		"needs an identity":               func(o *ClientOptions) { o.Credentials = Credentials{} },
		"given together":                  func(o *ClientOptions) { o.Credentials = Credentials{CertFile: junk} },
		"one token and nothing else":      func(o *ClientOptions) { o.Credentials = Credentials{TokenFile: junk} },
		"need a CA address":               func(o *ClientOptions) { o.Credentials = Credentials{TokenFile: junk, StateDir: junk} },
		"needs a state folder":            func(o *ClientOptions) { o.Credentials = Credentials{CAAddress: "ca:1", CAFile: junk} },
		"the mesh's root":                 func(o *ClientOptions) { o.Credentials = Credentials{CAAddress: "ca:1", StateDir: junk} },
		"a token is needed": func(o *ClientOptions) {
			o.Credentials = Credentials{CAAddress: "ca:1", CAFile: junk, StateDir: t.TempDir()}
		},
		"no PEM certificate": func(o *ClientOptions) { o.Credentials = Credentials{TokenFile: junk, CAFile: junk} },
	} {
		options := goodOptions()
		adjust(&options)
		if _, err := NewClient(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}
