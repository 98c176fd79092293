package fleet

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Manifest returns the object as the API server has it, without its managed fields.
func (o *Object) Manifest() *unstructured.Unstructured {
	manifest := manifestOf(o.Key.Kind, o.JSON)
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
