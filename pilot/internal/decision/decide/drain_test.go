package decide

import (
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestADrainWhoseEndIsMisspeltIsStoredWithAHold(t *testing.T) {
	order := api.ReadDrain(api.Key{Kind: api.KindEntry}, map[string]string{api.Drain: "work", api.DrainUntil + "l": "2001-01-01T00:00:00Z"})
	d := Next(Input{Target: &api.Target{Owner: api.OwnerProber, Drain: order.String(), DrainOrder: order}})
	if d.Health.Reason != health.Drained || d.Hold.Reason != health.InvalidProbe {
		t.Errorf("got %+v", d)
	}
}
