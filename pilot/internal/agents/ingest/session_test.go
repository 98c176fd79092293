package ingest

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAClaimThatIsAlwaysRemovedBacksOffWithinTheGracePeriod(t *testing.T) {
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	s := newSession(api.Caller{}, node{})
	now := time.Now()
	writes := 0
	for range 300 {
		now = now.Add(time.Second)
		if s.mayWrite(now) {
			s.noteWrite(now, log)
			writes++
		}
		if unclaimed := now.Sub(s.contest.LastWrite); unclaimed > 15*time.Second {
			t.Fatalf("the entry has had no claim for %s, which is over half of the default grace period", unclaimed)
		}
	}
	if warnings := strings.Count(logged.String(), "another writer"); writes > 30 || warnings != 1 {
		t.Errorf("%d writes in five minutes and %d warnings, want at most 30 and one", writes, warnings)
	}
}
