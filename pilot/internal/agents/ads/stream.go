package ads

import (
	"cmp"
	"errors"
	"strings"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/pilot-status/pilot-status/pilot/internal/agents/ads/grpcserver"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const debugPrefix = "istio.io/debug"

func (s *Server) handle(stream *grpcserver.Stream, at port) error {
	if newRequest(stream.Method) == nil {
		return status.Errorf(codes.Unimplemented, "unknown method %.200q", stream.Method)
	}
	err := s.admit(stream, at)
	code := status.Code(err)
	s.ended.WithLabelValues(code.String()).Inc()
	// Streams end with Canceled or Unavailable in the ordinary course of restarts.
	if code != codes.OK && code != codes.Canceled && code != codes.Unavailable && s.complaints.Allow() {
		s.options.Log.Warn("ended a stream", "peer", stream.Peer().String(), "code", code.String(),
			"cause", api.Clean(status.Convert(err).Message()))
	}
	return err
}

func (s *Server) admit(stream *grpcserver.Stream, at port) error {
	defer s.streams.Dec()
	if s.streams.Inc() > int64(s.options.Limits.Streams+spareStreams) {
		return s.quotas.full()
	}
	caller, refusal := api.Caller{Anonymous: true}, error(nil)
	if at.secure {
		caller, refusal = s.authenticate(stream)
		if outdated, ok := errors.AsType[outdatedError](refusal); ok {
			caller = outdated.caller
		} else if refusal != nil {
			return refusal
		}
	}
	caller.AsksEveryReplica = at.byLabel
	if refusal == nil {
		if refusal = s.quotas.take(caller); refusal == nil {
			defer s.quotas.release(caller)
		}
	}

	in, wait := listenTo(stream), patience
	if refusal != nil {
		wait = refusedPatience
	}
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
		return cmp.Or(refusal, status.Errorf(codes.DeadlineExceeded, "no request came within %v", patience))
	}
}

// debug answers one request. It then leaves the closing to the caller, because istioctl
// may take an end that follows its answer closely for a failure.
func (s *Server) debug(stream *grpcserver.Stream, caller api.Caller, first request, in *inbox) error {
	asked, ok := first.(*discoveryv3.DiscoveryRequest)
	if !ok {
		return status.Error(codes.Unimplemented, "debug types are served on state-of-the-world streams only")
	}
	response, err := s.options.Debug(stream.Context(), caller, asked)
	if err != nil {
		return err
	}
	encoded, err := proto.Marshal(response)
	if err != nil {
		return status.Errorf(codes.Internal, "the answer cannot be encoded: %v", err)
	}
	if err := stream.Send(encoded); err != nil {
		return err
	}
	select {
	case <-in.reports:
	case <-time.After(patience):
	}
	return nil
}
