package explain

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	istiometa "istio.io/api/meta/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// scene is the entry pay-1, enforced and passing, in a STATIC ServiceEntry.
type scene struct {
	Situation
	entry   *istiov1.WorkloadEntry
	service *istiov1.ServiceEntry
	others  []*istiov1.WorkloadEntry
	pods    mesh.Pods
}

type edit func(*scene)

func bound(t *testing.T, text, address string) *probe.Check {
	spec, err := probe.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	check, err := spec.Bind(probe.Endpoint{Address: address})
	if err != nil {
		t.Fatal(err)
	}
	return check
}

func newScene(t *testing.T, edits []edit) (*scene, *mesh.Mesh) {
	s := &scene{
		entry:   &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay-1", Annotations: annotations{api.OptIn: "true"}}},
		service: &istiov1.ServiceEntry{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay"}},
	}
	s.entry.Spec.Address = "192.0.2.1"
	s.entry.Labels = map[string]string{"app": "pay"}
	s.service.Spec.Resolution = networking.ServiceEntry_STATIC
	s.service.Spec.WorkloadSelector = &networking.WorkloadSelector{Labels: map[string]string{"app": "pay"}}
	s.Target = &api.Target{Probe: bound(t, "tcp://:80", "192.0.2.1"), Owner: api.OwnerProber}
	stores("True", health.ProbeSucceeded)(s)
	for _, change := range edits {
		change(s)
	}
	return s, mesh.New(nil, []*istiov1.ServiceEntry{s.service}, nil, append(s.others, s.entry)...)
}

func stores(status string, reason health.Reason) edit {
	return func(s *scene) {
		s.entry.Status.Conditions = []*istiometa.IstioCondition{{Type: api.Healthy, Status: status, Reason: string(reason), ObservedGeneration: 1}}
	}
}

func keptIn(cause api.Cause, reason health.Reason, message string) edit {
	hold := cause.Hold("", health.Verdict{Reason: reason, Message: message})
	return func(s *scene) {
		s.entry.Status.Conditions = append(s.entry.Status.Conditions, &istiometa.IstioCondition{Type: api.Held, Reason: string(hold.Reason), Message: hold.Message})
	}
}

func optIn(value string) edit    { return func(s *scene) { s.entry.Annotations[api.OptIn] = value } }
func owner(owner api.Owner) edit { return func(s *scene) { s.Target.Owner = owner } }
func down(s *scene)              { stores("False", health.ConnectionRefused)(s) }
func pending(s *scene)           { s.entry.Status.Conditions = nil }
func unchecked(s *scene)         { delete(s.entry.Annotations, api.OptIn) }
func drain(s *scene)             { s.Target.Drain = "drained" }
func labelled(s *scene)          { s.entry.Labels[mesh.DrainingLabel] = "true" }
func named(s *scene)             { s.entry.Spec.Address = "pay.example.com" }
func unselected(s *scene)        { s.entry.Labels = nil }
func far(s *scene)               { s.Target.Zone.Network = "vms" }
func ambient(s *scene)           { s.NamespaceLabels = map[string]string{"istio.io/dataplane-mode": "ambient"} }
func passthrough(s *scene)       { s.service.Spec.Resolution = networking.ServiceEntry_NONE }
func ofReplicas(s *scene)        { s.service.Spec.WorkloadSelector.Labels[api.RoleLabel] = "replica" }

// another adds a copy of the entry as it is so far.
func another(s *scene) {
	other := s.entry.DeepCopy()
	other.Name = fmt.Sprint("pay-", len(s.others)+2)
	s.others = append(s.others, other)
}

func TestAnEntrysTrafficAndNextStepFollowTheModel(t *testing.T) {
	for name, c := range map[string]struct {
		edits   []edit
		traffic Answer
		says    string
	}{
		"passing":            {nil, Yes, "Nothing."},
		"unchecked":          {[]edit{unchecked, down}, Yes, "$ ps enable pay-1 -n shop"},
		"covered, failing":   {[]edit{unchecked, down, func(s *scene) { s.Covered = true }}, Yes, "$ ps probe pay-1 -n shop"},
		"observed, failing":  {[]edit{optIn("yes"), down}, Yes, "$ ps probe pay-1 -n shop"},
		"observed, passing":  {[]edit{optIn("yes")}, Yes, "$ ps enable pay-1 -n shop"},
		"no result":          {[]edit{optIn("1"), pending}, No, "Nothing is stored about its present spec"},
		"fails open":         {[]edit{keptIn(api.NonePasses, health.BadStatus, "GET /: status 500")}, Yes, "another passes.\nThe application answers with an error"},
		"braked":             {[]edit{keptIn(api.FleetFails, health.Timeout, "")}, Yes, "$ kubectl annotate workloadentry pay-1 -n shop pilot-status/brake=off"},
		"disputed":           {[]edit{keptIn(api.PeerPasses, health.Timeout, "")}, Yes, "$ ps drain pay-1 -n shop"},
		"unproven":           {[]edit{keptIn(api.NewProbe, health.Timeout, "")}, Yes, "$ ps probe pay-1 -n shop"},
		"drain not stored":   {[]edit{drain}, Yes, "no replica has acted"},
		"drain in vain":      {[]edit{optIn("no"), drain, down}, Yes, "with --manage-entries"},
		"drained, unchecked": {[]edit{unchecked, pending, drain, labelled}, No, "$ ps undrain pay-1 -n shop"},
		"drained, istiod's":  {[]edit{owner(api.OwnerIstiod), drain, labelled}, No, "$ ps undrain pay-1 -n shop"},
		"drained by label":   {[]edit{labelled}, No, "It is drained"},
		"istiod's":           {[]edit{owner(api.OwnerIstiod), down}, No, "istiod writes its health"},
		"awaits an agent":    {[]edit{owner(api.OwnerAgent), pending}, No, "Start pilot-status-agent"},
		"in no service":      {[]edit{unselected}, No, "give it the labels"},
		"services unread":    {[]edit{unselected, func(s *scene) { s.RoutesUnknown = true }}, Yes, "Nothing."},
		"a name, STATIC":     {[]edit{named}, No, "set the resolution of ServiceEntry pay to DNS"},
		"a name, DNS":        {[]edit{named, func(s *scene) { s.service.Spec.Resolution = networking.ServiceEntry_DNS }}, Yes, "Nothing."},
		"resolution NONE":    {[]edit{passthrough, down}, Partly, "callers of ServiceEntry pay still reach it, because with resolution NONE"},
		"without the role":   {[]edit{ofReplicas}, No, "it lacks the role"},
		"another network":    {[]edit{far, down}, No, "It is on the network vms"},
		"our network":        {[]edit{far, down, func(s *scene) { s.Network = "vms" }}, No, "port.\n$ ps probe"},
		"ambient":            {[]edit{ambient, down}, Partly, "ambient callers of ServiceEntry pay still reach it"},
		"ambient, hidden":    {[]edit{ambient, down, func(s *scene) { s.entry.Labels[mesh.RevisionLabel] = mesh.HiddenRevision }}, No, "$ ps probe"},
		"ambient, waypoint":  {[]edit{ambient, down, func(s *scene) { s.NamespaceLabels["istio.io/use-waypoint"] = "w" }}, No, "$ ps probe"},
	} {
		s, model := newScene(t, c.edits)
		s.Object = s.entry
		s.Key = api.KeyOf(api.KindEntry, s.entry)
		s.Stored = api.ReadIstio(s.entry.Status.GetConditions())
		s.Routes = RoutesOf(model, s.entry)
		expect(t, name, s.Situation, c.traffic, c.says)
	}
}

func TestAServiceGetsTrafficThroughItsEndpoints(t *testing.T) {
	pods := func(s *scene) { s.pods = mesh.Pods{"a": "", "b": "", "c": ""} }
	optedIn := func(s *scene) { s.service.Annotations = annotations{api.OptIn: "true"} }
	empty := func(s *scene) {
		s.service.Status.Conditions = []*istiometa.IstioCondition{{Type: api.Healthy, Status: "False", Reason: string(health.NoReadyReplicas)}}
	}
	for name, c := range map[string]struct {
		edits    []edit
		rotation string
		traffic  Answer
		says     string
	}{
		"degraded":        {[]edit{another, down}, "1/2", Partly, "$ ps describe pay-1 -n shop"},
		"all out":         {[]edit{down}, "0/1", No, "pay-1 is out (ConnectionRefused)"},
		"observed":        {[]edit{optIn("observe"), down}, "1/1", Yes, "1 member is failing but kept in."},
		"fails open":      {[]edit{keptIn(api.NonePasses, health.BadStatus, "GET /: status 403"), another}, "2/2", Yes, "turns the probe's request down"},
		"empty":           {[]edit{optedIn, empty, unselected}, "0/0", No, "Check that its labels"},
		"unchecked":       {[]edit{unchecked, pending}, "1/1", Yes, "$ ps enable serviceentry/pay -n shop"},
		"pods":            {[]edit{down, another, pods}, "3/5", Partly, "0 of its 2 members, and to 3 ready pods"},
		"no replica left": {[]edit{optedIn, empty, ofReplicas, another}, "0/0", No, "No member has the role replica"},
		"a name, STATIC":  {[]edit{another, named}, "1/1", Yes, "To send pay-1 traffic, give it an IP address"},
		"resolution NONE": {[]edit{passthrough, another, down}, "1/2", Yes, "Sidecars ignore its members' health"},
		"inline":          {[]edit{optedIn, func(s *scene) { s.service.Spec.WorkloadSelector = nil }}, "", Yes, "$ ps convert serviceentry/pay -n shop"},
	} {
		s, model := newScene(t, c.edits)
		s.Target = nil
		s.Object = s.service
		s.Key = api.KeyOf(api.KindServiceEntry, s.service)
		s.View = model.View(s.Key, s.pods)
		s.Stored = RolledUp(s.View.Service.Stored, s.View)
		expect(t, name, s.Situation, c.traffic, c.says)
		got := ""
		if rotation := RotationOf(s.View); rotation != nil {
			got = fmt.Sprintf("%d/%d", rotation.In, rotation.Total)
		}
		if got != c.rotation {
			t.Errorf("%s: %s are in rotation, want %s", name, got, c.rotation)
		}
	}
}

// The advice reads the prober's messages, so those are real here.
func TestAdviceFitsTheFault(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if status, answers := map[string]int{"/error": 500, "/forbidden": 403}[request.URL.Path]; answers {
			out.WriteHeader(status)
		} else {
			<-request.Context().Done()
		}
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	prober := probe.New(probe.Options{Policy: probe.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}})
	for url, want := range map[string]string{
		server.URL + "/error":     "The application answers with an error",
		server.URL + "/forbidden": "turns the probe's request down",
		server.URL + "/slow":      "answers too slowly",
		closed.URL:                "Nothing listens on that port",
	} {
		result := prober.Probe(t.Context(), bound(t, strings.Replace(url, "127.0.0.1", "", 1), "127.0.0.1"))
		if got := Remedy(health.Verdict{Reason: result.Reason, Message: result.Message}); !strings.Contains(got, want) {
			t.Errorf("%s: the advice is %q", result.Message, got)
		}
	}
	silent := health.Verdict{Reason: health.Timeout, Message: "GET http://192.0.2.1:80/: no connection within 1s"}
	if got := Remedy(silent); !strings.Contains(got, "The host is silent") {
		t.Errorf("for silence, the advice is %q", got)
	}
}

func TestASuggestedProbeCanRunOnTheUsersMachine(t *testing.T) {
	const plain = "$ {program} probe {it} {ns}"
	for text, want := range map[string]string{
		"http://:80":           plain,
		"http://127.0.0.2:80":  plain + " --allow-cidr 127.0.0.2",
		"http://[fe80::1]:80/": plain,
		"{tcpSocket: {port: 80}, tls: {caFile: ca.pem}}":                                             "",
		"{tcpSocket: {port: 80}, mesh: true}":                                                        "",
		"all: [{tcpSocket: {port: 80}}, {redis: {passwordFrom: {secretKeyRef: {name: a, key: b}}}}]": "",
	} {
		spec, err := probe.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		check, err := spec.Bind(probe.Endpoint{Address: "192.0.2.1", Namespace: "shop"})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(probeCommand(check, ""), ""); got != want {
			t.Errorf("%s: the command is %q, want %q", text, got, want)
		}
	}
}

func TestARollUpThatLagsIsCountedAnew(t *testing.T) {
	s, model := newScene(t, []edit{func(s *scene) { s.service.Annotations = annotations{api.OptIn: "true"} }, another, down})
	view := model.View(api.KeyOf(api.KindServiceEntry, s.service), nil)
	for message, want := range map[string]string{
		"2 of 2 healthy":                        "1 of 2 healthy",
		"1 of 2 healthy, 1 failing but kept in": "1 of 2 healthy",
		"1 of 2 healthy; and a note":            "1 of 2 healthy; and a note",
	} {
		stored := api.Stored{Health: health.Verdict{Status: health.Healthy, Reason: health.Degraded, Message: message}, Hold: api.Hold{Reason: health.MassFailure}}
		if got := Recounted(stored, view); got.Health.Message != want || got.Hold.Active() {
			t.Errorf("%q is shown as %q with the hold %q, want %q and none", message, got.Health.Message, got.Hold.Reason, want)
		}
	}
	own := api.Stored{Health: view.Tally.Verdict(), Hold: api.Hold{Reason: api.NotManaged}}
	if got := Recounted(own, view); got != own {
		t.Errorf("a service's own hold became %v", got.Hold)
	}
}

func TestARollUpThatOutlastsItsOptInIsNotCountedAsNoMembers(t *testing.T) {
	s, model := newScene(t, []edit{unchecked})
	stored := api.Stored{Health: health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: "1 of 1 healthy"}, Generation: 1}
	if got := Recounted(stored, model.View(api.KeyOf(api.KindServiceEntry, s.service), nil)); got != stored {
		t.Errorf("a service whose members all get traffic is shown as %+v", got.Health)
	}
}

func TestADrainIsNamedOnce(t *testing.T) {
	for message, want := range map[string]string{
		"drained: upgrade (by ops)":    "Drained: upgrade (by ops)",
		"drained with WorkloadGroup g": "Drained with WorkloadGroup g",
		"in another writer's words":    "Drained (Drained: in another writer's words)",
	} {
		if got := WithCause("Drained", health.Verdict{Reason: health.Drained, Message: message}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
