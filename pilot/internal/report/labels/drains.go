package labels

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// clearing removes what an earlier drain has left: all of one that has ended, and the rest of one
// whose main annotation was removed by hand.
func clearing(key api.Key, object metav1.Object) *status.Value {
	annotations := object.GetAnnotations()
	for _, name := range api.DrainAnnotations() {
		_, left := annotations[name]
		if left && !api.ReadDrain(key, annotations).InForce(time.Now()) && !api.Misspells(object, api.Drain) {
			// A GitOps tool may put an ended drain back for ever.
			return &status.Value{Annotations: api.NoDrain(), Yield: func() {}}
		}
	}
	return nil
}

// draining sets Istio's label on a drained entry that our Healthy condition cannot take out. It then stays
// until the drain ends, even if the entry is enforced meanwhile, so that there is no gap between the two.
func draining(t *api.Target, label string) *status.Value {
	var wanted *string
	switch drained := t.Drain != ""; {
	case drained && !t.DrainsByHealth() && label == "":
		wanted = new(api.OurDrainingValue)
	case !drained && !t.DrainInDoubt && label == api.OurDrainingValue:
	default:
		return nil
	}
	return &status.Value{Labels: map[string]*string{mesh.DrainingLabel: wanted}, Urgent: true}
}
