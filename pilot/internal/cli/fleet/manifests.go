package fleet

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Manifests returns a namespace's objects of one kind as the API server has them.
func (c *Client) Manifests(ctx context.Context, kind api.Kind, namespace string) ([]unstructured.Unstructured, error) {
	var items []unstructured.Unstructured
	_, err := c.listRaw(ctx, kind.Info().Resource, namespace, metav1.ListOptions{}, func(item []byte) error {
		items = append(items, *manifestOf(kind, item))
		return nil
	})
	return items, err
}

// Manifest returns the object as the API server has it, without its managed fields.
func (o *Object) Manifest() *unstructured.Unstructured {
	manifest := manifestOf(o.Key.Kind, o.text)
	manifest.SetManagedFields(nil)
	return manifest
}

// manifestOf names the kind, which the items of a list of Services leave out.
func manifestOf(kind api.Kind, text []byte) *unstructured.Unstructured {
	manifest := &unstructured.Unstructured{}
	_ = json.Unmarshal(text, &manifest.Object) // The text has been read as JSON before.
	manifest.SetGroupVersionKind(kind.Info().Resource.GroupVersion().WithKind(kind.Info().ObjectKind))
	return manifest
}
