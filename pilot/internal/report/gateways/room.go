package gateways

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// maxConditions is the limit of the schema of a Gateway API Gateway.
const maxConditions = 8

// withinLimit is a status.Merger for our conditions on a Gateway API Gateway. It never
// takes a place that the Gateway's own controller needs, whose whole write would fail.
// With room for one condition, the hold is left out.
type withinLimit struct{ wanted status.Conditions }

func (w withinLimit) Merge(stored status.Fields, now time.Time) (status.Fields, error) {
	var present []struct{ Type string }
	if list := stored["conditions"]; len(list) > 0 {
		if err := json.Unmarshal(list, &present); err != nil {
			return nil, fmt.Errorf("the stored conditions are malformed: %w", err)
		}
	}
	others := map[string]bool{
		string(gatewayv1.GatewayConditionAccepted):     true,
		string(gatewayv1.GatewayConditionProgrammed):   true,
		string(gatewayv1.GatewayConditionResolvedRefs): true,
	}
	var hasHealth bool
	for _, c := range present {
		if c.Type != api.PrefixedHealthy && c.Type != api.Held {
			others[c.Type] = true
		}
		hasHealth = hasHealth || c.Type == api.PrefixedHealthy
	}
	wanted := w.wanted
	switch room := maxConditions - len(others); {
	case room < 1 && !hasHealth: // One that is there must not be left to go stale.
		return nil, fmt.Errorf("no room for %s: a Gateway holds %d conditions, and other controllers need them all", api.PrefixedHealthy, maxConditions)
	case room < 2:
		wanted.Set = slices.DeleteFunc(slices.Clone(wanted.Set), func(c status.Condition) bool { return c.Type == api.Held })
		wanted.Remove = []string{api.Held}
	}
	return wanted.Merge(stored, now)
}
