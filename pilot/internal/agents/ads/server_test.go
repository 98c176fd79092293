package ads

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/http2"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

type sotw = discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient

// fixture is the plaintext port, in memory. A bubble fails if a goroutine outlives it.
type fixture struct {
	t       *testing.T
	client  discoveryv3.AggregatedDiscoveryServiceClient
	reports chan health.Verdict

	listener *bufconn.Listener
}

func testOptions() Options {
	return Options{
		Settings:   agents.Settings{Insecure: true, MaxStreams: 10, Keepalive: 15 * time.Second},
		Refused:    func(api.Caller, *corev3.Node, string) {},
		Log:        slog.New(slog.DiscardHandler),
		Registerer: prometheus.NewRegistry(),
	}
}

func inBubble(t *testing.T, adjust func(*Options), test func(*testing.T, *fixture)) {
	faketime.Test(t, func(t *testing.T) {
		f := &fixture{t: t, reports: make(chan health.Verdict, 1000)}
		options := testOptions()
		options.Agent = func(_ api.Caller, _ *corev3.Node, listen func(func(health.Verdict)) error) error {
			return listen(func(report health.Verdict) { f.reports <- report })
		}
		if adjust != nil {
			adjust(&options)
		}
		s, err := New(options)
		must(t, err)
		listener, served := bufconn.Listen(1<<20), make(chan error)
		go func() { served <- s.serve(t.Context(), listener, port{}) }()
		conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		must(t, err)
		t.Cleanup(func() { must(t, errors.Join(<-served, conn.Close())) })
		f.listener = listener
		f.client = discoveryv3.NewAggregatedDiscoveryServiceClient(conn)
		test(t, f)
	})
}

func (f *fixture) open(requests ...*discoveryv3.DiscoveryRequest) sotw {
	stream, err := f.client.StreamAggregatedResources(f.t.Context())
	must(f.t, err)
	for _, request := range requests {
		_ = stream.Send(request) // Recv tells why a send failed.
	}
	synctest.Wait()
	return stream
}

func (f *fixture) wantLast(want health.Verdict) {
	f.t.Helper()
	synctest.Wait()
	var last health.Verdict
	for len(f.reports) > 0 {
		last = <-f.reports
	}
	if last != want {
		f.t.Fatalf("the last report is %+v, want %+v", last, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), text) {
		t.Fatalf("got %v, want %v with %q", err, code, text)
	}
}

func wantEnd(t *testing.T, stream sotw, code codes.Code, text string) {
	t.Helper()
	_, err := stream.Recv()
	wantStatus(t, err, code, text)
}

func opening() *discoveryv3.DiscoveryRequest {
	return &discoveryv3.DiscoveryRequest{Node: &corev3.Node{Id: "any"}, TypeUrl: "type.googleapis.com/istio.mesh.v1alpha1.ProxyConfig"}
}

func report(detail *rpcstatus.Status) *discoveryv3.DiscoveryRequest {
	return &discoveryv3.DiscoveryRequest{TypeUrl: healthType, ErrorDetail: detail}
}

func TestAnyErrorDetailMeansUnhealthyOnEitherKindOfStream(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, f *fixture) {
		whole := f.open(opening())
		delta, err := f.client.DeltaAggregatedResources(t.Context())
		must(t, err)
		must(t, delta.Send(&discoveryv3.DeltaDiscoveryRequest{Node: opening().Node, TypeUrl: opening().TypeUrl}))
		f.wantLast(health.Verdict{})

		for detail, want := range map[*rpcstatus.Status]health.Verdict{
			nil:                         {Status: health.Healthy},
			{}:                          {Status: health.Unhealthy},
			{Code: 13, Message: "down"}: {Status: health.Unhealthy, Message: "down"},
		} {
			must(t, whole.Send(report(detail)))
			f.wantLast(want)
			must(t, delta.Send(&discoveryv3.DeltaDiscoveryRequest{TypeUrl: healthType, ErrorDetail: detail}))
			f.wantLast(want)
		}
	})
}

func TestARejectionOfConfigurationIsNoReport(t *testing.T) {
	inBubble(t, nil, func(_ *testing.T, f *fixture) {
		f.open(opening(), &discoveryv3.DiscoveryRequest{TypeUrl: opening().TypeUrl, ErrorDetail: &rpcstatus.Status{Code: 13}})
		f.wantLast(health.Verdict{})
	})
}

func TestTheReportBeforeAGoodbyeIsTakenBeforeTheStreamEnds(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, f *fixture) {
		stream := f.open()
		must(t, errors.Join(stream.Send(opening()), stream.Send(report(nil)), stream.Send(report(&rpcstatus.Status{Message: "bye"})), stream.CloseSend()))
		if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
			t.Fatalf("the stream ended with %v", err)
		}
		f.wantLast(health.Verdict{Status: health.Unhealthy, Message: "bye"})
	})
}

func TestBadInputEndsOnlyItsOwnStream(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, f *fixture) {
		bystander := f.open(opening())

		huge := f.open(opening(), report(&rpcstatus.Status{Message: strings.Repeat("x", maxMessageBytes)}))
		wantEnd(t, huge, codes.ResourceExhausted, "larger than max")

		flood := f.open(opening())
		for range messageBurst {
			_ = flood.Send(report(nil))
		}
		wantEnd(t, flood, codes.ResourceExhausted, "100 messages a second")

		wantEnd(t, f.open(), codes.DeadlineExceeded, "no request came within 30s")

		must(t, bystander.Send(report(&rpcstatus.Status{Message: "still here"})))
		f.wantLast(health.Verdict{Status: health.Unhealthy, Message: "still here"})
	})
}

func TestAConnectionThatDoesNothingIsDropped(t *testing.T) {
	const emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	for name, greeting := range map[string]string{"before its handshake": "", "after it": http2.ClientPreface + emptySettings} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, nil, func(t *testing.T, f *fixture) {
				conn, err := f.listener.Dial()
				must(t, err)
				defer conn.Close()
				_, err = io.WriteString(conn, greeting)
				must(t, err)
				opened := time.Now()
				_, _ = io.Copy(io.Discard, conn) // However it ends, it has been dropped.
				const goodbye = 6 * time.Second  // gRPC gives a peer this long to take its GOAWAY.
				if lasted := time.Since(opened); lasted > openingTimeout+goodbye {
					t.Errorf("the connection lasted %v", lasted)
				}
			})
		})
	}
}

func TestAQuietAgentStays(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, f *fixture) {
		stream := f.open(opening())
		time.Sleep(time.Hour)
		must(t, stream.Send(report(nil)))
		f.wantLast(health.Verdict{Status: health.Healthy})
	})
}

func TestASilentHandshakeDoesNotPutOffTheStop(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		s, err := New(testOptions())
		must(t, err)
		listener := bufconn.Listen(1 << 10)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go func() { _, _ = listener.Dial() }()
		started := time.Now()
		must(t, s.serve(ctx, listener, port{}))
		if took := time.Since(started); took > time.Second {
			t.Errorf("serving ended after %v", took)
		}
	})
}

func TestAConnectionThatOpensStreamsTooQuicklyIsRefusedAtOnce(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, f *fixture) {
		for range streamsPerConnection {
			must(t, f.open().CloseSend())
		}
		wantEnd(t, f.open(opening(), report(nil)), codes.ResourceExhausted, "500 streams a second")
		time.Sleep(time.Second)
		f.open(opening(), report(nil))
		f.wantLast(health.Verdict{Status: health.Healthy})
	})
}

func TestAStreamPastTheLimitIsRefusedUntilAnotherEnds(t *testing.T) {
	inBubble(t, func(o *Options) { o.MaxStreams = 1 }, func(t *testing.T, f *fixture) {
		first := f.open(opening())
		wantEnd(t, f.open(opening()), codes.ResourceExhausted, "limit of 1 streams")
		must(t, first.CloseSend())
		synctest.Wait()
		f.open(opening(), report(nil))
		f.wantLast(health.Verdict{Status: health.Healthy})
	})
}

func TestThePlaintextPortAnswersIstioctlButRefusesAgents(t *testing.T) {
	inBubble(t, func(o *Options) {
		o.Insecure = false
		o.Debug = func(_ context.Context, caller api.Caller, r *discoveryv3.DiscoveryRequest) (*discoveryv3.DiscoveryResponse, error) {
			if !caller.Anonymous {
				return nil, errors.New("a plaintext caller has an identity")
			}
			return &discoveryv3.DiscoveryResponse{TypeUrl: r.GetTypeUrl()}, nil
		}
	}, func(t *testing.T, f *fixture) {
		wantEnd(t, f.open(opening(), report(nil)), codes.Unauthenticated, "--insecure-agents")

		response, err := f.open(&discoveryv3.DiscoveryRequest{TypeUrl: "istio.io/debug/syncz", ResponseNonce: "1"}, report(nil)).Recv()
		if err != nil || response.GetTypeUrl() != "istio.io/debug/syncz" {
			t.Fatalf("got %v, %v", response, err)
		}
		f.wantLast(health.Verdict{})
	})
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, adjust := range map[string]func(*Options){
		"given together":  func(o *Options) { o.CertFile = "cert.pem" },
		"a client CA":     func(o *Options) { o.ClientCAFile = "roots.pem" },
		"missing.pem":     func(o *Options) { o.CertFile, o.KeyFile = "missing.pem", "key.pem" },
		"not from both":   func(o *Options) { o.CertFile, o.KeyFile, o.CAAddress = "cert.pem", "key.pem", "ca:1" },
		"its token file":  func(o *Options) { o.CAAddress = "ca:1" },
		"the mesh's root": func(o *Options) { o.CAAddress, o.CATokenFile = "ca:1", "token" },
		"stream limit":    func(o *Options) { o.MaxStreams = -1 },
		"agent keepalive": func(o *Options) { o.Keepalive = time.Millisecond },
	} {
		options := testOptions()
		adjust(&options)
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestNoAccountOrNamespaceCanTakeEveryStream(t *testing.T) {
	q := newQuotas(agents.Settings{MaxStreams: 8})
	account := func(namespace, name string) api.Caller {
		return api.Caller{Namespace: namespace, ServiceAccount: name}
	}
	fill := func(caller api.Caller, streams int, limit string) {
		t.Helper()
		for range streams {
			must(t, q.take(caller))
		}
		wantStatus(t, q.take(caller), codes.ResourceExhausted, limit)
	}
	fill(account("shop", "pay"), 4, `"pay" of namespace shop is at its limit of 4`)
	fill(account("shop", "cart"), 2, "namespace shop is at its limit of 6")
	fill(account("bank", "pay"), 2, "this replica is at its limit of 8")
	q.release(account("shop", "pay"))
	fill(account("shop", "pay"), 1, `"pay" of namespace shop`)
}
