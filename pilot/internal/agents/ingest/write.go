package ingest

import (
	"context"
	"encoding/json"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	fieldManager = "pilot-status"
	writeTimeout = 10 * time.Second
	// failurePause follows a write that failed, and so bounds the retries of a whole fleet.
	failurePause = 500 * time.Millisecond
)

// action is a write to an entry itself, as opposed to its status.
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

// patchMetadata is the metadata of a merge patch, with its preconditions.
type patchMetadata struct {
	UID             types.UID   `json:"uid,omitempty"`
	ResourceVersion string      `json:"resourceVersion,omitempty"`
	Annotations     annotations `json:"annotations"`
}

// write makes queued writes. It retries none: the sweep queues again what is still needed.
func (in *Ingest) write(ctx context.Context) {
	for {
		name, stopped := in.work.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		err := in.reconcile(ctx, name)
		in.work.Done(name)
		if err != nil {
			wake.Sleep(ctx, failurePause)
		}
	}
}

func (in *Ingest) reconcile(ctx context.Context, name types.NamespacedName) error {
	s, c := in.decide(name)
	if c.action == "" {
		return nil
	}
	written, err := in.apply(ctx, c)
	if err != nil {
		in.writes.WithLabelValues(string(c.action), "failed").Inc()
		return in.failed(ctx, s, c, err)
	}
	in.writes.WithLabelValues(string(c.action), "ok").Inc()
	switch c.action {
	case register:
		in.log.Info("registered an entry for an agent", "entry", name.String())
	case release:
		in.log.Info("an agent is lost; its entry is probed centrally again", "entry", name.String())
	case remove:
		in.log.Info("an agent is lost; deleted its registered entry", "entry", name.String())
	case annotate:
		return nil
	case claim:
	}
	if s != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		s.noteWrite(time.Now(), in.log)
		s.claim = versionOf(written)
	}
	return nil
}

// decide returns the write that an entry needs now, and the session it is for, if any.
func (in *Ingest) decide(name types.NamespacedName) (*session, change) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.sessions[name]
	if s == nil && in.refusals[name] != nil {
		return nil, in.tellingLocked(name)
	} else if s == nil {
		return nil, in.reaping(name)
	}
	c := in.alignLocked(s)
	// An entry that we made and the cache has yet to show is not missing.
	uncached := c.action == register && s.seen != s.claim.uid && time.Since(s.contest.LastWrite) < writeTimeout
	if c.action == annotate && !s.annotating.Allow() {
		return s, change{}
	}
	if uncached || !s.mayWrite(time.Now()) {
		return s, change{}
	}
	return s, c
}

func (in *Ingest) apply(ctx context.Context, c change) (*istiov1.WorkloadEntry, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	entries, at := in.options.Cluster.Istio.WorkloadEntries(c.entry.Namespace), version{uid: c.entry.UID}
	switch c.action {
	case register:
		return entries.Create(ctx, c.entry, metav1.CreateOptions{FieldManager: fieldManager})
	case remove:
		return nil, entries.Delete(ctx, c.entry.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &c.entry.UID, ResourceVersion: &c.entry.ResourceVersion},
		})
	case release: // The resource version protects a claim that was made meanwhile.
		at.resourceVersion = c.entry.ResourceVersion
	case claim, annotate:
	}
	body, err := json.Marshal(map[string]patchMetadata{"metadata": {at.uid, at.resourceVersion, c.annotations}})
	if err != nil {
		return nil, err
	}
	return entries.Patch(ctx, c.entry.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
}

// failed deals with a write's error, and returns it if the writer should pause.
func (in *Ingest) failed(ctx context.Context, s *session, c change, err error) error {
	name := api.NameOf(c.entry)
	behind := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && c.action != register
	if behind || isOtherUID(err) || ctx.Err() != nil {
		return nil
	}
	if (isRefusal(err) || apierrors.IsNotFound(err)) && s != nil && !s.hosted && c.action != annotate {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.endLocked(s, status.Errorf(codes.FailedPrecondition, "the server cannot %s WorkloadEntry %s: %s", c.action, name, api.Clean(err.Error())))
		return nil
	}
	in.complaints.Do(func() {
		in.log.Warn("cannot write an agent's entry; retrying", "action", string(c.action), "entry", name.String(), "error", err)
	})
	return err
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// isOtherUID reports whether a patch met a later entry of the same name, which the API
// server takes for an attempt to change the UID.
func isOtherUID(err error) bool {
	cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return ok && cause.Field == "metadata.uid"
}
