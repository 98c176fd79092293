package database

import (
	"errors"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	postgresInRecovery = "SELECT pg_catalog.pg_is_in_recovery()"
	// postgresStopped is true on a standby that has paused, or that lacks the stream on which it
	// depends. One that restores from an archive depends on a stream only if it has
	// primary_conninfo. One whose history has forked from its primary's keeps a receiver, whose status
	// is not streaming. Only pg_monitor sees those two. Aurora's readers share the primary's storage.
	postgresStopped = `SELECT CASE
WHEN pg_catalog.to_regproc('aurora_version') IS NOT NULL THEN false
WHEN pg_catalog.pg_is_wal_replay_paused() THEN true
WHEN EXISTS (SELECT FROM pg_catalog.pg_stat_wal_receiver WHERE status IS NULL OR status = 'streaming') THEN false
ELSE EXISTS (SELECT FROM pg_catalog.pg_settings
WHERE name = 'restore_command' AND setting = '' OR name = 'primary_conninfo' AND setting <> '') END`
)

// claim asks a server for its part in replication.
func (s *postgresSession) claim() (health.Claim, error) {
	inRecovery, err := s.query(postgresInRecovery)
	switch {
	case err != nil:
		return "", err
	case inRecovery == "f":
		return health.SoleWriter, nil
	case inRecovery != "t":
		return "", wire.ErrRoleRefused
	}
	stopped, err := s.query(postgresStopped)
	switch {
	case stopped == "t":
		return health.NotFollowing, nil
	case stopped == "f", errors.Is(err, wire.ErrLoginRefused):
		return health.Following, nil
	default:
		return "", err
	}
}
