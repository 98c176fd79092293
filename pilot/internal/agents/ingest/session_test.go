package ingest

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAnEntryThatIsAlwaysDeletedBacksOffWithinTheGracePeriod(t *testing.T) {
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	s := newSession(api.Caller{}, node{})
	now := time.Now()
	writes := 0
	for range 300 {
		now = now.Add(time.Second)
		if s.mayRegister(now) {
			s.noteRegistration(now, log)
			writes++
		}
		if missing := now.Sub(s.registrations.LastWrite); missing > 15*time.Second {
			t.Fatalf("the entry has been missing for %s, which is over half of the default grace period", missing)
		}
	}
	if warnings := strings.Count(logged.String(), "another writer"); writes > 30 || warnings != 1 {
		t.Errorf("%d writes in five minutes and %d warnings, want at most 30 and one", writes, warnings)
	}
}
