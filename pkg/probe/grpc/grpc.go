// Package grpc probes with gRPC's health service.
package grpc

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// Protocol returns the row of gRPC probes.
func Protocol() *spec.Protocol {
	return &spec.Protocol{
		Key: "grpc", Name: "grpc", TLSName: "grpcs", Schemes: []string{"grpc"}, TLSSchemes: []string{"grpcs"}, Dials: true,
		MeshOffers: []string{"istio-h2", "istio", "h2"},
		Replaces:   []string{"grpc_health_probe", "grpc-health-probe"}, Example: "grpc://:9090",
		NewAction: func() spec.Action { return &action{} },
	}
}

type action struct{ service, authority string }

func (g *action) Read(s *spec.Spec, n spec.Node) error {
	return s.AddressAnd(spec.Fields{"service": spec.Scalar(spec.NameSetter(&g.service)), "authority": spec.Scalar(g.setAuthority)}).Read(n)
}

func (g *action) setAuthority(text string) error {
	if err := spec.NameSetter(&g.authority)(text); err != nil {
		return err
	}
	if !httpguts.ValidHostHeader(g.authority) {
		return fmt.Errorf("%s is not a host with an optional port", spec.Quote(text))
	}
	return nil
}

func (g *action) Keeps(*spec.Check) bool { return true }

func (g *action) SetURLName(escaped string) error { return spec.SetEscaped(&g.service, escaped) }

func (g *action) Settle(s *spec.Spec) error {
	s.TLS.Offers = []string{"h2"}
	s.TLS.ImpliedName = (&url.URL{Host: g.authority}).Hostname()
	return nil
}

func (g *action) Describe(c *spec.Check) string {
	if g.service == "" {
		return "gRPC health check at " + c.Where()
	}
	return "gRPC health check of " + spec.Quote(g.service) + " at " + c.Where()
}

func (g *action) Unshown(u *spec.Unshown) {
	u.Add("authority", g.authority)
	if spec.Quote(g.service) != strconv.Quote(g.service) {
		u.Add("service", g.service)
	}
}

func (g *action) Probe(ctx context.Context, a *dial.Attempt, to netip.AddrPort) dial.Finding {
	conn, err := a.Connect(ctx, to, a.Spec.TLS.Enabled, nil)
	if err != nil {
		return a.Judge(err)
	}
	l := &link{LibraryConn: dial.NewLibraryConn(conn), request: &healthpb.HealthCheckRequest{Service: g.service}}
	transport := insecure.NewCredentials()
	if a.Spec.TLS.Enabled {
		transport = alreadySecure{transport}
	}
	l.client, err = grpc.NewClient("passthrough:///target",
		grpc.WithContextDialer(l.Take),
		grpc.WithTransportCredentials(transport),
		grpc.WithAuthority(cmp.Or(g.authority, net.JoinHostPort(cmp.Or(a.Spec.TLS.ServerName, a.Hostname), strconv.Itoa(int(to.Port()))))),
		grpc.WithUserAgent(dial.UserAgent),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: 2 * a.Spec.Timing.Timeout}),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithReadBufferSize(0),
		grpc.WithWriteBufferSize(1<<10),
		grpc.WithStaticStreamWindowSize(64<<10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxBody)),
		grpc.WithMaxHeaderListSize(wire.MaxHead))
	if err != nil {
		_ = conn.Close()
		return dial.Void("the prober could not set up a gRPC client")
	}
	f, _ := l.Probe(ctx, a)
	if f.Outcome != health.Passed || !a.KeepLink(l) {
		l.Release()
		return f
	}
	go l.watchHealth(context.WithoutCancel(ctx))
	go l.watchState(context.WithoutCancel(ctx))
	return f
}

// link is a gRPC client on one connection.
type link struct {
	*dial.LibraryConn
	client  *grpc.ClientConn
	request *healthpb.HealthCheckRequest
}

func (l *link) Release() {
	_ = l.client.Close()
	_ = l.Close()
}

// Probe calls Check even beside a Watch, whose silence proves nothing.
func (l *link) Probe(ctx context.Context, a *dial.Attempt) (f dial.Finding, again bool) {
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	ctx, cancel := context.WithDeadline(ctx, a.Deadline)
	defer cancel()
	l.BytesRead.Store(0)
	reply, err := healthpb.NewHealthClient(l.client).Check(ctx, l.request)
	if err == nil {
		f = judgeServing(reply.GetStatus())
	} else {
		f = l.judgeError(a, status.Convert(err))
	}
	if a.Inspected {
		f.Reply = reply.GetStatus().String()
		if err != nil {
			f.Reply = status.Code(err).String() + ": " + status.Convert(err).Message()
		}
	}
	return f, true
}

func (l *link) judgeError(a *dial.Attempt, answer *status.Status) dial.Finding {
	code := answer.Code()
	switch {
	case code == codes.PermissionDenied && a.ThroughSidecar() && isDenial(answer.Message()):
		return dial.Denied()
	case code == codes.DeadlineExceeded || !time.Now().Before(a.Deadline):
		return a.TimedOut("no complete reply")
	case dial.IsTLSAlert(l.ReadErr.Load()):
		return a.Judge(l.ReadErr.Load())
	case code == codes.NotFound:
		return judgeServing(healthpb.HealthCheckResponse_SERVICE_UNKNOWN)
	case code == codes.Unimplemented:
		return dial.FailedBy(health.ClientError, health.BadResponse, "the server has no gRPC health service")
	case code == codes.Unavailable:
		return dial.Failed(health.BadResponse, "the server is unavailable, or does not speak gRPC this way (check TLS)")
	case code > codes.Unauthenticated:
		return dial.Failed(health.BadStatus, "an undefined gRPC status")
	case code == codes.Unauthenticated, code == codes.PermissionDenied, code == codes.ResourceExhausted, code == codes.InvalidArgument:
		return dial.FailedBy(health.ClientError, health.BadStatus, "gRPC status "+code.String()) // These are gRPC's 4xx.
	default:
		return dial.FailedBy(health.SaysDown, health.BadStatus, "gRPC status "+code.String())
	}
}

// isDenial knows the words of a sidecar, and those of a Go server that enforces the mesh's policies itself.
func isDenial(message string) bool {
	return message == dial.DenialText || strings.Contains(message, "incoming RPC did not match an allow policy") ||
		strings.Contains(message, "incoming RPC matched a deny policy")
}

// watchHealth ends the link when the server says that it has stopped serving. Many servers
// have no Watch, or one that knows nothing of what their Check answers. Then the link stays.
func (l *link) watchHealth(ctx context.Context) {
	stream, err := healthpb.NewHealthClient(l.client).Watch(ctx, l.request)
	for wasServing := false; err == nil; {
		var reply *healthpb.HealthCheckResponse
		reply, err = stream.Recv()
		switch {
		case err != nil:
		case reply.GetStatus() == healthpb.HealthCheckResponse_SERVING:
			wasServing = true
		case wasServing || reply.GetStatus() == healthpb.HealthCheckResponse_NOT_SERVING:
			l.End()
		}
	}
}

// watchState ends the link when the server sends GOAWAY. A server that stops gracefully
// waits for its streams to end, and must not wait for our Watch.
func (l *link) watchState(ctx context.Context) {
	l.client.WaitForStateChange(ctx, connectivity.Ready)
	l.End()
}

func judgeServing(s healthpb.HealthCheckResponse_ServingStatus) dial.Finding {
	switch s {
	case healthpb.HealthCheckResponse_SERVING:
		return dial.Passed("")
	case healthpb.HealthCheckResponse_NOT_SERVING:
		return dial.FailedBy(health.SaysDown, health.NotServing, "the answer is NOT_SERVING")
	case healthpb.HealthCheckResponse_SERVICE_UNKNOWN:
		return dial.FailedBy(health.ClientError, health.BadStatus, "the server does not know the service")
	default:
		return dial.FailedBy(health.SaysDown, health.NotServing, "the answer is UNKNOWN")
	}
}

// alreadySecure does no handshake, but makes gRPC send :scheme https.
type alreadySecure struct {
	credentials.TransportCredentials
}

func (alreadySecure) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}

func (s alreadySecure) Clone() credentials.TransportCredentials { return s }
