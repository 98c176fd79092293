package gatewayapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

func merged(t rapid.TB, stored status.Fields, wanted status.Merger) (status.Fields, bool) {
	changes, err := wanted.Merge(stored, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	result := status.Fields{}
	maps.Copy(result, stored)
	maps.Copy(result, changes)
	return result, len(changes) > 0
}

// shuffled reorders every list in a JSON value.
func shuffled(t *rapid.T, raw json.RawMessage) json.RawMessage {
	var (
		items  []json.RawMessage
		object map[string]json.RawMessage
		err    error
	)
	switch {
	case json.Unmarshal(raw, &items) == nil && len(items) > 0:
		for i := range items {
			items[i] = shuffled(t, items[i])
		}
		raw, err = json.Marshal(rapid.Permutation(items).Draw(t, "order"))
	case json.Unmarshal(raw, &object) == nil:
		for _, key := range []string{"conditions", "supportedKinds"} {
			if object[key] != nil {
				object[key] = shuffled(t, object[key])
			}
		}
		raw, err = json.Marshal(object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func drawConditions(t *rapid.T) []status.Condition {
	fault := rapid.SampledFrom([]finding{{}, {"Bad", "bad"}})
	return []status.Condition{stamp(1).unless(fault.Draw(t, "fault"), accepted, "ok"), stamp(1).unless(fault.Draw(t, "fault"), resolvedRefs, "ok")}
}

func drawNames(t *rapid.T) []string {
	return rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.ID).Draw(t, "names")
}

func listenerOf(name string, protocol gatewayv1.ProtocolType, attached int) item {
	listener := &gatewayv1.Listener{Name: gatewayv1.SectionName(name), Protocol: protocol}
	evaluated, _ := new(view).evaluateListener(listenerGroup{gateway: &gatewayv1.Gateway{}}, listener, finding{}, attached)
	return evaluated
}

func TestEmptyValuesAreWrittenOnlyWhereASchemaRequiresThemOrTheyReplaceOthers(t *testing.T) {
	wanted := together{values{"attachedListenerSets": 0, "addresses": []address{}}, listenerList([]item{listenerOf("dns", "UDP", 0)})}
	stored, _ := merged(t, nil, wanted)
	for _, part := range []string{`"supportedKinds":[]`, `"attachedRoutes":0`} {
		if len(stored) != 1 || !bytes.Contains(stored["listeners"], []byte(part)) {
			t.Errorf("want only listeners, with %s: %s", part, stored)
		}
	}
	// A cache leaves an empty list out.
	stored["listeners"] = bytes.ReplaceAll(stored["listeners"], []byte(`,"supportedKinds":[]`), nil)
	if _, changed := merged(t, stored, wanted); changed {
		t.Error("an empty list is written again")
	}
	stored["attachedListenerSets"] = []byte("2")
	stored["addresses"] = []byte(`[{"value":"192.0.2.1"}]`)
	if stored, _ = merged(t, stored, wanted); string(stored["attachedListenerSets"]) != "0" || string(stored["addresses"]) != "[]" {
		t.Errorf("what has gone is still stored: %s", stored)
	}
}

func TestRouteStatusConvergesInAnyOrderAndKeepsForeignParentsAsTheyAre(t *testing.T) {
	const foreign = `{"future":1.50,"parentRef":{"name":"a"},"controllerName":"example.com/other","conditions":[]}`
	draw := func(t *rapid.T) list {
		wanted, _ := (&view{controllers: api.IstioControllers()}).evaluateRoute(&route{})
		for _, name := range drawNames(t) {
			wanted.addParent(gatewayv1.ParentReference{Name: gatewayv1.ObjectName(name)}, api.IngressController, drawConditions(t)...)
		}
		return wanted
	}
	rapid.Check(t, func(t *rapid.T) {
		stored, _ := merged(t, status.Fields{"parents": []byte("[" + foreign + "]")}, draw(t))
		wanted := draw(t)
		stored, _ = merged(t, stored, wanted)
		if bytes.Count(stored["parents"], []byte("parentRef")) != len(wanted.items)+1 || !bytes.Contains(stored["parents"], []byte(foreign)) {
			t.Fatalf("want %d parents and the foreign one: %s", len(wanted.items), stored["parents"])
		}
		if _, changed := merged(t, status.Fields{"parents": shuffled(t, stored["parents"])}, wanted); changed {
			t.Fatal("equal content is written again")
		}
	})
}

func TestGatewayStatusConvergesInAnyOrderAndKeepsForeignConditionsWithTheirListener(t *testing.T) {
	const foreign = `{"type":"example.com/Checked","status":"True"}`
	draw := func(t *rapid.T) together {
		var addresses []address
		var listeners []item
		for _, name := range append(drawNames(t), "kept") {
			addresses = append(addresses, address{gatewayv1.HostnameAddressType, name})
			protocol := rapid.SampledFrom([]gatewayv1.ProtocolType{"UDP", "TCP", "HTTP"}).Draw(t, "protocol")
			listeners = append(listeners, listenerOf(name, protocol, rapid.IntRange(0, 1).Draw(t, "routes")))
		}
		return together{conditionsOf(drawConditions(t)...), values{"addresses": addresses}, listenerList(listeners)}
	}
	rapid.Check(t, func(t *rapid.T) {
		stored, _ := merged(t, status.Fields{"listeners": []byte(`[{"name":"kept","future":1,"conditions":[` + foreign + `]}]`)}, draw(t))
		wanted := draw(t)
		want := len(wanted[2].(list).items)
		stored, _ = merged(t, stored, wanted)
		var listeners []json.RawMessage
		if err := json.Unmarshal(stored["listeners"], &listeners); err != nil || len(listeners) != want {
			t.Fatalf("want %d listeners: %s (%v)", want, stored["listeners"], err)
		}
		for _, part := range []string{foreign, `"name":"kept"`, `"future":1`} {
			if !bytes.Contains(listeners[0], []byte(part)) {
				t.Fatalf("%s is gone from %s", part, listeners[0])
			}
		}
		for _, field := range []string{"addresses", "conditions", "listeners"} {
			stored[field] = shuffled(t, stored[field])
		}
		if _, changed := merged(t, stored, wanted); changed {
			t.Fatal("equal content is written again")
		}
	})
}

func TestParentsThatCannotBeJudgedAreNotPruned(t *testing.T) {
	stored := status.Fields{"parents": []byte(`[{"parentRef":{"name":"set","kind":"ListenerSet"},"controllerName":"istio.io/gateway-controller"}]`)}
	v := view{controllers: api.IstioControllers()}
	v.listenerSet = func(types.NamespacedName) *gatewayv1.ListenerSet {
		v.doubt = "it cannot be listed"
		return nil
	}
	r := &route{parents: []gatewayv1.ParentReference{{Name: "set", Kind: new(gatewayv1.Kind("ListenerSet"))}}}
	for _, wantChange := range []bool{false, true} {
		wanted, _ := v.evaluateRoute(r)
		if _, changed := merged(t, stored, wanted); changed != wantChange {
			t.Errorf("with the parents %v the status changes: %t", r.parents, changed)
		}
		r.parents = nil
	}
}

func TestAncestorsPastTheLimitAreLeftOut(t *testing.T) {
	wanted := (&view{controllers: api.IstioControllers()}).evaluatePolicy(&gatewayv1.BackendTLSPolicy{})
	for _, name := range "abcdefghijklmnopqrst" {
		wanted.addParent(gatewayv1.ParentReference{Name: gatewayv1.ObjectName(name)}, api.IngressController)
	}
	stored, _ := merged(t, status.Fields{"ancestors": []byte(`[{"ancestorRef":{"name":"z"},"controllerName":"example.com/other"}]`)}, wanted)
	if list := stored["ancestors"]; bytes.Count(list, []byte("ancestorRef")) != 16 || !bytes.Contains(list, []byte("example.com/other")) {
		t.Errorf("want 16 ancestors, with the foreign one: %s", list)
	}
	if _, changed := merged(t, stored, wanted); changed {
		t.Error("a full list is written again")
	}
}
