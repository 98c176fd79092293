package ads

import (
	"cmp"
	"errors"
	"strings"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	debugPrefix = "istio.io/debug"
	// maxStatusLength keeps a status within the 4 KiB of headers that nginx takes by default.
	maxStatusLength = 1000
)

func (s *Server) handle(stream call, at port) error {
	err := s.admit(stream, at)
	code := status.Code(err)
	s.ended.WithLabelValues(code.String()).Inc()
	// Streams end with Canceled or Unavailable in the ordinary course of restarts.
	if code != codes.OK && code != codes.Canceled && code != codes.Unavailable && s.complaints.Allow() {
		caller, _ := peer.FromContext(stream.Context())
		s.options.Log.Warn("ended a stream", "peer", caller.Addr.String(), "code", code.String(),
			"cause", api.Clean(status.Convert(err).Message()))
	}
	return status.Errorf(code, "%.*s", maxStatusLength, status.Convert(err).Message())
}

func (s *Server) admit(stream call, at port) error {
	if !withinBudget(stream.Context()) {
		return status.Errorf(codes.ResourceExhausted, "the connection opened more than %d streams a second", streamRate)
	}
	defer s.streams.Dec()
	if s.streams.Inc() > int64(s.options.Limits.Streams+spareStreams) {
		return s.quotas.full()
	}
	caller := api.Caller{Anonymous: true}
	var refusal error
	if at.secure {
		caller, refusal = s.authenticate(stream.Context())
		if outdated, ok := errors.AsType[outdatedError](refusal); ok {
			caller = outdated.caller
		} else if refusal != nil {
			return refusal
		}
	}
	caller.AsksEveryReplica = at.byLabel
	if refusal == nil {
		refusal = s.quotas.take(caller)
	}
	wait := refusalTimeout
	if refusal == nil {
		defer s.quotas.release(caller)
		wait = openingTimeout
	}

	in := listenTo(stream)
	select {
	case first, ok := <-in.first:
		isAgent := ok && !strings.HasPrefix(first.GetTypeUrl(), debugPrefix)
		switch {
		case isAgent && at.byLabel:
			return status.Error(codes.Unimplemented, "this port is for istioctl alone")
		case isAgent && caller.Anonymous && !s.options.InsecureAgents:
			return status.Error(codes.Unauthenticated,
				"the plaintext port takes no agents: use the TLS port, or start the server with --insecure-agents")
		case isAgent && refusal != nil:
			s.options.Refused(caller, first.GetNode(), status.Convert(refusal).Message())
			return refusal
		case refusal != nil:
			return refusal
		case !ok:
			return in.err
		case !isAgent:
			return s.debug(stream, caller, first, in)
		}
		if err := s.options.Agent(caller, first.GetNode(), in.reports); err != nil {
			return err
		}
		return in.err
	case <-time.After(wait):
		return cmp.Or(refusal, status.Errorf(codes.DeadlineExceeded, "no request came within %v", openingTimeout))
	}
}

// debug answers one request. It then leaves the closing to the caller, because istioctl
// may take an end that follows its answer closely for a failure.
func (s *Server) debug(stream call, caller api.Caller, first request, in *inbox) error {
	asked, ok := first.(*discoveryv3.DiscoveryRequest)
	if !ok {
		return status.Error(codes.Unimplemented, "debug types are served on state-of-the-world streams only")
	}
	response, err := s.options.Debug(stream.Context(), caller, asked)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(response); err != nil {
		return err
	}
	select {
	case <-in.reports:
	case <-time.After(openingTimeout):
	}
	return nil
}
