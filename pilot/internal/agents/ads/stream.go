package ads

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	debugPrefix = "istio.io/debug"
	// maxStatusLength keeps a status within the 4 KiB of headers that nginx takes by default.
	maxStatusLength = 1000
)

var errTooManyStreams = status.Errorf(codes.ResourceExhausted, "the connection opened more than %d streams a second", streamRate)

func (s *Server) handle(stream *call, at port) error {
	err := s.admit(stream, at)
	if errors.Is(err, io.EOF) { // The caller has closed its side.
		err = nil
	}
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

// admit stays on the stack for as long as an agent is connected. With the checks in functions of
// their own, that stack fits 8 KiB and not 16.
func (s *Server) admit(stream *call, at port) error {
	if !withinBudget(stream.Context()) {
		return errTooManyStreams
	}
	defer s.streams.Dec()
	if s.streams.Inc() > int64(s.options.MaxStreams+spareStreams) {
		return s.quotas.full()
	}
	v, err := s.identify(stream.Context(), at)
	if err != nil {
		return err
	}
	defer s.leave(v)
	if err := s.awaitFirst(stream, v, at); err != nil {
		return err
	}
	if isDebug(stream.first) {
		return s.debug(stream, v.caller)
	}
	return s.options.Agent(v.caller, stream.first.GetNode(), stream.listen)
}

// visitor is who has opened a stream. Unless it has a refusal, it holds a place in the quotas.
type visitor struct {
	caller api.Caller
	// refusal waits for the first request, which says whose entry should tell of it.
	refusal error
}

func (s *Server) identify(ctx context.Context, at port) (*visitor, error) {
	v := &visitor{caller: api.Caller{Anonymous: true}}
	if at.secure {
		v.caller, v.refusal = s.authenticate(ctx)
	}
	outdated, isOutdated := errors.AsType[outdatedError](v.refusal)
	switch {
	case isOutdated:
		v.caller = outdated.caller
	case v.refusal != nil:
		return nil, v.refusal
	}
	v.caller.AsksEveryReplica = at.byLabel
	if v.refusal == nil {
		v.refusal = s.quotas.take(v.caller)
	}
	return v, nil
}

func (s *Server) leave(v *visitor) {
	if v.refusal == nil {
		s.quotas.release(v.caller)
	}
}

// awaitFirst reads the first request, and says why the stream may not go on, if it may not.
func (s *Server) awaitFirst(stream *call, v *visitor, at port) error {
	wait := openingTimeout
	if v.refusal != nil {
		wait = refusalTimeout
	}
	err := within(wait, stream.readFirst)
	switch {
	case err != nil, isDebug(stream.first):
	case at.byLabel:
		return status.Error(codes.Unimplemented, "this port is for istioctl alone")
	case v.caller.Anonymous && !s.options.Insecure:
		return status.Error(codes.Unauthenticated,
			"the plaintext port takes no agents: use the TLS port, or start the server with --insecure-agents")
	case v.refusal != nil:
		s.options.Refused(v.caller, stream.first.GetNode(), status.Convert(v.refusal).Message())
	}
	return cmp.Or(v.refusal, err)
}

func isDebug(r request) bool { return strings.HasPrefix(r.GetTypeUrl(), debugPrefix) }

// debug answers one request. It then leaves the closing to the caller, because istioctl
// may take an end that follows its answer closely for a failure.
func (s *Server) debug(stream *call, caller api.Caller) error {
	asked, ok := stream.first.(*discoveryv3.DiscoveryRequest)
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
	_ = within(openingTimeout, func() error { return stream.listen(func(health.Verdict) {}) })
	return nil
}
