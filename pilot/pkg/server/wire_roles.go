package server

import (
	"github.com/pilot-status/pilot-status/pilot/internal/report/labels"
	"github.com/pilot-status/pilot-status/pilot/internal/report/roles"
)

func (s *Server) wireRoles(permission *labels.Permission) {
	entries := s.cluster.Entries()
	writes := entries.Writes(s.queue)
	s.roles = roles.New(roles.Options{
		Entry:       entries.Get,
		Share:       s.share,
		Labels:      writes.NewProducer(),
		Conditions:  writes.NewProducer(),
		CannotPatch: permission.CannotPatch,
		Recheck:     s.core.RecheckRole,
		Log:         s.log,
	})
	entries.OnChange(s.roles.Stored)
	permission.OnChange(s.roles.Resync)
	s.onSignal(s.share.OnChange, s.roles.Resync)
	s.metrics.MustRegister(s.roles.Collector())
}
