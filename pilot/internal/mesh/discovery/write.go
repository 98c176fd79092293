package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const requestTimeout = 10 * time.Second

// reconcile makes the wanted entries the only ones that a group has of ours. It deletes
// none until all of the wanted ones exist. What fails is tried again on the next pass.
func (d *discovery) reconcile(ctx context.Context, group *api.Service, wanted []*istiov1.WorkloadEntry) error {
	todo := plan(d.created.Get(group.Object.GetUID()), wanted, time.Now())
	var failure error
	for _, change := range todo.changes {
		have, want := change.have, change.want
		if have == nil {
			failure = cmp.Or(failure, d.write(ctx, group, "create", want, func(ctx context.Context) error { return d.create(ctx, want) }))
		} else {
			failure = cmp.Or(failure, d.write(ctx, group, "patch", have, func(ctx context.Context) error { return d.patch(ctx, have, want) }))
		}
		if apierrors.IsForbidden(failure) {
			break
		}
	}
	for _, entry := range todo.deletions {
		if failure != nil {
			break
		}
		failure = d.write(ctx, group, "delete", entry, func(ctx context.Context) error {
			// Another version may have been adopted or drained since.
			unchanged := &metav1.Preconditions{UID: &entry.UID, ResourceVersion: &entry.ResourceVersion}
			return d.Cluster.Istio.WorkloadEntries(entry.Namespace).Delete(ctx, entry.Name, metav1.DeleteOptions{Preconditions: unchanged})
		})
	}
	return failure
}

// errSkipped is a write that turned out to be needless.
var errSkipped = errors.New("skipped")

func (d *discovery) write(ctx context.Context, group *api.Service, verb string, entry *istiov1.WorkloadEntry, send func(context.Context) error) error {
	if err := d.limiter.Wait(ctx); err != nil || !api.MayWrite(d.Share, api.Placement{Key: group.Key}) {
		return cmp.Or(err, errors.New("this replica may not write now"))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch err := send(ctx); {
	case err == nil:
		d.Log.Info("discovery changed an entry", "verb", verb, "entry", api.NameOf(entry).String(), "group", group.Key.Name)
		return nil
	case errors.Is(err, errSkipped), verb != "create" && (apierrors.IsNotFound(err) || apierrors.IsConflict(err)):
		return nil // The cache is behind.
	default:
		return fmt.Errorf("%s WorkloadEntry %s: %w", verb, entry.Name, err)
	}
}

func (d *discovery) create(ctx context.Context, want *istiov1.WorkloadEntry) error {
	if there, ok := d.Cluster.Entries().Get(api.NameOf(want)); ok && !slices.Equal(creatorOf(there), creatorOf(want)) {
		return errors.New("an entry that we did not create for this group has that name")
	}
	_, err := d.Cluster.Istio.WorkloadEntries(want.Namespace).Create(ctx, want, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return errSkipped
	}
	return err
}

func (d *discovery) patch(ctx context.Context, have, want *istiov1.WorkloadEntry) error {
	patch, err := patchOf(have, want)
	if err != nil {
		return err
	}
	_, err = d.Cluster.Istio.WorkloadEntries(have.Namespace).Patch(ctx, have.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// patchOf replaces what comes from the group and the name, and keeps what others have added.
func patchOf(have, want *istiov1.WorkloadEntry) ([]byte, error) {
	repaired := have.DeepCopy()
	want.Spec.DeepCopyInto(&repaired.Spec)
	metav1.SetMetaDataAnnotation(&repaired.ObjectMeta, api.ServerName, want.Annotations[api.ServerName])
	if !mesh.IsHidden(have) {
		delete(repaired.Labels, mesh.RevisionLabel)
		repaired.Labels = with(repaired.Labels, want.Labels)
	}
	// Only the repaired one has the version, which so gets into the patch as its precondition.
	unversioned := have.DeepCopy()
	unversioned.ResourceVersion = ""
	before, err := json.Marshal(unversioned)
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(repaired)
	if err != nil {
		return nil, err
	}
	return jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
}

func holdOf(err error) api.Hold {
	switch {
	case err == nil:
		return api.Hold{}
	case apierrors.IsForbidden(err):
		return api.Hold{Reason: api.NotManaged, Message: err.Error()}
	default:
		return api.Hold{Reason: api.DiscoveryFailed, Message: err.Error()}
	}
}
