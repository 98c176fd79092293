package labels

import (
	"encoding/json"
	"strings"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

func describe(value *status.Value) string {
	if value == nil {
		return ""
	}
	keys := value.Annotations
	if keys == nil {
		keys = value.Labels
	}
	text, _ := json.Marshal(keys)
	if value.After != nil {
		return string(text) + " after " + value.After.Status
	}
	return string(text)
}

func passing(t *testing.T) *api.Target {
	t.Helper()
	spec, _ := probe.Connect(80)
	check, err := spec.Bind(probe.Endpoint{Address: "10.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	return &api.Target{
		Generation: 1, Probe: check,
		Stored:  api.Stored{Generation: 1, Health: health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded, Message: check.String() + " succeeded"}},
		Enforce: true, OptedInBy: api.Key{Kind: api.KindService, Name: "pay"},
	}
}

func TestAnOlderMemberIsEnforcedByAStoredPassOfItsProbe(t *testing.T) {
	const enforce = `{"pilot-status/enforced-by":"Service/pay","proxy.istio.io/health-checks-enabled":"True"} after True`
	if got := describe(enforcement(passing(t))); got != enforce {
		t.Errorf("got %s, want %s", got, enforce)
	}
	for name, spoil := range map[string]func(*api.Target){
		"nothing stored":       func(t *api.Target) { t.Stored = api.Stored{} },
		"unproven":             func(t *api.Target) { t.Stored.Health.Reason = health.Unproven },
		"held":                 func(t *api.Target) { t.Stored.Hold.Reason = health.MassFailure },
		"failing":              func(t *api.Target) { t.Stored.Health.Status = health.Unhealthy },
		"another probe's pass": func(t *api.Target) { t.Stored.Health.Message = "TCP connect to 10.0.0.1:81 succeeded" },
		"an older generation":  func(t *api.Target) { t.Generation++ },
		"observe-only":         func(t *api.Target) { t.Enforce = false },
	} {
		target := passing(t)
		if spoil(target); enforcement(target) != nil {
			t.Errorf("%s: got %s", name, describe(enforcement(target)))
		}
	}
}

func TestADrainEnforcesAnyMemberAndAFailureOnlyANewOne(t *testing.T) {
	for name, c := range map[string]struct {
		reason, hold             health.Reason
		isNew, drained, enforced bool
	}{
		"a new member fails":           {reason: health.Timeout, isNew: true, enforced: true},
		"a new member's agent is lost": {reason: health.AgentLost, isNew: true, enforced: true},
		"the rule holds a new member":  {reason: health.MassFailure, hold: health.MassFailure, isNew: true},
		"an old failure under a hold":  {reason: health.Timeout, hold: health.Unproven, isNew: true},
		"an older member fails":        {reason: health.Timeout},
		"an older member is drained":   {reason: health.Drained, drained: true, enforced: true},
		"a drain has ended":            {reason: health.Drained, isNew: true},
	} {
		target := passing(t)
		target.Stored.Health = health.Verdict{Status: health.Unhealthy, Reason: c.reason}
		target.Stored.Hold.Reason = c.hold
		target.FailureEnforces = c.isNew
		if c.drained {
			target.Drain = "drained"
		}
		if got := describe(enforcement(target)); strings.HasSuffix(got, `"True"} after False`) != c.enforced {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnOptInThatArrivesMeanwhileIsNotOverwritten(t *testing.T) {
	k, producer := newKeeper()
	k.Put(&istiov1.WorkloadEntry{}, passing(t))
	allowed := producer.value().Allowed
	if !allowed(&metav1.ObjectMeta{}) || allowed(&metav1.ObjectMeta{Annotations: map[string]string{api.OptIn: ""}}) {
		t.Error("want the write allowed only while the entry has no value of its own")
	}
}

func TestTheRoutableLabelFollowsStoredHealthOfEnforcedEntries(t *testing.T) {
	const out, in = `{"pilot-status/routable":"false"} after False`, `{"pilot-status/routable":null}`
	for _, c := range []struct {
		routable, enforced, overridden bool
		stored                         health.Status
		want                           string
	}{
		{true, true, false, health.Unhealthy, out},
		{true, true, true, health.Unhealthy, ""},
		{true, true, true, health.Healthy, in},
		{true, true, true, health.Undecided, ""},
		{true, true, false, health.Undecided, ""},
		{true, false, false, health.Unhealthy, ""},
		{true, false, true, health.Unhealthy, in},
		{false, true, false, health.Unhealthy, ""},
	} {
		target := &api.Target{Routable: c.routable, Enforced: c.enforced, Overridden: c.overridden, Stored: api.Stored{Health: health.Verdict{Status: c.stored}}}
		if got := describe(routability(target)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnEntryIsHiddenOnlyWhileItIsOut(t *testing.T) {
	const hide, show = `{"istio.io/rev":"pilot-status-out"}`, `{"istio.io/rev":null}`
	up := api.Stored{Health: health.Verdict{Status: health.Healthy}}
	down := api.Stored{Health: health.Verdict{Status: health.Unhealthy}}
	for name, c := range map[string]struct {
		target api.Target
		want   string
	}{
		"it fails":               {api.Target{Hides: true, Enforced: true, Stored: down}, hide + " after False"},
		"it is hidden already":   {api.Target{Hides: true, Enforced: true, Stored: down, Hidden: true}, ""},
		"it passes":              {api.Target{Hides: true, Enforced: true, Stored: up, Hidden: true}, show},
		"its health is erased":   {api.Target{Hides: true, Enforced: true, Hidden: true}, ""},
		"it is only observed":    {api.Target{Hides: true, Stored: down}, ""},
		"it is disabled":         {api.Target{Hides: true, Stored: down, Hidden: true}, show},
		"it may not be hidden":   {api.Target{Enforced: true, Stored: down}, ""},
		"it may no longer be":    {api.Target{Enforced: true, Stored: down, Hidden: true}, show},
		"a drain is on its way":  {api.Target{Hides: true, Drain: "drained"}, ""},
		"it is drained by label": {api.Target{Hides: true, Drain: "drained", Draining: true}, hide},
		"a typo hides its drain": {api.Target{Hides: true, Hidden: true, DrainInDoubt: true}, ""},
		"the drain is not ours":  {api.Target{Hides: true, Draining: true}, ""},
	} {
		if got := describe(hiding(&c.target)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
