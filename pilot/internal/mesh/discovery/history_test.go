package discovery

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
)

func TestAWriteThatIsAlwaysUndoneBacksOffAndNewsDoesNot(t *testing.T) {
	for name, want := range map[string]func() *istiov1.WorkloadEntry{
		"the entry is deleted or edited": func() *istiov1.WorkloadEntry { return entries(t, "a 10.0.0.1")[0] },
		"the entry is created again":     func() *istiov1.WorkloadEntry { return nil },
	} {
		var logged bytes.Buffer
		log := slog.New(slog.NewTextHandler(&logged, nil))
		h := history{}
		now := time.Now()
		writes := 0
		for range 300 {
			now = now.Add(time.Second)
			h.expire(now)
			if h.allows("a", want(), now) {
				h.note("a", want(), now, log)
				writes++
			}
		}
		warnings := strings.Count(logged.String(), "another writer")
		if writes < 10 || writes > 20 || warnings != 1 || h.contest() == nil {
			t.Errorf("%s: %d writes in five minutes, %d warnings and %v; want 10 to 20, one, and a contest", name, writes, warnings, h.contest())
		}
		if !h.allows("a", entries(t, "a 10.0.0.1 canary")[0], now) {
			t.Errorf("%s: a change of the group has to wait", name)
		}
		h.expire(now.Add(2 * time.Minute))
		if len(h) > 0 {
			t.Errorf("%s: the contest is remembered after it has ended", name)
		}
	}
}
