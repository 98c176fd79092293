package ingest

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	fieldManager = "pilot-status"
	writeTimeout = 10 * time.Second
	// failurePause follows a creation or a deletion that failed, and so bounds the retries of a whole fleet.
	failurePause = 500 * time.Millisecond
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
	s := in.sessions[name]
	in.options.Annotations.Set(name, status.Value{
		UID:          c.entry.UID,
		Annotations:  c.annotations,
		Pace:         time.Nanosecond,
		RepairWithin: maxRepairDelay,
		// It is not urgent, or behind an admission webhook that hangs a fleet's claims would keep every flip waiting.
		Allowed:  func(entry metav1.Object) bool { return in.allows(s, c, entry) },
		Answered: func(stored metav1.Object, err error) { in.answered(s, c, stored, err) },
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

// allows reports whether annotations may still be written to an entry, which may be newer than the
// one that they were decided on. The session is nil if they were decided without one.
func (in *Ingest) allows(s *session, c change, entry metav1.Object) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.sessions[api.NameOf(entry)] != s:
		return false
	case c.action == release: // The version protects a claim that was made meanwhile.
		return versionOf(entry) == versionOf(c.entry) && in.reaping(api.NameOf(entry)).action == release
	default:
		return s == nil || !overtakes(entry, in.options.Replica, s.claim)
	}
}

// answered takes the end of a write: the entry as it was stored, or else the error.
func (in *Ingest) answered(s *session, c change, stored metav1.Object, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	name := api.NameOf(c.entry)
	if err != nil {
		in.writes.WithLabelValues(string(c.action), "failed").Inc()
		if s != nil && !s.hosted && c.action.isRefusedBy(err) {
			in.endLocked(s, grpcstatus.Errorf(codes.FailedPrecondition, "the server cannot %s WorkloadEntry %s: %s", c.action, name, api.Clean(err.Error())))
		}
		return
	}
	in.writes.WithLabelValues(string(c.action), "ok").Inc()
	switch c.action {
	case register:
		in.log.Info("registered an entry for an agent", "entry", name.String())
		s.noteRegistration(time.Now(), in.log)
		s.claim = versionOf(stored)
	case claim:
		s.claim = versionOf(stored)
	case release:
		in.log.Info("an agent is lost; its entry is probed centrally again", "entry", name.String())
	case remove:
		in.log.Info("an agent is lost; deleted its registered entry", "entry", name.String())
	case annotate:
	}
}

// isRefusedBy reports whether err means that the agent cannot have its entry. A registration
// is not found if its namespace is gone.
func (a action) isRefusedBy(err error) bool {
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	return refused && a != annotate || apierrors.IsNotFound(err) && a == register
}

// createAndDelete registers and removes entries. It retries nothing: the sweep queues again what is still needed.
func (in *Ingest) createAndDelete(ctx context.Context) {
	for {
		name, stopped := in.work.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		err := in.createOrDelete(ctx, name)
		in.work.Done(name)
		behind := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
		if err != nil && !behind && ctx.Err() == nil {
			in.complaints.Do(func() { in.log.Warn("cannot create or delete an agent's entry", "entry", name.String(), "error", err) })
			wake.Sleep(ctx, failurePause)
		}
	}
}

func (in *Ingest) createOrDelete(ctx context.Context, name types.NamespacedName) (err error) {
	in.mu.Lock()
	c := in.decideLocked(name)
	s := in.sessions[name]
	mayRegister := c.action == register && s.mayRegister(time.Now())
	in.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	entries := in.options.Cluster.Istio.WorkloadEntries(name.Namespace)
	var created *istiov1.WorkloadEntry
	switch {
	case mayRegister:
		created, err = entries.Create(ctx, c.entry, metav1.CreateOptions{FieldManager: fieldManager})
	case c.action == remove:
		unchanged := &metav1.Preconditions{UID: &c.entry.UID, ResourceVersion: &c.entry.ResourceVersion}
		err = entries.Delete(ctx, name.Name, metav1.DeleteOptions{Preconditions: unchanged})
	default:
		return nil
	}
	in.answered(s, c, created, err)
	if mayRegister && register.isRefusedBy(err) {
		return nil // The agent has been told, and paces its own retries.
	}
	return err
}
