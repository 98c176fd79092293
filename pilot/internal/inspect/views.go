package inspect

import (
	"net/url"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// State is an object's stored health in one word. A hold is told apart from it,
// because a held object is still either in rotation or out of it.
type State string

// The values of State.
const (
	StateHealthy   State = "healthy"
	StateUnhealthy State = "unhealthy"
	StateDrained   State = "drained"
	// StatePending means that no health is stored yet.
	StatePending State = "pending"
)

// Summary is what every replica knows of an object: its stored conditions.
type Summary struct {
	Kind      api.Kind `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Group     string   `json:"group,omitempty"`
	// Service is the key of a ServiceEntry or Service that selects an entry which has no Group.
	Service string `json:"service,omitempty"`
	Address string `json:"address,omitempty"`
	// Hosts are those of a ServiceEntry or a Service.
	Hosts []string `json:"hosts,omitempty"`

	State   State         `json:"state"`
	Reason  health.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Since   time.Time     `json:"since,omitzero"`
	// Outdated is set while the condition is about an earlier generation of the object.
	Outdated bool `json:"outdated,omitempty"`
	Hold     Hold `json:"hold,omitzero"`

	// Standing is where an entry stands, and Failure why it fails while it is kept in.
	Standing mesh.State `json:"standing,omitempty"`
	Failure  Hold       `json:"failure,omitzero"`
	// InRotation is set for an entry that istiod does not leave out, which a drained one may be if nothing enforces the drain.
	InRotation bool `json:"inRotation,omitempty"`
	// Rotation counts the endpoints of a service.
	Rotation *explain.Rotation `json:"rotation,omitempty"`
	// Failing is set for an entry that is out or kept in, a gateway that is down, and a routed
	// service that is down although none of its members is either.
	Failing bool `json:"failing,omitempty"`
	// Look is how the page draws the object, and Changed is since when, if that is known.
	Look    Look      `json:"look"`
	Changed time.Time `json:"changed,omitzero"`

	// Enforced is set when istiod routes by the state.
	Enforced bool      `json:"enforced"`
	Owner    api.Owner `json:"owner"`
	// Replica is the replica that looks after the object, if one does.
	Replica string `json:"replica,omitempty"`
}

// Key returns the key of the object.
func (s *Summary) Key() api.Key {
	return api.Key{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

// Hold is why health is not following probes, or the failure behind that.
type Hold struct {
	Reason  health.Reason `json:"reason"`
	Message string        `json:"message,omitempty"`
}

// Detail is the answer at DetailPath.
type Detail struct {
	Summary
	// Members are a service's entries, the worst first.
	Members []ServiceMember `json:"members,omitempty"`
	// Probe is the effective probe in words, and ProbeSource where it came from.
	Probe       string `json:"probe,omitempty"`
	ProbeSource string `json:"probeSource,omitempty"`

	// AnsweredBy is the replica that made this Detail.
	AnsweredBy string         `json:"answeredBy"`
	StaleView  *api.StaleView `json:"staleView,omitempty"`
	// Last, Samples and AgentConnected are known only where AnsweredBy is the Replica.
	Last           Attempt   `json:"last,omitzero"`
	Samples        []Attempt `json:"samples,omitempty"`
	AgentConnected bool      `json:"agentConnected,omitempty"`
	// Transitions run from oldest to newest, as Samples do, and both are bounded.
	Transitions []Transition `json:"transitions,omitempty"`
	// GatewayPods are the pods or addresses behind a gateway, as AnsweredBy sees them.
	GatewayPods []GatewayPod `json:"replicas,omitempty"`

	// Services are the ServiceEntries and Services that select an entry.
	Services []string `json:"services,omitempty"`
	// Traffic and Next are what describe says. A step that starts with "$ " is a command.
	Traffic explain.Traffic `json:"traffic,omitzero"`
	Next    []string        `json:"next,omitempty"`
}

// GatewayPod is one pod or address behind a gateway.
type GatewayPod struct {
	Name    string        `json:"name"`
	Address string        `json:"address"`
	Probe   string        `json:"probe,omitempty"`
	State   State         `json:"state"`
	Look    Look          `json:"look"`
	Reason  health.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Last    Attempt       `json:"last,omitzero"`
	Samples []Attempt     `json:"samples,omitempty"`
}

// Attempt is one probe. Only Detail.Last has a Reason and a Message.
type Attempt struct {
	At        time.Time `json:"at"`
	LatencyMS float64   `json:"latencyMs"`
	// Outcome is passed, failed, void or barred.
	Outcome string        `json:"outcome"`
	Reason  health.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}

// Transition is a change of an object's state, reason or hold.
type Transition struct {
	// At is absent if the start of the state is not known.
	At      time.Time     `json:"at,omitzero"`
	State   State         `json:"state"`
	Reason  health.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Hold    Hold          `json:"hold,omitzero"`
	Failure Hold          `json:"failure,omitzero"`
	Look    Look          `json:"look"`
	By      api.Owner     `json:"by,omitempty"`
}

// Word is the state for a table, where a failing member must not read as healthy.
func (t *Transition) Word() string {
	if t.Look == LookKeptIn {
		return string(mesh.KeptIn)
	}
	return string(t.State)
}

// Member is a live replica.
type Member struct {
	ID   string `json:"id"`
	Self bool   `json:"self,omitempty"`
	// Blind is set while the replica has given its share up, because its probes all fail.
	Blind bool `json:"blind,omitempty"`
}

// Problem is the body of every JSON answer whose status is not 200.
type Problem struct {
	Error string `json:"error"`
}

// DetailPath returns the path on the debug address that serves an object's Detail.
func DetailPath(key api.Key) string {
	return "/api/targets/" + string(key.Kind) + "/" + url.PathEscape(key.Namespace) + "/" + url.PathEscape(key.Name)
}
