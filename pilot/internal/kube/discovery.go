package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

// served returns the resources of a group and version, if the API server has finished starting
// and says which they are. One that keeps this to itself counts as serving none.
func (c *Cluster) served(ctx context.Context, version schema.GroupVersion) (resources []string, known bool) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	isClosed := func(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }
	if _, err := c.raw.Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx); err != nil && !isClosed(err) {
		return nil, false
	}
	body, err := c.raw.Get().AbsPath(apiclient.Root(version), version.Group, version.Version).MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return nil, isClosed(err)
	}
	var list metav1.APIResourceList
	if json.Unmarshal(body, &list) != nil {
		return nil, false
	}
	for i := range list.APIResources {
		resources = append(resources, list.APIResources[i].Name)
	}
	return resources, true
}
