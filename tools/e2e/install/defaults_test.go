package install_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

var entryResource = schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "workloadentries"}

func aContestedLabelIsRepairedWithBackoff(t *testing.T, mesh shop) {
	s := mesh.open(t, 2, quickly...)
	s.apps[1].Down()
	s.waitRotation(0)
	start := time.Now()
	for range 5 {
		s.member(1).Patch(`metadata: {labels: {%s: null}}`, routable)
		s.waitMetadata(1, routable, "false")
	}
	// A slow machine only makes the repairs later.
	if took, least := time.Since(start), (250+500+1000+2000)*time.Millisecond; took < least {
		t.Errorf("five repairs took %v, want at least %v", took, least)
	}
	harness.Eventually(t, func() error {
		if !slices.ContainsFunc(s.release.replicas, func(r *harness.Server) bool { return strings.Contains(r.Logs(), "another writer keeps changing") }) {
			return errors.New("no replica has warned of the other writer")
		}
		return nil
	})
}
