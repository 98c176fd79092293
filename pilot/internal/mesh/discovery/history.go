package discovery

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pkg/backoff"
)

// history has the recent writes of one group's entries, by name. A write with the same aim as
// the last is a repair of what another writer has undone, and backs off.
type history map[string]*written

type written struct {
	backoff.Contest
	// want is nil for a deletion.
	want *istiov1.WorkloadEntry
}

// repeated returns the last write of an entry if it had the same aim, and else nil.
func (h history) repeated(name string, want *istiov1.WorkloadEntry) *written {
	last := h[name]
	if last != nil && (last.want == want || last.want != nil && want != nil && follows(last.want, want)) {
		return last
	}
	return nil
}

func (h history) allows(name string, want *istiov1.WorkloadEntry, now time.Time) bool {
	last := h.repeated(name, want)
	return last == nil || !now.Before(last.RepairAt(backoff.MaxRepairDelay))
}

func (h history) note(name string, want *istiov1.WorkloadEntry, now time.Time, log *slog.Logger) {
	if last := h.repeated(name, want); last != nil {
		last.Repaired(log)
	} else {
		h[name] = &written{want: want}
	}
	h[name].LastWrite = now
}

func (h history) expire(now time.Time) {
	maps.DeleteFunc(h, func(_ string, last *written) bool { return !last.IsRecent(now) })
}

// contest names an entry over which another writer disagrees, if there is one.
func (h history) contest() error {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if h[name].Contested() {
			return fmt.Errorf("another writer keeps undoing what discovery does to WorkloadEntry %s", name)
		}
	}
	return nil
}
