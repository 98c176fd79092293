package topology

import (
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestMembersShareASetupUnlessTheyDiffer(t *testing.T) {
	mesh := NewMesh(nil, decode[istiov1.ServiceEntry](t, serviceEntry("pay", "", "{number: 80}")), nil)
	entries := decode[istiov1.WorkloadEntry](t,
		"{metadata: {name: a}, spec: {address: 192.0.2.1, labels: {app: pay}}}",
		"{metadata: {name: b}, spec: {address: 192.0.2.2, labels: {app: pay}}}",
		"{metadata: {name: c, annotations: {pilot-status/brake: 'off'}}, spec: {address: 192.0.2.3, labels: {app: pay}}}",
	)
	a, b, c := mesh.Resolve(entries[0]), mesh.Resolve(entries[1]), mesh.Resolve(entries[2])
	if a.Setup != b.Setup || a.Unbraked || !c.Unbraked {
		t.Errorf("got %p %+[1]v, %p %+[2]v and %+v", a.Setup, b.Setup, c.Setup)
	}
}

func TestAnEntryIsPlacedByItsOwnKeyAndItsAgentsReplica(t *testing.T) {
	for annotations, replica := range map[string]string{"": "", "pilot-status/agent-replica: a": "a", "istio.io/workloadController: b": "b"} {
		target := world{metadata: "annotations: {" + annotations + "}", spec: "ports: {http: 80}"}.resolve(t)
		if got, want := target.Placement(), (api.Placement{Key: target.Key, Replica: replica}); got != want {
			t.Errorf("%q is placed by %v, want %v", annotations, got, want)
		}
	}
}
