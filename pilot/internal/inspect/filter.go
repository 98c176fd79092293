package inspect

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// stateHeld selects held objects, whatever their State.
	stateHeld = "held"
	// stateDegraded selects the services and gateways that are healthy only in part.
	stateDegraded = "degraded"
	// stateFailing selects by Summary.Failing.
	stateFailing = "failing"
)

// filter is a view's query string. The zero value selects everything, as JSON.
type filter struct {
	kind            api.Kind
	namespace, name string
	state           State
	table           bool
}

// parseFilter refuses what it does not know: a misspelt parameter that was ignored
// would pass for an answer.
func parseFilter(query string) (filter, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return filter{}, fmt.Errorf("the query is malformed: %w", err)
	}
	var f filter
	for _, parameter := range slices.Sorted(maps.Keys(values)) {
		if len(values[parameter]) > 1 {
			return filter{}, fmt.Errorf("the parameter %q is given more than once", parameter)
		}
		value := values.Get(parameter)
		switch parameter {
		case "namespace", "ns":
			f.namespace = value
		case "name":
			f.name = value
		case "kind":
			f.kind, err = parseKind(value)
		case "state":
			f.state, err = oneOf("state", value, StateHealthy, StateUnhealthy, StateDrained, StatePending, stateHeld, stateDegraded, stateFailing)
		case "format":
			value, err = oneOf("format", value, "json", "table")
			f.table = value == "table"
		default:
			err = fmt.Errorf("unknown parameter %q: use namespace, name, kind, state or format", parameter)
		}
		if err != nil {
			return filter{}, err
		}
	}
	return f, nil
}

// kinds returns the kinds of the objects that are shown.
func kinds() (shown []api.Kind) {
	for _, info := range api.Kinds() {
		if info.ObjectKind != "" {
			shown = append(shown, info.Kind)
		}
	}
	return shown
}

func isService(kind api.Kind) bool { return explain.Subject{Key: api.Key{Kind: kind}}.IsService() }
func isGateway(kind api.Kind) bool { return explain.Subject{Key: api.Key{Kind: kind}}.IsGateway() }

func parseKind(text string) (api.Kind, error) { return oneOf("kind", text, kinds()...) }

// oneOf returns the choice that text spells, in any letter case.
func oneOf[T ~string](what, text string, choices ...T) (T, error) {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if strings.EqualFold(text, string(choice)) {
			return choice, nil
		}
		names[i] = string(choice)
	}
	return "", fmt.Errorf("unknown %s %q: use one of %s", what, text, strings.Join(names, ", "))
}

func (f filter) selectsKey(key api.Key) bool {
	return (f.kind == "" || f.kind == key.Kind) && f.selectsName(key.Namespace, key.Name)
}

func (f filter) selectsState(s *Summary) bool {
	switch f.state {
	case stateHeld:
		return s.Hold.Reason != ""
	case stateDegraded:
		return s.Reason == health.Degraded
	case stateFailing:
		return s.Failing || s.Look == LookDown
	case StateHealthy, StateUnhealthy, StateDrained, StatePending:
		return f.state == s.State
	default:
		return f.state == ""
	}
}

func (f filter) selectsName(namespace, name string) bool {
	return (f.namespace == "" || f.namespace == namespace) && (f.name == "" || f.name == name)
}
