package ingest

import (
	"context"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	fieldManager = "pilot-status"
	writeTimeout = 10 * time.Second
	// failurePause follows a creation or a deletion that failed, and so bounds the retries of a whole fleet.
	failurePause = 500 * time.Millisecond
)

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
			in.complaints.Do(func() {
				in.options.Log.Warn("cannot create or delete an agent's entry", "entry", name.String(), "error", err)
			})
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
	write{in: in, action: c.action, name: name, session: s}.answered(created, err)
	if mayRegister && register.isRefusedBy(err) {
		return nil // The agent has been told, and paces its own retries.
	}
	return err
}
