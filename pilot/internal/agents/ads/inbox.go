package ads

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"golang.org/x/time/rate"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pilot-status/pilot-status/pilot/internal/agents/ads/grpcserver"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	healthType = "type.googleapis.com/istio.v1.HealthInformation"
	// unknownType is our own: its error detail says why the agent cannot tell.
	unknownType = "pilot-status/HealthUnknown"
)

// request is what state-of-the-world and delta requests have in common.
type request interface {
	proto.Message
	GetNode() *corev3.Node
	GetTypeUrl() string
	GetErrorDetail() *rpcstatus.Status
}

// newRequest returns an empty request of a method, or nil if the method is not served.
func newRequest(method string) request {
	const service = "/envoy.service.discovery.v3.AggregatedDiscoveryService/"
	switch method {
	case service + "StreamAggregatedResources":
		return &discoveryv3.DiscoveryRequest{}
	case service + "DeltaAggregatedResources":
		return &discoveryv3.DeltaDiscoveryRequest{}
	default:
		return nil
	}
}

// inbox is what a stream has sent. Both channels are closed at its end.
type inbox struct {
	first   chan request
	reports chan health.Verdict
	// err is why the stream ended, or nil if the caller closed it. It may be read once
	// either channel is closed.
	err error

	method    string
	allowance *rate.Limiter
	opened    bool
}

func listenTo(stream *grpcserver.Stream) *inbox {
	in := &inbox{
		first: make(chan request, 1), reports: make(chan health.Verdict, 1),
		method: stream.Method, allowance: rate.NewLimiter(messageRate, messageBurst),
	}
	stream.Listen(in)
	return in
}

func (in *inbox) Message(data []byte) error {
	if !in.allowance.Allow() {
		return status.Errorf(codes.ResourceExhausted, "the stream sent more than %d messages a second", messageRate)
	}
	received := newRequest(in.method)
	if err := proto.Unmarshal(data, received); err != nil {
		return status.Errorf(codes.Internal, "a request cannot be read: %v", err)
	}
	if !in.opened {
		in.opened = true
		in.first <- received
	}
	if kind := received.GetTypeUrl(); kind == healthType || kind == unknownType {
		select {
		case <-in.reports:
		default:
		}
		in.reports <- reportOf(kind, received.GetErrorDetail())
	}
	return nil
}

func (in *inbox) End(err error) {
	in.err = err
	close(in.first)
	close(in.reports)
}

// reportOf reads a report as istiod does: any error detail, even an empty one, is a failure.
func reportOf(kind string, detail *rpcstatus.Status) health.Verdict {
	switch {
	case kind == unknownType:
		return health.Verdict{Message: detail.GetMessage()}
	case detail == nil:
		return health.Verdict{Status: health.Healthy}
	default:
		return health.Verdict{Status: health.Unhealthy, Message: detail.GetMessage()}
	}
}
