package entries

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// sent is every set of endpoints of one service that istiod has sent to a proxy.
type sent struct {
	t    *testing.T
	mu   sync.Mutex
	sets [][]string
	err  error
}

func (s *sent) record(endpoints []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err = err; err == nil {
		s.sets = append(s.sets, slices.Sorted(slices.Values(endpoints)))
	}
}

// wait waits until the latest set is want, and returns the sets since the last wait.
func (s *sent) wait(want ...string) (since [][]string) {
	s.t.Helper()
	want = slices.Sorted(slices.Values(want))
	harness.Eventually(s.t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		last := len(s.sets) - 1
		if last < 0 || !slices.Equal(s.sets[last], want) {
			return errors.Join(fmt.Errorf("istiod has sent %v, want %v last", s.sets, want), s.err)
		}
		since, s.sets = s.sets, s.sets[last:]
		return nil
	})
	return since
}

// sidecar follows port 80 of a host as Envoy does. Its endpoints are address:port.
func (m mesh) sidecar(host string) *sent {
	s := &sent{t: m.t}
	m.FollowEndpoints(m.istiod, host, s.record)
	return s
}

// ztunnel follows a host as ztunnel does. Its endpoints are the names of entries.
func (m mesh) ztunnel(host string) *sent {
	s := &sent{t: m.t}
	m.FollowWorkloads(m.istiod, host, s.record)
	return s
}
