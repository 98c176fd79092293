package topology

import (
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAnEntryIsPlacedByItsOwnKeyAndItsAgentsReplica(t *testing.T) {
	for annotations, replica := range map[string]string{"": "", "pilot-status/agent-replica: a": "a", "istio.io/workloadController: b": "b"} {
		target := world{metadata: "annotations: {" + annotations + "}", spec: "ports: {http: 80}"}.resolve(t)
		if got, want := target.Placement, (api.Placement{Key: target.Key, Replica: replica}); got != want {
			t.Errorf("%q is placed by %v, want %v", annotations, got, want)
		}
	}
}
