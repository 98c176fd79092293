package ads

import (
	"time"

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
	// first is the request that opened the stream, from readFirst until listen.
	first request
}

func (c *call) readFirst() (err error) {
	c.first, err = c.receive()
	return err
}

// listen hands on the reports, from the first request on. It returns why the stream has ended,
// as it does when its handler returns.
func (c *call) listen(report func(health.Verdict)) (err error) {
	allowance := rate.NewLimiter(messageRate, messageBurst)
	received := c.first
	c.first = nil // It is large, and would be kept for every agent.
	for ; err == nil; received, err = c.receive() {
		if !allowance.Allow() {
			return status.Errorf(codes.ResourceExhausted, "the stream sent more than %d messages a second", messageRate)
		}
		if kind := received.GetTypeUrl(); kind == healthType || kind == unknownType {
			report(reportOf(kind, received.GetErrorDetail()))
		}
	}
	return err
}

// within stops waiting for a read of a stream, which only the end of its handler can interrupt.
func within(limit time.Duration, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return status.Errorf(codes.DeadlineExceeded, "no request came within %v", limit)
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
