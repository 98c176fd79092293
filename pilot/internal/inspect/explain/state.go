// Package explain puts health into words: what is stored, whether the object gets
// traffic, and what to do next. The command line and the page both ask it, so they
// cannot disagree. Everything here is a pure function.
package explain

import (
	"fmt"
	"strings"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Subject is an entry, a service or a gateway, with its stored health.
type Subject struct {
	metav1.Object
	Key    api.Key
	Stored api.Stored
	// Covered is set when the object is checked without an annotation of its own, as the
	// member of a checked service is.
	Covered bool
}

// IsEntry reports whether the subject is a WorkloadEntry.
func (s Subject) IsEntry() bool { return s.Key.Kind == api.KindEntry }

// IsGateway reports whether the subject is a gateway of either API.
func (s Subject) IsGateway() bool {
	return s.Key.Kind == api.KindGateway || s.Key.Kind == api.KindIstioGateway
}

// IsService reports whether the subject is a ServiceEntry, a Service or a WorkloadGroup.
func (s Subject) IsService() bool { return !s.IsEntry() && !s.IsGateway() }

// Checked reports whether the subject has opted in, or something has done so for it.
func (s Subject) Checked() bool { return s.Covered || s.asService().Checked() }

// Enforced reports whether istiod routes by an entry's health, or a service asks for that.
func (s Subject) Enforced() bool { return s.asService().Enforces() }

// asService serves for any kind, since only a group differs from the annotation's plain meaning.
func (s Subject) asService() *api.Service { return &api.Service{Key: s.Key, Object: s.Object} }

// Current reports whether the stored health is about the present spec. istiod stamps
// no generation, so its conditions are taken as current.
func (s Subject) Current() bool {
	return s.Stored.Generation == 0 || s.GetGeneration() == 0 || s.Stored.Generation == s.GetGeneration()
}

// Mode says whether istiod acts on an entry's health.
func (s Subject) Mode() string {
	switch {
	case s.Enforced():
		return "enforced"
	case s.Checked():
		return "observe-only"
	default:
		return "unchecked"
	}
}

// Troubled reports whether the subject needs a look: it is not healthy, or only in
// part, or only because of a hold.
func (s Subject) Troubled() bool {
	switch verdict := s.Stored.Health; {
	case s.Stored.Hold.Active(), s.OutOfRotation(), s.roleProblem().NeedsALook():
		return true
	case s.IsEntry():
		state := s.Standing().State
		return state != mesh.Passing && state != mesh.Unchecked
	case verdict.Status == health.Undecided:
		return s.Checked()
	default:
		return verdict.Status == health.Unhealthy || verdict.Reason == health.Degraded
	}
}

// Standing returns where an entry stands. Any other subject is read as an enforced member.
func (s Subject) Standing() mesh.Standing {
	if entry, isEntry := s.Object.(*istiov1.WorkloadEntry); isEntry {
		return mesh.StandingOf(entry, s.Checked())
	}
	return mesh.StandingByHealth(s.Stored.Health, s.Stored.Hold, !s.IsEntry() || api.Enforced(s))
}

// OutOfRotation reports whether istiod leaves an entry out of load balancing.
func (s Subject) OutOfRotation() bool { return s.IsEntry() && !s.Standing().InRotation }

// Since returns when the subject went in or out or, for an entry that a hold keeps in, when that began.
func (s Subject) Since() time.Time {
	if s.HeldIn() {
		return s.Stored.HeldSince
	}
	return s.Stored.Since
}

// Shown returns the reason and the message to show. Those of an entry that a hold keeps in are
// its last failure's, and not those of the pass that is still stored. Those of one that passes and lacks its role say so.
func (s Subject) Shown() health.Verdict {
	if !s.IsEntry() {
		return s.Stored.Health
	}
	shown := Shown(s.Stored.Health, s.Stored.Hold)
	if problem := s.roleProblem(); problem.NeedsALook() && shown.Status == health.Healthy {
		shown.Reason = health.Reason(problem.Reason)
		shown.Message = problem.Message
	}
	return shown
}

// Shown is Subject.Shown for an entry's health and hold at any time.
func Shown(verdict health.Verdict, hold api.Hold) health.Verdict {
	if !heldIn(verdict, hold) {
		return verdict
	}
	if failure, named := hold.Failure(); named {
		return failure
	}
	return health.Verdict{Reason: hold.Reason, Message: hold.Message}
}

// HeldIn reports whether the subject is an entry whose stored health is from before its hold.
func (s Subject) HeldIn() bool { return s.IsEntry() && heldIn(s.Stored.Health, s.Stored.Hold) }

// heldIn reports whether a hold says more of an entry than its health does.
func heldIn(verdict health.Verdict, hold api.Hold) bool {
	return !hold.AllowsPass() && (verdict.Status != health.Unhealthy || verdict.Reason == hold.Reason)
}

// Drained reports whether a drain is stored.
func (s Subject) Drained() bool {
	return s.Stored.Health.Status == health.Unhealthy && s.Stored.Health.Reason == health.Drained
}

// Status says what is stored, to follow "it is" or a name and "is".
func (s Subject) Status() string {
	stored := s.Stored
	switch {
	case s.IsEntry() && !s.Checked():
		return "not checked"
	case stored.Hold.Active():
		return "held: " + Cause(stored.Hold.Reason, stored.Hold.Message)
	case stored.Health.Status == health.Undecided:
		return "without a result so far"
	case !s.Current():
		return fmt.Sprintf("at generation %d, and its health is about generation %d", s.GetGeneration(), stored.Generation)
	case stored.Health.Status == health.Healthy:
		return "healthy"
	default:
		return "unhealthy: " + Cause(stored.Health.Reason, stored.Health.Message)
	}
}

// Unanswered reports whether nothing is stored about the present spec. That is normal
// for a moment, and otherwise means that no replica looks after the subject.
func (s Subject) Unanswered() bool {
	return !s.Stored.Hold.Active() && (s.Stored.Health.Status == health.Undecided || !s.Current())
}

// drained is the word that our messages of a drain have, and that need not be said twice.
const drained = "drained"

// WithCause follows the words for a state with its cause.
func WithCause(state string, verdict health.Verdict) string {
	cause := Cause(verdict.Reason, verdict.Message)
	if terms, found := strings.CutPrefix(cause, drained); found && strings.HasSuffix(strings.ToLower(state), drained) {
		return state + terms
	}
	return state + " (" + cause + ")"
}

// Cause joins a reason and a message, either of which another writer may leave out.
func Cause(reason health.Reason, message string) string {
	code, message := api.Clean(string(reason)), api.Clean(message)
	switch {
	case code == "" && message == "":
		return "no reason given"
	case code == "" || message == "":
		return code + message
	case reason == health.Drained && strings.Contains(message, drained):
		return message
	default:
		return code + ": " + message
	}
}
