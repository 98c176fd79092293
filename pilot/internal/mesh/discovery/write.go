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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const requestTimeout = 10 * time.Second

// reconcile makes the wanted entries the only ones that a group has of ours. It deletes
// none until all of the wanted ones exist. What fails is tried again on the next pass.
func (g *group) reconcile(ctx context.Context, uid types.UID, wanted []*istiov1.WorkloadEntry) error {
	todo := plan(g.created.Get(uid), wanted, time.Now())
	var failure error
	for _, c := range todo.changes {
		if g.past.allows(c.name(), c.want, time.Now()) {
			failure = cmp.Or(failure, g.write(ctx, c))
		} else if c.have == nil {
			todo.deletions = nil
		}
		if apierrors.IsForbidden(failure) {
			break
		}
	}
	for _, entry := range todo.deletions {
		if failure == nil && g.past.allows(entry.Name, nil, time.Now()) {
			failure = g.write(ctx, change{have: entry})
		}
	}
	return failure
}

func (g *group) write(ctx context.Context, c change) error {
	if err := g.limiter.Wait(ctx); err != nil || !api.MayWrite(g.Share, api.Placement{Key: g.key}) {
		return cmp.Or(err, errors.New("this replica may not write now"))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch verb, err := g.send(ctx, c); {
	case err == nil:
		log := g.Log.With("entry", g.key.Namespace+"/"+c.name(), "group", g.key.Name)
		log.Info("discovery changed an entry", "verb", verb)
		g.past.note(c.name(), c.want, time.Now(), log)
		return nil
	case apierrors.IsAlreadyExists(err), c.have != nil && (apierrors.IsNotFound(err) || apierrors.IsConflict(err)):
		return nil // The cache is behind.
	default:
		return fmt.Errorf("%s WorkloadEntry %s: %w", verb, c.name(), err)
	}
}

func (g *group) send(ctx context.Context, c change) (verb string, err error) {
	client := g.Cluster.Istio.WorkloadEntries(g.key.Namespace)
	switch {
	case c.have == nil:
		if there, ok := g.Cluster.Entries().Get(api.NameOf(c.want)); ok && !slices.Equal(creatorOf(there), creatorOf(c.want)) {
			return "create", errors.New("an entry that we did not create for this group has that name")
		}
		_, err := client.Create(ctx, c.want, metav1.CreateOptions{})
		return "create", err
	case c.want != nil:
		patch, err := patchOf(c.have, c.want)
		if err == nil {
			// The reply is left undecoded, since it may hold what Istio's types cannot.
			err = g.Cluster.Istio.RESTClient().Patch(types.MergePatchType).Namespace(g.key.Namespace).Resource("workloadentries").
				Name(c.have.Name).Body(patch).Do(ctx).Error()
		}
		return "patch", err
	default:
		// Another version may have been adopted or drained since.
		unchanged := &metav1.Preconditions{UID: &c.have.UID, ResourceVersion: &c.have.ResourceVersion}
		return "delete", client.Delete(ctx, c.have.Name, metav1.DeleteOptions{Preconditions: unchanged})
	}
}

// patchOf replaces what comes from the group and the name, and keeps what others have added.
func patchOf(have, want *istiov1.WorkloadEntry) ([]byte, error) {
	repaired := have.DeepCopy()
	want.Spec.DeepCopyInto(&repaired.Spec)
	metav1.SetMetaDataAnnotation(&repaired.ObjectMeta, api.ServerName, want.Annotations[api.ServerName])
	if !mesh.IsHidden(have) {
		delete(repaired.Labels, mesh.RevisionLabel)
		repaired.Labels = labels.Merge(repaired.Labels, want.Labels)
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
