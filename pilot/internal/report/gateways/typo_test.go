package gateways

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestATypoHoldsAGatewayAndRestoresNoCluster(t *testing.T) {
	for _, key := range []string{api.OptIn, api.Probe, api.RemoteSecret, api.Drain} {
		annotations := map[string]string{api.OptIn: "true", api.Probe: "tcp://:15443", api.RemoteSecret: "east", api.Drain: "upgrade"}
		annotations[key+"s"] = annotations[key]
		delete(annotations, key)
		s := subject{key: api.Key{Kind: api.KindGateway, Name: "east"}, object: &metav1.ObjectMeta{Annotations: annotations}}
		r := newRig(t)
		r.options.RemoteSecrets = []string{"east"}
		r.switches = newSwitches(&r.options, nil)
		g := newGateway(s)
		g.remoteFor(s, "east")
		r.switches.secrets["east"] = reading{RemoteSecret: kube.RemoteSecret{WithdrawnBy: []api.Key{s.key}}, askedAt: g.remote.takenUpAt}
		if !r.isChecked(s) {
			t.Fatalf("with %ss the Gateway is no longer checked", key)
		}
		found := r.judge(g, s)
		if found.hold.Reason != health.InvalidProbe || !strings.HasSuffix(found.hold.Message, "did you mean "+key+"?") {
			t.Errorf("with %ss the hold is %+v", key, found.hold)
		}
		if key == api.OptIn || key == api.Probe {
			continue // The cluster is steered as under any other hold.
		}
		s.stored.Health.Reason = health.Drained
		r.steer(g, s, found)
		if w := r.switches.wishes[s.key]; w != nil && w.secret == "" {
			t.Errorf("with %ss the cluster is switched on", key)
		}
	}
}
