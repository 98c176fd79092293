package mesh

import (
	"fmt"
	"strings"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func decode[T any](t testing.TB, manifests ...string) []*T {
	t.Helper()
	objects := make([]*T, len(manifests))
	for i, manifest := range manifests {
		objects[i] = new(T)
		if err := yaml.Unmarshal([]byte(manifest), objects[i]); err != nil {
			t.Fatalf("%s: %v", manifest, err)
		}
	}
	return objects
}

const (
	enforced = api.OptIn + ": 'true'"
	observed = api.OptIn + ": observe"
	passes   = "{type: Healthy, status: 'True', reason: ProbeSucceeded, observedGeneration: 1}"
	refuses  = "{type: Healthy, status: 'False', reason: ConnectionRefused, observedGeneration: 1}"
)

func held(hold api.Hold) string {
	return fmt.Sprintf("%s, {type: %s, reason: %s, message: %q}", passes, api.Held, hold.Reason, hold.Message)
}

func silent() string {
	return held(api.NonePasses.Hold("", health.Verdict{Reason: health.Timeout, Message: "no answer in 1s"}))
}

// vm is an enforced entry with the label app: pay.
func vm(name, spec, conditions string) string {
	return fmt.Sprintf("{metadata: {name: %s, labels: {app: pay}, annotations: {%s}}, spec: {%s}, status: {conditions: [%s]}}", name, enforced, spec, conditions)
}

func serviceEntryView(t *testing.T, spec string, pods []string, entries ...string) *View {
	t.Helper()
	service := decode[istiov1.ServiceEntry](t, "{metadata: {name: pay}, spec: {"+spec+"}}")
	m := New(nil, service, nil, decode[istiov1.WorkloadEntry](t, entries...)...)
	key := api.KeyOf(api.KindServiceEntry, service[0])
	return m.View(key, m.Service(key).ReadyPods(nil, decode[corev1.Pod](t, pods...)))
}

func wantVerdict(t *testing.T, v *View, want string) {
	t.Helper()
	verdict := v.Tally.Verdict()
	if got := fmt.Sprintf("%s %s: %s", verdict.Status, verdict.Reason, verdict.Message); got != want {
		t.Errorf("the verdict is %q, want %q", got, want)
	}
}

const static = "resolution: STATIC, workloadSelector: {labels: {app: pay}}"

func TestWhereAMemberStands(t *testing.T) {
	const foreign = "{type: Healthy, status: 'True'}"
	const drained = "{type: Healthy, status: 'False', reason: Drained}"
	for _, c := range []struct {
		annotations, labels, conditions string
		want                            State
		inRotation                      bool
	}{
		{enforced, "", passes, Passing, true},
		{enforced, "", held(api.PeerPasses.Hold("", health.Verdict{})), Passing, true},
		{enforced, "", silent(), KeptIn, true},
		{enforced, "", strings.Replace(silent(), "ProbeSucceeded", "MassFailure", 1), KeptIn, true},
		{observed, "", refuses, KeptIn, true},
		{observed, "", "{type: Healthy, status: 'False', reason: Unproven}", KeptIn, true},
		{enforced, "", refuses, Out, false},
		{enforced, RevisionLabel + ": " + HiddenRevision, passes, Out, false},
		{enforced, "", drained, Drained, false},
		{observed, "", drained, Drained, true},
		{"", DrainingLabel + ": 'true'", "", Drained, false},
		{enforced, "", "", Pending, false},
		{observed, "", "", Pending, true},
		{enforced, "", held(api.Hold{Reason: health.InvalidProbe}), Pending, true},
		{enforced, "", "{type: Healthy, status: 'True', reason: Unproven}", Pending, true},
		{"", "", "", Unchecked, true},
		{"", "", passes, Unchecked, true},
		{"", "", foreign, Passing, true},
	} {
		entry := decode[istiov1.WorkloadEntry](t, fmt.Sprintf("{metadata: {annotations: {%s}, labels: {%s}}, status: {conditions: [%s]}}", c.annotations, c.labels, c.conditions))[0]
		if got := StandingOf(entry, api.Checked(entry)); got.State != c.want || got.InRotation != c.inRotation {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAStaticServiceEntryDropsAnEntryWithAName(t *testing.T) {
	v := serviceEntryView(t, static, nil, vm("ip", "address: 192.0.2.1", refuses), vm("name", "address: pay.example", passes))
	wantVerdict(t, v, "False NoReadyReplicas: 0 of 1 healthy")
	if named := v.Members[1]; named.Dropped != NotAnIP || named.Sidecars.Gets {
		t.Errorf("the named entry is %+v", named)
	}
}

func TestASelectorMayUseTheLabelsThatIstiodDerives(t *testing.T) {
	v := serviceEntryView(t, "resolution: STATIC, workloadSelector: {labels: {topology.kubernetes.io/region: east}}", nil,
		vm("a", "address: 192.0.2.1, locality: east/a", passes),
		vm("b", "address: 192.0.2.2, labels: {istio-locality: east.b}", passes),
		vm("c", "address: 192.0.2.3, locality: west/a", passes))
	wantVerdict(t, v, "True ProbeSucceeded: 2 of 2 healthy")
	if got := v.Members[0].Ambient; got != (Delivery{Why: DerivedLabel}) {
		t.Errorf("for ambient callers it is %+v", got)
	}
}

func TestWithResolutionNoneSidecarsIgnoreHealth(t *testing.T) {
	v := serviceEntryView(t, "workloadSelector: {labels: {app: pay}}", nil, vm("a", "address: 192.0.2.1", refuses))
	if got := v.Members[0].Sidecars; got != (Delivery{Gets: true, Why: ResolutionNone}) {
		t.Errorf("got %+v", got)
	}
}

func TestTheReadyPodsOfAServiceEntryAreEndpoints(t *testing.T) {
	const pod = "{metadata: {name: p%d, labels: {app: %s}}, status: {podIP: 192.0.2.9, conditions: [{type: Ready, status: '%s'}]}}"
	pods := []string{fmt.Sprintf(pod, 10, "pay", "False"), fmt.Sprintf(pod, 11, "cart", "True")}
	for i := range 10 {
		pods = append(pods, fmt.Sprintf(pod, i, "pay", "True"))
	}
	v := serviceEntryView(t, static, pods, vm("a", "address: 192.0.2.1", passes), vm("b", "address: 192.0.2.2", passes))
	wantVerdict(t, v, "True ProbeSucceeded: 2 of 2 healthy, and 10 ready pods")
	if got := v.Tally.Endpoints(); got != 12 {
		t.Errorf("it has %d endpoints", got)
	}
}

func TestAServiceWithReadyPodsIsDegradedWhenItsEntriesRefuse(t *testing.T) {
	const slice = `{metadata: {labels: {kubernetes.io/service-name: %s}}, endpoints: [{addresses: ['%[2]s1'], targetRef: {name: a}},
		{addresses: ['%[2]s2'], targetRef: {name: b}}, {addresses: ['%[2]s3'], targetRef: {name: %[1]s}}, {addresses: ['%[2]s4'], conditions: {ready: false}}]}`
	slices := decode[discoveryv1.EndpointSlice](t, fmt.Sprintf(slice, "pay", "192.0.2."), fmt.Sprintf(slice, "pay", "2001:db8::"), fmt.Sprintf(slice, "cart", "192.0.2.1"))
	m := New(nil, nil, decode[corev1.Service](t, "{metadata: {name: pay}, spec: {selector: {app: pay}}}"),
		decode[istiov1.WorkloadEntry](t, vm("a", "address: 192.0.2.1", refuses), vm("b", "address: 192.0.2.2", refuses))...)
	key := api.Key{Kind: api.KindService, Name: "pay"}
	wantVerdict(t, m.View(key, m.Service(key).ReadyPods(slices, nil)), "True Degraded: 0 of 2 healthy, and 3 ready pods")
}

func TestAServiceForReplicasHasNoEndpointOnceNoneIsLeft(t *testing.T) {
	v := serviceEntryView(t, "resolution: STATIC, workloadSelector: {labels: {app: pay, pilot-status/role: replica}}", nil,
		vm("a", "address: 192.0.2.1, labels: {pilot-status/role: primary}", passes), vm("b", "address: 192.0.2.2", passes))
	if len(v.Members) != 2 || v.Tally.InRotation() != 0 || v.Members[0].Sidecars.Why != NoRole {
		t.Errorf("%d of %+v are in rotation", v.Tally.InRotation(), v.Members)
	}
}

func TestAServiceWhoseMembersCannotBeJudgedIsNotDown(t *testing.T) {
	v := serviceEntryView(t, static, nil, vm("a", "", held(api.Hold{Reason: health.InvalidProbe})), vm("b", "", held(api.Hold{Reason: health.ProberOverloaded})))
	wantVerdict(t, v, "True Degraded: 0 of 2 healthy, 2 cannot be judged")
}

func TestAServiceShowsItsWorstHoldAndThatNonePasses(t *testing.T) {
	v := serviceEntryView(t, static, nil, vm("a", "", held(api.Hold{Reason: health.InvalidProbe})), vm("b", "", silent()), vm("c", "", silent()))
	wantVerdict(t, v, "False NoReadyReplicas: 0 of 3 healthy, 2 failing but kept in")
	hold := v.Tally.Hold()
	if failure, _ := hold.Failure(); hold.Reason != health.MassFailure || !strings.HasPrefix(hold.Message, "2 of 3 held; b: ") || failure.Reason != health.Timeout {
		t.Errorf("the hold is %+v", hold)
	}
}

func BenchmarkOneServiceAmong50000Entries(b *testing.B) {
	m := New(nil, decode[istiov1.ServiceEntry](b, "{metadata: {name: pay}, spec: {resolution: STATIC, workloadSelector: {labels: {app: a7}}}}"), nil)
	for i := range 50000 {
		entry := &istiov1.WorkloadEntry{}
		entry.Name = fmt.Sprint(i)
		entry.Labels = map[string]string{"app": fmt.Sprint("a", i/10)}
		m.PutEntry(entry)
	}
	for b.Loop() {
		m.View(api.Key{Kind: api.KindServiceEntry, Name: "pay"}, nil)
	}
}

func TestAnEntryThatIstiodRegisteredWithoutHealthChecksIsNotPending(t *testing.T) {
	service := decode[istiov1.ServiceEntry](t, "{metadata: {name: pay, annotations: {"+enforced+"}}, spec: {resolution: STATIC, workloadSelector: {labels: {app: pay}}}}")
	const registered = "{metadata: {name: vm, labels: {app: pay}, annotations: {" + api.IstioController + ": istiod-1, %s}}, spec: {address: 192.0.2.1}}"
	for optIn, want := range map[string]State{"": Unchecked, enforced: Pending} {
		entry := decode[istiov1.WorkloadEntry](t, fmt.Sprintf(registered, optIn))[0]
		m := New(nil, service, nil, entry)
		got := m.View(api.KeyOf(api.KindServiceEntry, service[0]), nil).Members[0].State
		if got != want || m.Of(entry).Checked() != (want == Pending) {
			t.Errorf("with %q it is %s, want %s", optIn, got, want)
		}
	}
}
