package mesh

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// The test in tools/e2e/traffic makes the recording, and checks it against a stock istiod.
func TestTheModelAgreesWithWhatIstiodAnswered(t *testing.T) {
	recording, err := os.ReadFile("testdata/istiod.txt")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[Why]bool{}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(recording)), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		objects := map[string][]string{}
		var answers []string
		for _, line := range lines[1:] {
			if strings.HasPrefix(line, "{") {
				kind := decode[metav1.TypeMeta](t, line)[0].Kind
				objects[kind] = append(objects[kind], line)
			} else {
				answers = append(answers, line)
			}
		}
		m := New(nil, decode[istiov1.ServiceEntry](t, objects["ServiceEntry"]...), decode[corev1.Service](t, objects["Service"]...),
			decode[istiov1.WorkloadEntry](t, objects["WorkloadEntry"]...)...)
		for _, want := range answers {
			kind, name, _ := strings.Cut(strings.Fields(want)[0], "/")
			key := api.Key{Kind: api.Kind(kind), Name: name}
			pods := m.Service(key).ReadyPods(decode[discoveryv1.EndpointSlice](t, objects["EndpointSlice"]...), decode[corev1.Pod](t, objects["Pod"]...))
			view := m.View(key, pods)
			if got := answer(view, pods); got != want {
				t.Errorf("%s:\nistiod: %s\n model: %s", lines[0], want, got)
			}
			for _, member := range view.Members {
				seen[member.Sidecars.Why] = true
				seen[member.Ambient.Why] = true
				if !slices.Contains(m.Of(member.Entry).Selecting, view.Service) {
					t.Errorf("%s: %s has %s, which does not have it", lines[0], key, member.Entry.Name)
				}
			}
		}
	}
	for _, why := range []Why{
		NotAnIP, NoPort, Headless, OtherRevision, DerivedLabel, NoRole, NotHealthy, Hidden, Draining, Unroutable, NotFirst, EmptySelector,
		NotEnforced, ResolutionNone, NoRoutableLabel,
	} {
		if !seen[why] {
			t.Errorf("the recording has no member of which it holds that %s", why)
		}
	}
}

// answer words a view as the recording does.
func answer(v *View, pods Pods) string {
	s := v.Service
	sidecars := slices.Sorted(maps.Keys(pods))
	if s.Resolution.String() == "DNS_ROUND_ROBIN" {
		sidecars = sidecars[:min(1, len(sidecars))]
	}
	var ambient []string
	for _, member := range v.Members {
		for _, port := range s.Ports {
			number := port.On(member.Entry.Spec.GetPorts())
			if member.Ambient.Gets {
				ambient = append(ambient, fmt.Sprintf("%s:%d", member.Entry.Name, number))
			}
			if strings.HasPrefix(member.Entry.Spec.GetAddress(), "unix://") {
				number = 0
			}
			if member.Sidecars.Gets {
				sidecars = append(sidecars, fmt.Sprintf("%s:%d", member.Entry.Name, number))
			}
		}
	}
	if s.Passthrough() || s.Headless {
		sidecars = []string{"passthrough"}
	}
	list := func(items []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(items))), ",")
	}
	return fmt.Sprintf("%s/%s sidecars=%s ambient=%s", s.Key.Kind, s.Key.Name, list(sidecars), list(ambient))
}
