package server

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/report/labels"
	"github.com/pilot-status/pilot-status/pilot/internal/report/roles"
)

func (s *Server) wireRoles(permission *labels.Permission) error {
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
	if err := s.options.Metrics.Register(s.roles.Collector()); err != nil {
		return fmt.Errorf("register the role metric: %w", err)
	}
	return nil
}
