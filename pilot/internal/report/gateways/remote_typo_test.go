package gateways

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestOnlyTheProofOfAnUneditedProbeOutlastsATypo(t *testing.T) {
	for generation, want := range map[int64]bool{1: true, 2: false} {
		faketime.Test(t, func(t *testing.T) {
			g := &gateway{}
			takeUp := func(generation int64) *remote {
				return g.remoteFor(subject{object: &metav1.ObjectMeta{Generation: generation}}, "east")
			}
			before := takeUp(1)
			before.observe(health.Healthy, time.Now())
			before.begin(time.Now())
			before.decided = true
			g.setRemoteAside()
			g.setRemoteAside()
			if after := takeUp(generation); after.proven != want || after.down || after.decided {
				t.Errorf("at generation %d it is proven: %t, down: %t, decided: %t", generation, after.proven, after.down, after.decided)
			}
		})
	}
}
