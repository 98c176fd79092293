package agent

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"golang.org/x/time/rate"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// openingType is what istiod takes as a first request and answers with nothing.
	openingType = "type.googleapis.com/istio.mesh.v1alpha1.ProxyConfig"
	healthType  = "type.googleapis.com/istio.v1.HealthInformation"
	// unknownType says that the agent cannot tell, and why. istiod passes over it.
	unknownType = "pilot-status/HealthUnknown"

	// The protocol acknowledges nothing, so a stream that lasts for acceptedAfter counts
	// as accepted. The latest report is sent again then, and once more after repeatAfter:
	// istiod drops reports until its cache shows its own claim on the entry.
	acceptedAfter = time.Second
	repeatAfter   = 4 * time.Second

	// rereadEvery is how soon a replaced token or certificate file is noticed.
	rereadEvery = 30 * time.Second

	connectTimeout = 10 * time.Second
	// pingAfter is just above the 15 s that istiod demands between pings.
	pingAfter   = 16 * time.Second
	pingTimeout = 8 * time.Second
	// Half of what pilot-status allows a stream.
	reportRate  = 50
	reportBurst = 100
	maxMessage  = 4 << 10
	bufferBytes = 4 << 10
)

// errNewCredentials ends a stream that works. The server knows only the credentials that
// a stream opened with, and would warn of their expiry.
var errNewCredentials = errors.New("the credentials have changed")

type adsStream = discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesClient

// stream reports with the present credentials until that fails. If new ones come and are
// refused, it goes back to those that worked.
func (c *Client) stream(ctx context.Context, leaving <-chan struct{}) (accepted bool, err error) {
	var proven *presented
	for {
		shown, err := c.identity.read()
		if err != nil {
			return accepted, err
		}
		took, err := c.converse(ctx, shown, leaving)
		if code := status.Code(err); proven != nil && (code == codes.Unauthenticated || code == codes.PermissionDenied) {
			c.log.Warn("the new credentials are refused; going on with the old ones", "cause", status.Convert(err).Message())
			shown = *proven
			took, err = c.converse(ctx, shown, leaving)
		}
		accepted = accepted || took
		if !errors.Is(err, errNewCredentials) {
			return accepted, err
		}
		if took {
			shown.renewed, proven = nil, &shown
		}
	}
}

// converse runs one stream, on a connection of its own. The error is nil only if
// leaving was closed and the server has then read the latest report.
func (c *Client) converse(ctx context.Context, shown presented, leaving <-chan struct{}) (accepted bool, err error) {
	// With passthrough the dialer resolves the name, and so does it for every stream.
	conn, err := grpc.NewClient("passthrough:///"+c.server,
		grpc.WithTransportCredentials(shown.transport),
		grpc.WithContextDialer(c.dial),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithReadBufferSize(bufferBytes),
		grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithDisableRetry(),
		grpc.WithUserAgent("pilot-status-agent"),
	)
	if err != nil {
		return false, err
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer func() { _ = conn.Close() }() // It fails only if it is closed already.

	if shown.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+shown.token)
	}
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(ctx)
	if err != nil {
		return false, err
	}
	ended := make(chan error, 1)
	reading.Go(func() {
		for {
			if _, err := stream.Recv(); err != nil {
				ended <- err
				return
			}
		}
	})
	return c.speak(ctx, stream, shown, ended, leaving)
}

func (c *Client) speak(ctx context.Context, stream adsStream, shown presented, ended <-chan error, leaving <-chan struct{}) (accepted bool, err error) {
	// A send that fails aborts the stream, and the reader then learns why.
	_ = stream.Send(&discoveryv3.DiscoveryRequest{Node: c.node, TypeUrl: openingType})
	c.unsent.Raise()
	pace := rate.NewLimiter(reportRate, reportBurst)
	sendLatest := func() {
		wake.Sleep(ctx, pace.Reserve().Delay())
		if verdict := c.latest.Load(); verdict != nil {
			_ = stream.Send(requestOf(*verdict))
		}
	}
	repeat, reread := time.NewTimer(acceptedAfter), time.NewTicker(rereadEvery)
	defer repeat.Stop()
	defer reread.Stop()
	for {
		select {
		case <-c.unsent:
			sendLatest()
		case <-repeat.C:
			if !accepted {
				accepted = true
				c.log.Info("connected", "server", c.server)
				repeat.Reset(repeatAfter)
			}
			c.unsent.Raise()
		case err := <-ended:
			if errors.Is(err, io.EOF) {
				err = errors.New("the server closed the stream")
			}
			return accepted, err
		case <-shown.renewed:
			return accepted, errNewCredentials
		case <-reread.C:
			// Files that cannot be read now are no reason to give up a stream that works.
			if now, err := c.identity.read(); err == nil && now.replaces(shown) {
				return accepted, errNewCredentials
			}
		case <-leaving:
			if len(c.unsent) > 0 {
				sendLatest()
			}
			_ = stream.CloseSend()
			// The server ends the stream once it has read to our end of it.
			if err := <-ended; !errors.Is(err, io.EOF) {
				return accepted, err
			}
			return accepted, nil
		}
	}
}

func requestOf(verdict health.Verdict) *discoveryv3.DiscoveryRequest {
	request := &discoveryv3.DiscoveryRequest{TypeUrl: healthType}
	if verdict.Status == health.Undecided {
		request.TypeUrl = unknownType
	}
	if verdict.Status != health.Healthy {
		// A message that is too long or not UTF-8 would end every stream that repeats it.
		message := strings.ToValidUTF8(verdict.Message[:min(len(verdict.Message), maxMessage)], "")
		request.ErrorDetail = &rpcstatus.Status{Code: int32(codes.Internal), Message: message}
	}
	return request
}
