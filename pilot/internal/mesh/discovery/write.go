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
func (d *discovery) reconcile(ctx context.Context, group *api.Service, wanted []*istiov1.WorkloadEntry, past history) error {
	todo := plan(d.created.Get(group.Object.GetUID()), wanted, time.Now())
	var failure error
	for _, c := range todo.changes {
		if past.allows(c.name(), c.want, time.Now()) {
			failure = cmp.Or(failure, d.write(ctx, group, c, past))
		} else if c.have == nil {
			todo.deletions = nil
		}
		if apierrors.IsForbidden(failure) {
			break
		}
	}
	for _, entry := range todo.deletions {
		if failure == nil && past.allows(entry.Name, nil, time.Now()) {
			failure = d.write(ctx, group, change{have: entry}, past)
		}
	}
	return failure
}

// errSkipped is a write that turned out to be needless.
var errSkipped = errors.New("skipped")

func (d *discovery) write(ctx context.Context, group *api.Service, c change, past history) error {
	if err := d.limiter.Wait(ctx); err != nil || !api.MayWrite(d.Share, api.Placement{Key: group.Key}) {
		return cmp.Or(err, errors.New("this replica may not write now"))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch verb, err := d.send(ctx, c); {
	case err == nil:
		log := d.Log.With("entry", group.Key.Namespace+"/"+c.name(), "group", group.Key.Name)
		log.Info("discovery changed an entry", "verb", verb)
		past.note(c.name(), c.want, time.Now(), log)
		return nil
	case errors.Is(err, errSkipped), c.have != nil && (apierrors.IsNotFound(err) || apierrors.IsConflict(err)):
		return nil // The cache is behind.
	default:
		return fmt.Errorf("%s WorkloadEntry %s: %w", verb, c.name(), err)
	}
}

func (d *discovery) send(ctx context.Context, c change) (verb string, err error) {
	switch {
	case c.have == nil:
		return "create", d.create(ctx, c.want)
	case c.want != nil:
		return "patch", d.patch(ctx, c.have, c.want)
	default:
		// Another version may have been adopted or drained since.
		unchanged := &metav1.Preconditions{UID: &c.have.UID, ResourceVersion: &c.have.ResourceVersion}
		return "delete", d.Cluster.Istio.WorkloadEntries(c.have.Namespace).Delete(ctx, c.have.Name, metav1.DeleteOptions{Preconditions: unchanged})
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
