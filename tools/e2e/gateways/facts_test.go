package gateways

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const istioController = "istio.io/gateway-controller"

// facts is a Gateway API status without its messages and times, in the form of
// {"listener http Accepted": "True Accepted", "listener http attachedRoutes": "1"}.
// A condition about another generation than the object's ends in " (stale)".
type facts map[string]string

func factsOf(object *unstructured.Unstructured) (facts, error) {
	var status struct {
		gatewayv1.GatewayStatus
		gatewayv1.RouteStatus
		gatewayv1.PolicyStatus
	}
	encoded, err := json.Marshal(object.Object["status"])
	if err := errors.Join(err, json.Unmarshal(encoded, &status)); err != nil {
		return nil, err
	}
	all := facts{}
	add := func(prefix string, conditions []metav1.Condition) {
		for _, c := range conditions {
			if all[prefix+c.Type] = string(c.Status) + " " + c.Reason; c.ObservedGeneration != object.GetGeneration() {
				all[prefix+c.Type] += " (stale)"
			}
		}
	}
	add("", status.Conditions)
	for _, address := range status.Addresses {
		all["addresses"] = strings.TrimSpace(all["addresses"] + " " + string(*address.Type) + ":" + address.Value)
	}
	for _, listener := range status.Listeners {
		prefix := "listener " + string(listener.Name) + " "
		add(prefix, listener.Conditions)
		var kinds []string
		for _, kind := range listener.SupportedKinds {
			kinds = append(kinds, string(kind.Kind))
		}
		all[prefix+"supportedKinds"] = cmp.Or(strings.Join(slices.Sorted(slices.Values(kinds)), " "), "none")
		all[prefix+"attachedRoutes"] = strconv.Itoa(int(listener.AttachedRoutes))
	}
	for _, parent := range status.Parents {
		name := string(parent.ParentRef.Name)
		if section := ptr.Deref(parent.ParentRef.SectionName, ""); section != "" {
			name += "/" + string(section)
		}
		if port := parent.ParentRef.Port; port != nil {
			name += ":" + strconv.Itoa(int(*port))
		}
		if parent.ControllerName != istioController {
			name += " of " + string(parent.ControllerName)
		}
		add("parent "+name+" ", parent.Conditions)
	}
	for _, ancestor := range status.Ancestors {
		name := string(ancestor.AncestorRef.Name)
		if section := ptr.Deref(ancestor.AncestorRef.SectionName, ""); section != "" {
			name += "/" + string(section)
		}
		if ancestor.ControllerName != istioController {
			name += " of " + string(ancestor.ControllerName)
		}
		add("ancestor "+name+" ", ancestor.Conditions)
	}
	if sets := ptr.Deref(status.AttachedListenerSets, 0); sets > 0 {
		all["attachedListenerSets"] = strconv.Itoa(int(sets))
	}
	return all, nil
}

// satisfy returns nil if f has all the wanted facts. An empty one must be absent, and a
// lone True or False takes any reason.
func (f facts) satisfy(want facts) error {
	var faults []error
	for _, key := range slices.Sorted(maps.Keys(want)) {
		status, reason, _ := strings.Cut(f[key], " ")
		if f[key] != want[key] && (status != want[key] || strings.Contains(reason, " ")) {
			faults = append(faults, fmt.Errorf("%s is %q, want %q", key, f[key], want[key]))
		}
	}
	return errors.Join(faults...)
}

func waitFacts(object harness.Object, want facts) {
	object.WaitUntil(func(stored *unstructured.Unstructured) error {
		got, err := factsOf(stored)
		return cmp.Or(err, got.satisfy(want))
	})
}

func httpRoute(env *harness.Env, name, spec string) harness.Object {
	env.T.Helper()
	env.Apply("{apiVersion: %s, kind: HTTPRoute, metadata: {name: %s}, spec: {%s}}", gatewayAPI, name, spec)
	return env.Object(gatewayAPI, "httproutes", name)
}
