package api

import (
	"fmt"
	"strings"
	"time"
)

// StaleView says that a replica's caches have stopped following the API server.
type StaleView struct {
	// Since is when the one that is furthest behind was last known to be current.
	Since     time.Time `json:"since"`
	Resources []string  `json:"resources"`
}

func (v *StaleView) String() string {
	return fmt.Sprintf("this replica's view is stale: it may have missed changes to %s since %s",
		strings.Join(v.Resources, ", "), v.Since.Format(time.RFC3339))
}
