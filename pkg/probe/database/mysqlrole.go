package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	// mysqlVariables needs no privilege, and leaves out the variables that a server lacks.
	mysqlVariables = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'read_only', 'innodb_read_only', " +
		"'wsrep_on', 'wsrep_provider', 'group_replication_group_name', 'group_replication_single_primary_mode')"
	mysqlGroupMember = "SELECT 1 FROM performance_schema.replication_group_members WHERE MEMBER_ID = @@server_uuid AND MEMBER_STATE = 'ONLINE'"
)

// claim asks a server for its part in replication.
func (s *mysqlSession) claim() (health.Claim, error) {
	rows, err := s.query(mysqlVariables)
	if err != nil {
		return "", err
	}
	variables := map[string]string{}
	for _, row := range rows {
		variables[row["Variable_name"]] = row["Value"]
	}
	if variables["read_only"] == "" {
		return "", wire.ErrRoleRefused
	}
	// MariaDB 12 has several words for read_only.
	isOn := func(name string) bool { return !slices.Contains([]string{"", "0", "OFF", "none"}, variables[name]) }
	inGalera := isOn("wsrep_provider") && variables["wsrep_on"] != "OFF"
	inGroup := false
	if isOn("group_replication_group_name") {
		online, err := s.query(mysqlGroupMember)
		if err != nil && !mayNotAsk(err) {
			return "", err
		}
		inGroup = err != nil || len(online) > 0
	}
	switch {
	case isOn("innodb_read_only"): // An Aurora reader shares its primary's storage.
		return health.Following, nil
	case isOn("read_only") && (inGalera || inGroup):
		return health.Following, nil
	case isOn("read_only"):
		return s.replication(strings.Contains(variables["version"], "MariaDB"))
	case inGalera, inGroup && !isOn("group_replication_single_primary_mode"):
		return health.OneOfWriters, nil
	default:
		return health.SoleWriter, nil
	}
}

// replication gives the claim of a read-only server. One channel that runs is enough.
func (s *mysqlSession) replication(isMariaDB bool) (health.Claim, error) {
	statement := "SHOW REPLICA STATUS"
	if isMariaDB {
		statement = "SHOW ALL SLAVES STATUS"
	}
	channels, err := s.query(statement)
	if errors.Is(err, &mysql.MySQLError{Number: wire.MySQLSyntaxError}) {
		channels, err = s.query("SHOW SLAVE STATUS") // before MySQL 8.0.22
	}
	if mayNotAsk(err) {
		return health.Following, nil
	}
	if err != nil {
		return "", err
	}
	neverSynced := len(channels) > 0
	for _, c := range channels {
		receives := cmp.Or(c["Replica_IO_Running"], c["Slave_IO_Running"]) == "Yes"
		applies := cmp.Or(c["Replica_SQL_Running"], c["Slave_SQL_Running"]) == "Yes"
		if receives && applies {
			return health.Following, nil
		}
		position := cmp.Or(c["Relay_Source_Log_File"], c["Relay_Master_Log_File"], c["Executed_Gtid_Set"], c["Gtid_Slave_Pos"])
		neverSynced = neverSynced && position == ""
	}
	if neverSynced {
		return health.NeverSynced, nil
	}
	return health.NotFollowing, nil
}

// mayNotAsk reports whether an error is about the account or the statement, and not about the server.
func mayNotAsk(err error) bool {
	reply, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && errors.Is(wire.JudgeMySQLError(reply.Number), wire.ErrLoginRefused)
}

// query returns the text columns of each row, by their names.
func (s *mysqlSession) query(statement string) ([]map[string]string, error) {
	result, err := s.conn.(driver.QueryerContext).QueryContext(context.Background(), statement, nil)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var rows []map[string]string
	values := make([]driver.Value, len(result.Columns()))
	for {
		err := result.Next(values)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		row := map[string]string{}
		for i, name := range result.Columns() {
			if text, ok := values[i].([]byte); ok {
				row[name] = string(text)
			}
		}
		rows = append(rows, row)
	}
}
