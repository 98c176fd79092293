package explain

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The reasons come from the source, so that a new one cannot be forgotten here.
func TestEveryReasonHasARemedyAndARowInTheManual(t *testing.T) {
	manual := read(t, "docs/troubleshooting.md")
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(read(t, "pkg/health/reason.go")+read(t, "pilot/internal/api/service.go"), -1)
	if len(reasons) == 0 {
		t.Fatal("found no reasons")
	}
	for _, match := range reasons {
		reason := health.Reason(match[1])
		if Remedy(health.Verdict{Reason: reason}) == Remedy(health.Verdict{Reason: "SomeoneElses"}) {
			t.Errorf("%s has no remedy", reason)
		}
		if !strings.Contains(manual, "| `"+match[1]+"` |") {
			t.Errorf("docs/troubleshooting.md has no row for %s", reason)
		}
	}
}

type annotations = map[string]string

func subject(kind api.Kind, given annotations, status health.Status, reason health.Reason) Subject {
	return Subject{
		Object: &metav1.ObjectMeta{Annotations: given},
		Key:    api.Key{Kind: kind, Namespace: "shop", Name: "pay"},
		Stored: api.Stored{Health: health.Verdict{Status: status, Reason: reason}},
	}
}

func expect(t *testing.T, name string, s Situation, answer Answer, says string) {
	t.Helper()
	s.Program = "ps"
	if got := s.Traffic(); got.Answer != answer {
		t.Errorf("%s: want %s, got: %s", name, answer, got)
	}
	if got := s.Traffic().Why + "\n" + strings.Join(s.Next(), "\n"); !strings.Contains(got, says) {
		t.Errorf("%s: want %q in:\n%s", name, says, got)
	}
}

func TestAGatewayGetsTrafficThroughItsPods(t *testing.T) {
	on := annotations{api.OptIn: "true"}
	expect(t, "unchecked", Situation{Subject: subject(api.KindIstioGateway, nil, health.Undecided, "")}, Unknown, "$ ps enable gateway/pay -n shop")
	expect(t, "degraded", Situation{Subject: subject(api.KindGateway, on, health.Healthy, health.Degraded)}, Partly, "Some of its pods")
	expect(t, "withdrawn", Situation{Subject: subject(api.KindGateway, on, health.Unhealthy, health.Withdrawn)}, No, "returns by itself")
	expect(t, "down", Situation{Subject: subject(api.KindGateway, on, health.Unhealthy, health.NoReadyReplicas)}, No, "No pod is up")
}

// The stated time is checked against the thresholds' own code, driven as the monitor drives it.
func TestTheStatedTimeToEjectionIsWhatTheThresholdsTake(t *testing.T) {
	for _, text := range []string{
		"tcp://:80", "{periodSeconds: 5, tcpSocket: {port: 80}}", "{timeoutSeconds: 4, tcpSocket: {port: 80}}",
		"{periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 2, tcpSocket: {port: 80}}",
	} {
		spec, err := probe.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		rules, died := spec.Rules(), time.Unix(0, 0)
		for _, attempt := range []time.Duration{0, rules.Timeout} {
			state := health.Resume(health.Verdict{Status: health.Healthy}, false)
			result := health.Result{Outcome: health.Failed, Start: died.Add(rules.Period), Latency: attempt}
			for state = state.Step(rules, result); state.Verdict().Status != health.Unhealthy; state = state.Step(rules, result) {
				result.Start = result.Start.Add(max(state.Gap(rules), attempt))
			}
			if got, want := WorstEjection(rules, attempt), result.End().Sub(died); got != want {
				t.Errorf("%s, attempts of %s: it says %s, and takes %s", text, attempt, got, want)
			}
		}
	}
}
