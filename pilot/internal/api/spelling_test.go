package api

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNearMissesAreToldFromOtherAnnotations(t *testing.T) {
	for want, names := range map[string][]string{
		Probe:      {"pilot-status/prob", "pilot-status/porbe", "pilot_status/probes", "Pilot-Status/Probe", "pilot-status.io/probe", "pilot-status.probe"},
		Discover:   {"pilot-status/discovery"},
		Drain:      {"pilot-status/drian", "pilot-status/drained"},
		Brake:      {"pilot-status/break"},
		MinHealthy: {"pilot-status/minHealthy"},
		OptIn:      {"proxy.istio.io/health-check-enabled", "sidecar.istio.io/health-checks-enabled", "pilot-status/health-checks-enabled"},
		"": {
			Probe, OptIn, Drain, DrainedBy, DrainPending, EnforcedBy, AgentReplica, AgentExpiry, AutoRegistered, RoleLabel, IstioGroup,
			"", "/", "probe", "example.com/probe", "prometheus.io/probe", "istio.io/draining", "proxy.istio.io/config", "pilot-status/of-a-later-release",
		},
	} {
		for _, name := range names {
			if got := MeantKey(name); got != want {
				t.Errorf("%q is taken for %q, want %q", name, got, want)
			}
		}
	}
}

func TestATypoSuggestsTheRightSpelling(t *testing.T) {
	for _, c := range []struct {
		annotations map[string]string
		isService   bool
		want        string
	}{
		{map[string]string{OptIn: "ture"}, true, `did you mean "true"?`},
		{map[string]string{OptIn: "true "}, true, `did you mean "true"?`},
		{map[string]string{OptIn: "obsreve"}, true, `did you mean "observe"?`},
		{map[string]string{OptIn: "yes"}, true, `write "true" or "observe"`},
		{map[string]string{OptIn: "ture"}, false, ""},
		{map[string]string{OptIn: "Observe"}, true, ""},
		{map[string]string{OptIn: "false"}, true, ""},
		{map[string]string{"pilot-status/prob": "", "pilot-status/drian": ""}, false, "did you mean pilot-status/drain?"},
		{map[string]string{"pilot-status/prob": "", Probe: ""}, false, ""},
	} {
		err := Typo(&metav1.ObjectMeta{Annotations: c.annotations}, c.isService)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.annotations, err, c.want)
		}
	}
}
