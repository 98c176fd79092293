package steer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const on = api.OptIn + ": 'true', "

func decode(t *testing.T, kind api.Kind, format string, args ...any) *fleet.Object {
	t.Helper()
	raw := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &raw.Object); err != nil {
		t.Fatal(err)
	}
	raw.SetKind(kind.Info().ObjectKind)
	raw.SetNamespace("shop")
	raw.SetGeneration(1)
	o, err := fleet.NewObject(kind, raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func status(message string) string {
	return fmt.Sprintf("status: {conditions: [{type: Healthy, status: 'True', reason: ProbeSucceeded, observedGeneration: 1, message: %q}]}", message)
}

func member(t *testing.T, name, annotations, message string) *fleet.Object {
	return decode(t, api.KindEntry, "{metadata: {name: %s, annotations: {%s}}, spec: {address: 192.0.2.1, labels: {app: pay}}, %s}", name, annotations, status(message))
}

func service(t *testing.T, annotations string) *fleet.Object {
	return decode(t, api.KindServiceEntry, "{metadata: {name: pay, annotations: {%s}}, spec: {resolution: STATIC, workloadSelector: {labels: {app: pay}}, ports: [{number: 80}]}, %s}",
		annotations, status("all healthy"))
}

func TestOnlyAResultOfThePresentProbeEndsAWait(t *testing.T) {
	const old = "GET http://192.0.2.1:81/old succeeded"
	for probe, want := range map[string]State{
		"http://:81/old": Done,
		"http://:81/new": Waiting,
		"htp://:81/old":  Waiting,
		"{httpGet: {port: 81, path: /old}, expect: {status: [204]}}": Waiting,
	} {
		pay, entry := service(t, on+api.Probe+": '"+probe+"'"), member(t, "a", on, old)
		around := fleet.Among(pay, entry)
		for name, move := range map[string]Move{
			"wait for the entry":   Healthy.Await(around, entry, entry),
			"wait for the service": Healthy.Await(around, pay, pay),
			"undrain --wait":       Draining{Wait: true}.Undrain(around, entry, entry),
		} {
			if move.State != want {
				t.Errorf("%s, with %s on the service: got %+v, want %+v", name, probe, move, want)
			}
		}
	}
}

func TestADrainsRisks(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const floor, theirs = api.MinHealthy + ": '2'", on + api.Drain + ": disk, " + api.DrainedBy + ": them"
	pending := func(at time.Time) string { return on + api.DrainPending + ": '" + NewIntent(at) + "'" }
	for name, c := range map[string]struct{ service, a, b, c, want string }{
		"room above the floor":    {floor, on, on, on, ""},
		"below the floor":         {floor, on, theirs, on, "serviceentry shop/pay would keep 1 of its 3 endpoints"},
		"below a percentage":      {api.MinHealthy + ": 70%", on, on, on, "would keep 2 of its 3 endpoints"},
		"the last one":            {"", on, theirs, theirs, "no passing endpoint left"},
		"a drain that has ended":  {floor, on, theirs + ", " + api.DrainUntil + ": '2001-01-01T00:00:00Z'", on, ""},
		"a drain by the label":    {floor, on, api.Drain + ": ''", on, "would keep 1"},
		"another run's intent":    {floor, on, pending(now), on, "would keep 1"},
		"an intent that lapsed":   {floor, on, pending(now.Add(-time.Hour)), on, ""},
		"somebody else's drain":   {"", theirs, on, on, "entry shop/a is already drained: disk (by them); a second drain replaces"},
		"the same drain repeated": {floor, on + api.Drain + ": ours, " + api.DrainedBy + ": us", theirs, on, ""},
	} {
		plans := Draining{Reason: "ours", By: "us", Now: now, Intent: NewIntent(now)}
		a := member(t, "a", api.DrainPending+": '"+plans.Intent+"', "+c.a, connected)
		around := fleet.Among(service(t, c.service), a, member(t, "b", c.b, connected), member(t, "c", c.c, connected))
		plans.Lookups = lookups(0, nil)
		risks := plans.DrainRisks(around, []*fleet.Object{a})
		if len(risks) != min(1, len(c.want)) || !strings.Contains(fmt.Sprint(risks), c.want) {
			t.Errorf("%s: got %q, want %q", name, risks, c.want)
		}
	}
}

func lookups(pods int, namespaceLabels map[string]string) Lookups {
	return Lookups{
		ReadyPods: func(services []*fleet.Object) map[api.Key]int {
			ready := map[api.Key]int{}
			for _, service := range services {
				ready[service.Key] = pods
			}
			return ready
		},
		NamespaceLabels: func(string) map[string]string { return namespaceLabels },
	}
}

func TestWhoIsLeftAfterADrainAndWhoIgnoresIt(t *testing.T) {
	const static, sound, routable = "resolution: STATIC, ", "spec: {address: 192.0.2.2, labels: {app: pay}}, ", ", " + api.Routable + ": 'true'"
	const none = "no passing endpoint left"
	const identity = ", security.istio.io/tlsMode: istio"
	ambient := map[string]string{"istio.io/dataplane-mode": "ambient"}
	held := func(reason string) string {
		return strings.Replace(status(connected), "}]}", "}, {type: pilot-status/Held, status: 'True', reason: "+reason+"}]}", 1)
	}
	for name, c := range map[string]struct {
		resolution, labels, optIn, other string
		lookups                          Lookups
		want                             string
	}{
		"one that passes":            {static, "", on, sound + status(connected), lookups(0, nil), ""},
		"one that fails open":        {static, "", on, sound + held("MassFailure"), lookups(0, nil), none},
		"one under an unproven edit": {static, "", on, sound + held("Unproven"), lookups(0, nil), none},
		"one that a peer reaches":    {static, "", on, sound + held("Disputed"), lookups(0, nil), ""},
		"one with no result":         {static, "", on, sound, lookups(0, nil), none},
		"one that istiod drops":      {static, "", on, "spec: {address: b.test, labels: {app: pay}}, " + status(connected), lookups(0, nil), none},
		"a ready pod":                {static, "", on, sound, lookups(1, nil), ""},
		"resolution NONE":            {"", "", on, sound, lookups(1, nil), "sidecars that call serviceentry shop/pay ignore health"},
		"ambient":                    {static, "", on, sound, lookups(1, ambient), ""},
		"ambient, with an identity":  {static, identity, on, sound, lookups(1, ambient), "ambient callers of serviceentry shop/pay would still reach a"},
		"ambient, routable":          {static, identity + routable, on, sound, lookups(1, ambient), ""},
		"ambient, by the label":      {static, routable, "", sound, lookups(1, ambient), ""},
		"an identity, by the label":  {static, identity + routable, "", sound, lookups(1, ambient), "ambient callers"},
	} {
		pay := decode(t, api.KindServiceEntry, "{metadata: {name: pay}, spec: {%sworkloadSelector: {labels: {app: pay%s}}, ports: [{number: 80}]}}", c.resolution, c.labels)
		a := decode(t, api.KindEntry, "{metadata: {name: a, annotations: {%s}}, spec: {address: 192.0.2.1, labels: {app: pay%s}}, %s}", c.optIn, c.labels, status(connected))
		b := decode(t, api.KindEntry, "{metadata: {name: b, annotations: {%s}}, %s}", on, c.other)
		risks := Draining{Lookups: c.lookups}.DrainRisks(fleet.Among(pay, a, b), []*fleet.Object{a})
		if len(risks) != min(1, len(c.want)) || !strings.Contains(fmt.Sprint(risks), c.want) {
			t.Errorf("%s: got %q, want %q", name, risks, c.want)
		}
	}
}

func TestJoiningSomebodyElsesDrainNeverShortensIt(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2030, 1, 1, hour, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		by, until  string
		ours, want time.Time
	}{
		{"them", "2030-01-01T05:00:00Z", at(2), at(5)},
		{"them", "2030-01-01T05:00:00Z", at(7), at(7)},
		{"them", "2030-01-01T05:00:00Z", time.Time{}, time.Time{}},
		{"them", "", at(2), time.Time{}},
		{"us", "2030-01-01T05:00:00Z", at(2), at(2)},
	} {
		entry := member(t, "a", fmt.Sprintf("%s%s: disk, %s: %s, %s: '%s'", on, api.Drain, api.DrainedBy, c.by, api.DrainUntil, c.until), connected)
		move := Draining{By: "us", Now: at(0), Until: c.ours}.Drain(fleet.Among(), entry, entry)
		got := api.ReadDrain(entry.Key, entry.With(move.Edit.Annotations).GetAnnotations())
		if !got.Until.Equal(c.want) || got.By != c.by || got.Reason != "disk" {
			t.Errorf("%+v: the drain becomes %s", c, got)
		}
	}
}

func TestOnlyAGatewayWhosePodsWouldRestartIsWarnedOf(t *testing.T) {
	for spec, want := range map[string]int{
		"gatewayClassName: istio":                                                1,
		"gatewayClassName: istio-waypoint":                                       1,
		"gatewayClassName: istio-remote":                                         0,
		"gatewayClassName: istio, addresses: [{type: Hostname, value: ingress}]": 0,
		"gatewayClassName: istio, infrastructure: {annotations: {a: b}}":         0,
	} {
		gateways := []*fleet.Object{decode(t, api.KindGateway, "{metadata: {name: edge}, spec: {%s}}", spec)}
		if on, off := Restarts(fleet.Among(), gateways, OptIn{}.Enable), Restarts(fleet.Among(), gateways, OptIn{}.Disable); len(on) != want || len(off) != 0 {
			t.Errorf("%s: enable warns %q, and disable, which changes nothing, %q", spec, on, off)
		}
	}
}

func TestAProbeThatFluxWillRemoveIsWarnedOf(t *testing.T) {
	for manager, want := range map[string]int{"kubectl-annotate": 1, "kustomize-controller": 0, "pilot-status-cli": 0} {
		entry := decode(t, api.KindEntry, `{metadata: {name: a, labels: {kustomize.toolkit.fluxcd.io/name: shop}, annotations: {%[1]s: "tcp://:1"},
			managedFields: [{manager: %[2]s, fieldsV1: {"f:metadata": {"f:annotations": {"f:%[1]s": {}}}}}]}}`, api.Probe, manager)
		if got := LostProbes([]*fleet.Object{entry}); len(got) != want {
			t.Errorf("set by %s: got %q", manager, got)
		}
	}
}

func TestCleanUpRemovesOurDrainingLabelOnceTheDrainHasEnded(t *testing.T) {
	for _, c := range []struct {
		label, until string
		removed      bool
	}{{api.OurDrainingValue, "2001", true}, {api.OurDrainingValue, "2999", false}, {"theirs", "2001", false}} {
		entry := decode(t, api.KindEntry, "{metadata: {name: a, labels: {%s: %s}, annotations: {%s: '', %s: '%s-01-01T00:00:00Z'}}}",
			mesh.DrainingLabel, c.label, api.Drain, api.DrainUntil, c.until)
		if _, removed := CleanUp(fleet.Among(), entry, entry).Edit.Labels[mesh.DrainingLabel]; removed != c.removed {
			t.Errorf("%+v: removed is %t", c, removed)
		}
	}
}

func TestCleanUpRemovesOnlyARollUpThatIsStored(t *testing.T) {
	for conditions, want := range map[string]State{"": Done, "{type: pilot-status/Healthy, status: 'True'}": Editing} {
		pay := decode(t, api.KindService, "{metadata: {name: pay}, spec: {selector: {app: pay}, ports: [{port: 80}]}, status: {conditions: [%s]}}", conditions)
		around := fleet.Among(pay, member(t, "a", on, connected))
		pay = around.Complete(pay)
		if move := CleanUp(around, pay, pay); move.State != want {
			t.Errorf("with the conditions [%s]: got %+v, want state %d", conditions, move, want)
		}
	}
}
