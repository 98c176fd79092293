package fleet

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Manifests returns a namespace's objects of one kind as the API server has them.
func (c *Client) Manifests(ctx context.Context, kind api.Kind, namespace string) ([]unstructured.Unstructured, error) {
	items, _, err := c.listRaw(ctx, kind.Info().Resource, namespace, metav1.ListOptions{})
	return items, err
}
