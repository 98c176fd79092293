package ads

import (
	"errors"
	"io"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"golang.org/x/time/rate"
	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	healthType = "type.googleapis.com/istio.v1.HealthInformation"
	// unknownType is our own: its error detail says why the agent cannot tell.
	unknownType = "pilot-status/HealthUnknown"
)

// request is what state-of-the-world and delta requests have in common.
type request interface {
	GetNode() *corev3.Node
	GetTypeUrl() string
	GetErrorDetail() *rpcstatus.Status
}

// call is a stream of either kind.
type call struct {
	grpc.ServerStream
	receive func() (request, error)
}

// inbox is what a stream has sent. Both channels are closed at its end.
type inbox struct {
	first   chan request
	reports chan health.Verdict
	// err is why the stream ended, or nil if the caller closed it. It may be read once
	// either channel is closed.
	err error
}

// listenTo reads a stream until it ends, as it does when its handler returns.
func listenTo(stream call) *inbox {
	in := &inbox{first: make(chan request, 1), reports: make(chan health.Verdict, 1)}
	go func() {
		in.err = in.read(stream)
		close(in.first)
		close(in.reports)
	}()
	return in
}

func (in *inbox) read(stream call) error {
	allowance := rate.NewLimiter(messageRate, messageBurst)
	for opened := false; ; opened = true {
		received, err := stream.receive()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !allowance.Allow():
			return status.Errorf(codes.ResourceExhausted, "the stream sent more than %d messages a second", messageRate)
		case !opened:
			in.first <- received
		}
		if kind := received.GetTypeUrl(); kind == healthType || kind == unknownType {
			select {
			case <-in.reports: // The newer report replaces one that has not been taken.
			default:
			}
			in.reports <- reportOf(kind, received.GetErrorDetail())
		}
	}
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
