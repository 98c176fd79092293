package gateways

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

type fakeCore map[api.Key]*api.Target

func (l fakeCore) Put(target *api.Target) { l[target.Key] = target }
func (l fakeCore) Delete(key api.Key)     { delete(l, key) }

func (fakeCore) Corroborate([]api.Key, []*api.Target, func(api.Corroboration)) {}

// rig runs the part of a Reporter between a list of instances and the core.
type rig struct {
	*Reporter
	t    *testing.T
	core fakeCore
}

func newRig(t *testing.T) rig {
	core := fakeCore{}
	return rig{&Reporter{work: kube.NewWorklist[api.Key](), probes: newProbes(core)}, t, core}
}

func (r rig) gateway(name, probeText string) *gateway {
	spec, problem := parseProbe(probeText)
	if problem.Active() {
		r.t.Fatal(problem)
	}
	return &gateway{key: api.Key{Kind: api.KindGateway, Name: name}, spec: spec}
}

func (r rig) tell(address string, decision api.Decision) {
	for _, target := range r.core {
		if target.Address == address {
			r.Decided(target, &decision)
			return
		}
	}
	r.t.Fatalf("%s is not probed", address)
}

func (r rig) expect(g *gateway, instances []instance, want string, probed ...string) {
	r.t.Helper()
	found := sumUp(r.ask(g, instances, false), instanceList{instances, "none"})
	if got := strings.TrimSpace(fmt.Sprint(found.verdict.Status, " ", found.verdict.Reason, found.hold.Reason)); got != want {
		r.t.Errorf("the Gateway is %q, want %q", got, want)
	}
	var addresses []string
	for target := range maps.Values(r.core) {
		addresses = append(addresses, target.Address)
	}
	if slices.Sort(addresses); !slices.Equal(addresses, probed) {
		r.t.Errorf("probing %v, want %v", addresses, probed)
	}
}

func said(s health.Status) api.Decision { return api.Decision{Health: health.Verdict{Status: s}} }

func heldFor(reason health.Reason) api.Decision {
	return api.Decision{Health: health.Verdict{Status: health.Healthy}, Hold: api.Hold{Reason: reason}}
}

func TestAnInstanceIsProbedOncePerDistinctProbeWhileAGatewayUsesIt(t *testing.T) {
	const ip = "10.0.0.1"
	r, one := newRig(t), []instance{instanceAt("ns", ip)}
	plain, respelled, other := r.gateway("a", ""), r.gateway("b", "httpGet: {port: 15021, path: healthz/ready}"), r.gateway("c", "tcp://:80")
	r.expect(plain, one, "", ip)
	r.tell(ip, said(health.Healthy))
	r.expect(respelled, one, "True ProbeSucceeded", ip)
	r.expect(other, one, "", ip, ip)
	r.expect(other, nil, "False NoReadyReplicas", ip)
	r.expect(plain, nil, "False NoReadyReplicas", ip)
	r.expect(respelled, nil, "False NoReadyReplicas")
}

func TestInstancesStartFromTheStoredHealthAndOnlyTheirOwnAnswersCount(t *testing.T) {
	const a, b = "10.0.0.1", "10.0.0.2"
	r := newRig(t)
	g, two := r.gateway("a", ""), []instance{instanceAt("ns", a), instanceAt("ns", b)}
	g.decision = said(health.Healthy)
	r.expect(g, two, "", a, b)
	for _, target := range r.core {
		if target.Stored.Health.Status != health.Healthy {
			t.Errorf("%s starts from %v", target.Address, target.Stored)
		}
	}
	r.tell(a, said(health.Unhealthy))
	r.tell(b, api.Decision{Health: health.Verdict{Status: health.Healthy}, Inherited: true})
	r.expect(g, two, "", a, b)
	r.tell(b, heldFor(health.MassFailure))
	r.expect(g, two, "MassFailure", a, b)
	r.tell(a, said(health.Healthy))
	r.expect(g, two, "True Degraded", a, b)
}

func TestADualStackPodIsProbedOnTheAddressThatWorks(t *testing.T) {
	const v4, v6 = "10.0.0.1", "fd00::1"
	r := newRig(t)
	g, dual := r.gateway("a", ""), []instance{{name: "p", uid: "1", addresses: []string{v6, v4}}}
	r.expect(g, dual, "", v6)
	r.tell(v6, heldFor(health.AddressNotAllowed))
	r.expect(g, dual, "", v4, v6)
	r.tell(v4, said(health.Healthy))
	r.expect(g, dual, "True ProbeSucceeded", v4, v6)
	r.expect(g, dual, "True ProbeSucceeded", v4)

	r.tell(v4, heldFor(health.MassFailure))
	r.expect(g, dual, "", v4, v6)
	r.tell(v6, said(health.Unhealthy))
	r.expect(g, dual, "MassFailure", v4, v6)
	r.tell(v4, said(health.Unhealthy))
	r.tell(v6, heldFor(health.AddressNotAllowed))
	r.expect(g, dual, "False NoReadyReplicas", v4, v6)
}

func TestOurConditionsLeaveRoomForTheGatewaysController(t *testing.T) {
	wanted := withinLimit{api.Decision{Hold: api.Hold{Reason: health.InvalidProbe}}.Conditions(api.KindGateway, 1)}
	for foreign, want := range map[int][]string{3: {api.Held, api.PrefixedHealthy}, 4: {api.PrefixedHealthy}, 5: nil} {
		list := []status.Condition{{Type: "Accepted"}, {Type: "Programmed"}}
		for i := range foreign {
			list = append(list, status.Condition{Type: fmt.Sprint("example.com/C", i)})
		}
		stored, err := json.Marshal(list)
		if err != nil {
			t.Fatal(err)
		}
		changes, err := wanted.Merge(status.Fields{"conditions": stored}, time.Now())
		if want == nil {
			if err == nil || !strings.Contains(err.Error(), "no room") {
				t.Errorf("with %d foreign conditions: %v, want a refusal", foreign, err)
			}
			continue
		}
		var merged []status.Condition
		if err := json.Unmarshal(changes["conditions"], &merged); err != nil {
			t.Fatal(err)
		}
		var added []string
		for _, c := range merged[len(list):] {
			added = append(added, c.Type)
		}
		if diff := cmp.Diff(want, added); diff != "" {
			t.Errorf("with %d foreign conditions:\n%s", foreign, diff)
		}
	}
}
