package ingest

import (
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// action is a write to an entry itself, as opposed to its status. The write queue makes
// all but register and remove, since it only patches.
type action string

const (
	register action = "register"
	claim    action = "claim"
	annotate action = "annotate"
	release  action = "release"
	remove   action = "delete"
)

// change is an action and the entry that it was decided on. The zero value is no write.
type change struct {
	action      action
	entry       *istiov1.WorkloadEntry
	annotations annotations
}

// annotations are those to set, or with nil to remove.
type annotations map[string]*string

// followLocked brings an entry's session, if it has one, in line with the cache, and asks
// for the write that the entry needs now.
func (in *Ingest) followLocked(name types.NamespacedName) {
	c := in.decideLocked(name)
	if c.action == register || c.action == remove {
		in.work.Add(name)
	}
	if c.annotations == nil {
		in.options.Annotations.Forget(name)
		return
	}
	// The queue remembers what it wrote, so the value must not hold on to the entry.
	w := write{in: in, action: c.action, name: name, session: in.sessions[name], base: versionOf(c.entry)}
	// It is not urgent, or behind an admission webhook that hangs a fleet's claims would keep every flip waiting.
	in.options.Annotations.Set(name, status.Value{
		UID:          c.entry.UID,
		Annotations:  c.annotations,
		Pace:         time.Nanosecond,
		RepairWithin: maxRepairDelay,
		Allowed:      w.allows,
		Answered:     w.answered,
	})
}

// decideLocked returns the write that an entry needs now.
func (in *Ingest) decideLocked(name types.NamespacedName) change {
	var c change
	switch s := in.sessions[name]; {
	case s != nil:
		c = in.alignLocked(s)
	case in.refusals[name] != nil:
		c = in.tellingLocked(name)
	default:
		c = in.reaping(name)
	}
	if !in.options.Ready() { // The host's reports may come before it is known whose an entry is.
		return change{}
	}
	return c
}

// write is a change that is on its way.
type write struct {
	in     *Ingest
	action action
	name   types.NamespacedName
	// session is the one that it is for, if any, and base the entry that it was decided on.
	session *session
	base    version
}

// allows reports whether annotations may still be written to an entry, which may be newer than base.
func (w write) allows(entry metav1.Object) bool {
	in, s := w.in, w.session
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.sessions[w.name] != s:
		return false
	case w.action == release: // The version protects a claim that was made meanwhile.
		return versionOf(entry) == w.base && in.reaping(w.name).action == release
	default:
		return s == nil || !overtakes(entry, in.options.Replica, s.claim)
	}
}

// answered takes the end of the write: the entry as it was stored, or else the error.
func (w write) answered(stored metav1.Object, err error) {
	in, s := w.in, w.session
	in.mu.Lock()
	defer in.mu.Unlock()
	if err != nil {
		in.writes.WithLabelValues(string(w.action), "failed").Inc()
		if s != nil && !s.hosted && w.action.isRefusedBy(err) {
			in.endLocked(s, grpcstatus.Errorf(codes.FailedPrecondition, "the server cannot %s WorkloadEntry %s: %s", w.action, w.name, api.Clean(err.Error())))
		}
		return
	}
	in.writes.WithLabelValues(string(w.action), "ok").Inc()
	switch w.action {
	case register:
		in.options.Log.Info("registered an entry for an agent", "entry", w.name.String())
		s.noteRegistration(time.Now(), in.options.Log)
		s.claim = versionOf(stored)
	case claim:
		s.claim = versionOf(stored)
	case release:
		in.options.Log.Info("an agent is lost; its entry is probed centrally again", "entry", w.name.String())
	case remove:
		in.options.Log.Info("an agent is lost; deleted its registered entry", "entry", w.name.String())
	case annotate:
	}
}

// isRefusedBy reports whether err means that the agent cannot have its entry. A registration
// is not found if its namespace is gone.
func (a action) isRefusedBy(err error) bool {
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	return refused && a != annotate || apierrors.IsNotFound(err) && a == register
}
