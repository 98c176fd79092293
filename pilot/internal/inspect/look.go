package inspect

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Look is how the page draws an object, and by which it sorts and filters. The page decides nothing itself.
type Look string

// The values of Look, from the one that callers suffer from most.
const (
	// LookDown is a gateway with no pod up, or a routed service with nothing in rotation or nothing that passes.
	LookDown     Look = "unhealthy"
	LookKeptIn   Look = "held"
	LookOut      Look = "out"
	LookDegraded Look = "degraded"
	LookPending  Look = "pending"
	LookDrained  Look = "drained"
	LookPassing  Look = "healthy"
)

// ServiceMember is an entry in one service.
type ServiceMember struct {
	Name string `json:"name"`
	Look Look   `json:"look"`
	// Note is set where the entry's own summary does not tell what it is to this service.
	Note string `json:"note,omitempty"`
}

func lookOfMember(state mesh.State) Look {
	switch state {
	case mesh.Passing:
		return LookPassing
	case mesh.KeptIn:
		return LookKeptIn
	case mesh.Out:
		return LookOut
	case mesh.Drained:
		return LookDrained
	case mesh.Pending, mesh.Unchecked:
	}
	return LookPending
}

// lookOfHealth goes by conditions alone, as it must for a gateway, for inline endpoints and for the past.
func lookOfHealth(subject explain.Subject, verdict health.Verdict, hold api.Hold) Look {
	look := lookOfMember(mesh.StandingByHealth(verdict, hold, !subject.IsEntry() || api.Enforced(subject)).State)
	switch {
	case subject.IsEntry():
		return look
	case look == LookOut:
		return LookDown
	case look == LookPassing && verdict.Reason == health.Degraded:
		return LookDegraded
	default:
		return look
	}
}

func lookOfService(view *mesh.View, hold api.Hold) Look {
	tally := &view.Tally
	nothingWorks := tally.InRotation() == 0 || tally.Passing() == 0 && tally.InRotation() == tally.In(mesh.KeptIn)
	switch {
	case nothingWorks && view.Service.Routed():
		return LookDown
	case tally.In(mesh.KeptIn) > 0:
		return LookKeptIn
	case tally.In(mesh.Out) > 0 && tally.Passing() == 0:
		return LookOut
	case tally.In(mesh.Out) > 0, hold.Active():
		return LookDegraded
	case tally.In(mesh.Pending) > 0, tally.Endpoints() == 0:
		return LookPending
	case tally.In(mesh.Drained) > 0:
		return LookDrained
	default:
		return LookPassing
	}
}

// judge adds to a summary what the model of the mesh makes of the object.
func (r *record) judge(s *Summary) {
	subject := r.subject()
	s.Look = lookOfHealth(subject, r.stored.Health, r.stored.Hold)
	s.Failing = s.Look == LookDown
	switch {
	case subject.IsEntry():
		s.Standing = subject.Standing().State
		s.InRotation = !subject.OutOfRotation()
		s.Look = lookOfMember(s.Standing)
		s.Failing = s.Standing == mesh.Out || s.Standing == mesh.KeptIn
		s.Failure = failureOf(s.Look, r.stored.Health, r.stored.Hold)
	case r.view != nil && !r.view.Service.Inline():
		tally := &r.view.Tally
		s.Rotation = explain.RotationOf(r.view)
		s.Look = lookOfService(r.view, r.stored.Hold)
		s.Failing = s.Look == LookDown && tally.In(mesh.Out)+tally.In(mesh.KeptIn) == 0
	}
	s.Hosts = hostsOf(r)
	// A condition's time is that of its last change of status, which a drain or the end of a hold need not be.
	if n := len(r.history); n > 0 && s.Look != LookOut {
		s.Changed = r.history[n-1].Start.UTC()
	} else if s.Look != LookDrained && r.view == nil {
		s.Changed = subject.Since().UTC()
	}
}

func failureOf(look Look, verdict health.Verdict, hold api.Hold) Hold {
	if look != LookKeptIn {
		return Hold{}
	}
	failure := explain.Shown(verdict, hold)
	return holdOf(api.Hold{Reason: failure.Reason, Message: failure.Message})
}

func hostsOf(r *record) []string {
	var hosts []string
	switch service := r.object.(type) {
	case *istiov1.ServiceEntry:
		for _, host := range service.Spec.GetHosts() {
			hosts = append(hosts, api.Clean(host))
		}
	case *corev1.Service:
		hosts = append(hosts, service.Name+"."+service.Namespace+".svc")
	}
	return hosts
}

// members returns a service's entries, the worst first. Any other object has none.
func (r *record) members() []ServiceMember {
	if r.view == nil {
		return nil
	}
	var members []ServiceMember
	for _, member := range explain.WorstFirst(r.view) {
		note := explain.Unused(member)
		if note == "" && member.State == mesh.Unchecked {
			note = "not checked"
		}
		members = append(members, ServiceMember{member.Entry.Name, lookOfMember(member.State), note})
	}
	return members
}
