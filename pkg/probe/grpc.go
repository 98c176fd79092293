package probe

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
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
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

func grpcProtocol() *protocol {
	return &protocol{
		key: "grpc", name: "grpc", tlsName: "grpcs", schemes: []string{"grpc"}, tlsSchemes: []string{"grpcs"}, dials: true,
		replaces: []string{"grpc_health_probe", "grpc-health-probe"}, example: "grpc://:9090",
		blank: &grpcAction{},
	}
}

type grpcAction struct{ service, authority string }

func (g *grpcAction) read(s *Spec, n node) error {
	return s.addressAnd(fields{"service": scalar(nameSetter(&g.service)), "authority": scalar(g.setAuthority)}).read(n)
}

func (g *grpcAction) setAuthority(text string) error {
	if err := nameSetter(&g.authority)(text); err != nil {
		return err
	}
	if !httpguts.ValidHostHeader(g.authority) {
		return fmt.Errorf("%s is not a host with an optional port", quote(text))
	}
	return nil
}

func (g *grpcAction) keeps(*Check) bool { return true }

func (g *grpcAction) setURLName(escaped string) error { return setEscaped(&g.service, escaped) }

func (g *grpcAction) settle(s *Spec) error {
	s.tls.offers, s.tls.impliedName = []string{"h2"}, (&url.URL{Host: g.authority}).Hostname()
	return nil
}

func (g *grpcAction) describe(c *Check) string {
	if g.service == "" {
		return "gRPC health check at " + c.where()
	}
	return "gRPC health check of " + quote(g.service) + " at " + c.where()
}

func (g *grpcAction) unshown(u *unshown) {
	u.add("authority", g.authority)
	if quote(g.service) != strconv.Quote(g.service) {
		u.add("service", g.service)
	}
}

func (g *grpcAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	conn, err := a.connect(ctx, to, a.spec.tls.enabled, nil)
	if err != nil {
		return a.judge("", err)
	}
	l := &grpcLink{loan: lend(conn), request: &healthpb.HealthCheckRequest{Service: g.service}}
	transport := insecure.NewCredentials()
	if a.spec.tls.enabled {
		transport = alreadySecure{transport}
	}
	l.client, err = grpc.NewClient("passthrough:///target",
		grpc.WithContextDialer(l.take),
		grpc.WithTransportCredentials(transport),
		grpc.WithAuthority(cmp.Or(g.authority, net.JoinHostPort(cmp.Or(a.spec.tls.serverName, a.host), strconv.Itoa(int(to.Port()))))),
		grpc.WithUserAgent(userAgent),
		grpc.WithConnectParams(grpc.ConnectParams{MinConnectTimeout: 2 * a.spec.rules.Timeout}),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithReadBufferSize(0),
		grpc.WithWriteBufferSize(1<<10),
		grpc.WithStaticStreamWindowSize(64<<10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxBody)),
		grpc.WithMaxHeaderListSize(wire.MaxHead))
	if err != nil {
		_ = conn.Close()
		return void("the prober could not set up a gRPC client")
	}
	f, _ := l.probe(ctx, a)
	if f.outcome != health.Passed || !a.keep(l) {
		l.close()
		return f
	}
	go l.watchHealth(context.WithoutCancel(ctx))
	go l.watchState(context.WithoutCancel(ctx))
	return f
}

// grpcLink is a gRPC client on one connection.
type grpcLink struct {
	*loan
	client  *grpc.ClientConn
	request *healthpb.HealthCheckRequest
}

func (l *grpcLink) close() {
	_ = l.client.Close()
	_ = l.Close()
}

// probe calls Check even beside a Watch, whose silence proves nothing.
func (l *grpcLink) probe(ctx context.Context, a *attempt) (f finding, again bool) {
	defer a.spent(&a.timings.Reply, a.now())
	ctx, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	l.read.Store(0)
	reply, err := healthpb.NewHealthClient(l.client).Check(ctx, l.request)
	if err == nil {
		f = judgeServing(reply.GetStatus())
	} else {
		f = l.judgeError(a, status.Code(err))
	}
	if a.inspected {
		if f.reply = reply.GetStatus().String(); err != nil {
			f.reply = status.Code(err).String() + ": " + status.Convert(err).Message()
		}
	}
	return f, true
}

func (l *grpcLink) judgeError(a *attempt, code codes.Code) finding {
	switch {
	case code == codes.DeadlineExceeded || !time.Now().Before(a.deadline):
		return a.timedOut("no complete reply")
	case isTLSAlert(l.readErr.Load()):
		return a.judge("", l.readErr.Load())
	case code == codes.NotFound:
		return judgeServing(healthpb.HealthCheckResponse_SERVICE_UNKNOWN)
	case code == codes.Unimplemented:
		return failedBy(health.ClientError, health.BadResponse, "the server has no gRPC health service")
	case code == codes.Unavailable:
		return failed(health.BadResponse, "the server is unavailable, or does not speak gRPC this way (check TLS)")
	case code > codes.Unauthenticated:
		return failed(health.BadStatus, "an undefined gRPC status")
	case code == codes.Unauthenticated, code == codes.PermissionDenied, code == codes.ResourceExhausted, code == codes.InvalidArgument:
		return failedBy(health.ClientError, health.BadStatus, "gRPC status "+code.String()) // These are gRPC's 4xx.
	default:
		return failedBy(health.SaysDown, health.BadStatus, "gRPC status "+code.String())
	}
}

// watchHealth ends the link when the server says that it has stopped serving. Many servers
// have no Watch, or one that knows nothing of what their Check answers. Then the link stays.
func (l *grpcLink) watchHealth(ctx context.Context) {
	stream, err := healthpb.NewHealthClient(l.client).Watch(ctx, l.request)
	for wasServing := false; err == nil; {
		var reply *healthpb.HealthCheckResponse
		switch reply, err = stream.Recv(); {
		case err != nil:
		case reply.GetStatus() == healthpb.HealthCheckResponse_SERVING:
			wasServing = true
		case wasServing || reply.GetStatus() == healthpb.HealthCheckResponse_NOT_SERVING:
			l.end()
		}
	}
}

// watchState ends the link when the server sends GOAWAY. A server that stops gracefully
// waits for its streams to end, and must not wait for our Watch.
func (l *grpcLink) watchState(ctx context.Context) {
	l.client.WaitForStateChange(ctx, connectivity.Ready)
	l.end()
}

func judgeServing(s healthpb.HealthCheckResponse_ServingStatus) finding {
	switch s {
	case healthpb.HealthCheckResponse_SERVING:
		return passed("")
	case healthpb.HealthCheckResponse_NOT_SERVING:
		return failedBy(health.SaysDown, health.NotServing, "the answer is NOT_SERVING")
	case healthpb.HealthCheckResponse_SERVICE_UNKNOWN:
		return failedBy(health.ClientError, health.BadStatus, "the server does not know the service")
	default:
		return failedBy(health.SaysDown, health.NotServing, "the answer is UNKNOWN")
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
