package server

import (
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/revision"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
)

func (s *Server) wireShard() error {
	o := s.options
	s.revision = revision.New(s.cluster, o.Revision, o.LeaseNamespace, o.Gateways.Status, s.log)
	var err error
	s.share, err = shard.New(o.Config, shard.Options{
		ID:        o.ReplicaID,
		Namespace: o.LeaseNamespace,
		Owners:    o.LeaseOwners,
		Revision:  o.Revision,
		Scope:     o.Namespaces,
		Stalled:   func() bool { return s.core.Stalled() > stalledAfter },
		Log:       s.log,
		Metrics:   s.metrics,
	})
	return err
}
