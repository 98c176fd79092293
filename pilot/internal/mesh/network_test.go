package mesh

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestADrainedGatewayIsDownWhateverItsHold(t *testing.T) {
	for reason, want := range map[health.Reason]health.Status{health.Drained: health.Unhealthy, health.NoReadyReplicas: health.Undecided} {
		gateway := &gatewayv1.Gateway{}
		gateway.Labels = map[string]string{NetworkLabel: "east"}
		gateway.Spec.Addresses = []gatewayv1.GatewaySpecAddress{{Value: "192.0.2.1"}}
		gateway.Status.Conditions = []metav1.Condition{
			{Type: api.PrefixedHealthy, Status: "False", Reason: string(reason)},
			{Type: api.Held, Status: "True", Reason: string(health.InvalidProbe)},
		}
		if got := NetworkGatewayOf(gateway).Status; got != want {
			t.Errorf("with %s it is %q, want %q", reason, got, want)
		}
	}
}
