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
		if Remedy(reason) == Remedy("SomeoneElses") {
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

func expect(t *testing.T, name string, s Situation, answer Answer, next string) {
	t.Helper()
	s.Program = "ps"
	if got := s.Traffic(); got.Answer != answer {
		t.Errorf("%s: want %s, got: %s", name, answer, got)
	}
	if got := strings.Join(s.Next(), "\n"); !strings.Contains(got, next) {
		t.Errorf("%s: want %q in:\n%s", name, next, got)
	}
}

func TestAnEntrysTrafficAndNextStepFollowIstiodsRule(t *testing.T) {
	spec, err := probe.Connect(80)
	if err != nil {
		t.Fatal(err)
	}
	check, err := spec.Bind(probe.Endpoint{Address: "192.0.2.1"})
	if err != nil {
		t.Fatal(err)
	}
	down := func(s *Situation) {
		s.Stored.Health = health.Verdict{Status: health.Unhealthy, Reason: health.ConnectionRefused}
	}
	pending := func(s *Situation) { s.Stored = api.Stored{} }
	held := func(reason health.Reason) func(*Situation) {
		return func(s *Situation) { s.Stored.Hold.Reason = reason }
	}
	optIn := func(value string) func(*Situation) {
		return func(s *Situation) { s.GetAnnotations()[api.OptIn] = value }
	}
	owner := func(owner api.Owner) func(*Situation) { return func(s *Situation) { s.Target.Owner = owner } }
	unchecked := func(s *Situation) { delete(s.GetAnnotations(), api.OptIn) }
	drain := func(s *Situation) { s.GetAnnotations()[api.Drain], s.Target.Drain = "", "drained" }
	named := func(s *Situation) { s.Target.Address = "pay.example.com" }
	ambient := func(s *Situation) { s.NamespaceLabels = map[string]string{dataplaneLabel: "ambient"} }
	far := func(s *Situation) { s.Target.Zone.Network = "vms" }
	type edits = []func(*Situation)
	for name, c := range map[string]struct {
		edits   edits
		traffic Answer
		next    string
	}{
		"healthy":           {nil, Yes, "Nothing."},
		"unchecked":         {edits{unchecked, down}, Yes, "$ ps enable pay -n shop"},
		"covered, failing":  {edits{unchecked, down, func(s *Situation) { s.Covered = true }}, Yes, "$ ps probe pay -n shop"},
		"observed, failing": {edits{optIn("yes"), down}, Yes, "$ ps probe pay -n shop"},
		"observed, passing": {edits{optIn("yes")}, Yes, "$ ps enable pay -n shop"},
		"no result":         {edits{optIn("1"), pending}, No, "Nothing is stored about its present spec"},
		"braked":            {edits{held(health.MassFailure)}, Yes, "$ kubectl annotate workloadentry pay -n shop pilot-status/brake=off"},
		"disputed":          {edits{held(health.Disputed)}, Yes, "$ ps drain pay -n shop"},
		"unproven":          {edits{held(health.Unproven)}, Yes, "$ ps probe pay -n shop"},
		"drain not stored":  {edits{drain}, Yes, "no replica has acted"},
		"drain in vain":     {edits{optIn("no"), drain, down}, Yes, "Its drain has no effect"},
		"istiod's":          {edits{owner(api.OwnerIstiod), down}, No, "istiod writes its health"},
		"awaits an agent":   {edits{owner(api.OwnerAgent), pending}, No, "Start pilot-status-agent"},
		"in no service":     {edits{func(s *Situation) { s.Routes = nil }}, No, "give it the labels"},
		"services unread":   {edits{func(s *Situation) { s.Routes, s.RoutesUnknown = nil, true }}, Yes, "Nothing."},
		"a name, STATIC":    {edits{named}, No, "set the resolution of ServiceEntry pay to DNS"},
		"a name, DNS":       {edits{named, func(s *Situation) { s.Routes[0].Static = false }}, Yes, "Nothing."},
		"another network":   {edits{far, down}, No, "It is on the network vms"},
		"our network":       {edits{far, down, func(s *Situation) { s.Network = "vms" }}, No, "port.\n$ ps probe"},
		"ambient":           {edits{ambient, down}, Partly, api.Routable},
		"ambient, labelled": {edits{ambient, down, func(s *Situation) { s.Routes[0].Selector[api.Routable] = "true" }}, No, "$ ps probe"},
		"ambient, waypoint": {edits{ambient, down, func(s *Situation) { s.NamespaceLabels[waypointLabel] = "w" }}, No, "$ ps probe"},
	} {
		s := Situation{
			Subject: subject(api.KindEntry, annotations{api.OptIn: "true"}, health.Healthy, health.ProbeSucceeded),
			Target:  &api.Target{Address: "192.0.2.1", Probe: check, Owner: api.OwnerProber},
			Routes:  []Route{{Key: api.Key{Kind: api.KindServiceEntry, Name: "pay"}, Selector: map[string]string{"app": "pay"}, Static: true}},
		}
		for _, edit := range c.edits {
			edit(&s)
		}
		expect(t, name, s, c.traffic, c.next)
	}
}

func TestAServiceGetsTrafficThroughItsMembers(t *testing.T) {
	on := annotations{api.OptIn: "true"}
	up, down := subject(api.KindEntry, on, health.Healthy, health.ProbeSucceeded), subject(api.KindEntry, on, health.Unhealthy, health.Timeout)
	observed := subject(api.KindEntry, annotations{api.OptIn: "observe"}, health.Unhealthy, health.Timeout)
	degraded, dead := subject(api.KindServiceEntry, on, health.Healthy, health.Degraded), subject(api.KindGroup, on, health.Unhealthy, health.NoReadyReplicas)
	expect(t, "degraded", Situation{Subject: degraded, Members: []Subject{up, down}}, Partly, "Describe the members")
	expect(t, "all out", Situation{Subject: dead, Members: []Subject{down}}, No, "Describe the members")
	expect(t, "all down, observed", Situation{Subject: dead, Members: []Subject{observed}}, Yes, "Describe the members")
	expect(t, "empty", Situation{Subject: dead}, No, "It has no members")
	expect(t, "inline", Situation{Subject: degraded, Routes: []Route{{Inline: true}}}, Yes, "$ ps convert serviceentry/pay -n shop")
	expect(t, "unchecked", Situation{Subject: subject(api.KindGroup, nil, health.Undecided, ""), Members: []Subject{subject(api.KindEntry, nil, health.Undecided, "")}}, Yes, "$ ps enable group/pay -n shop")
}

func TestAGatewayGetsTrafficThroughItsPods(t *testing.T) {
	on := annotations{api.OptIn: "true"}
	expect(t, "unchecked", Situation{Subject: subject(api.KindIstioGateway, nil, health.Undecided, "")}, Unknown, "$ ps enable gateway/pay -n shop")
	expect(t, "degraded", Situation{Subject: subject(api.KindGateway, on, health.Healthy, health.Degraded)}, Partly, "Some of its pods")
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
			state := health.Resume(health.Verdict{Status: health.Healthy}, false, rules, died)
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
