package fleet

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// fieldManager is the name under which the API server records our edits.
const fieldManager = "pilot-status-cli"

// Edit is one change to an object: to its annotations and labels, or else to its conditions.
type Edit struct {
	// Annotations and Labels map a name to nil to remove it.
	Annotations, Labels map[string]*string
	// RemoveConditions lists condition types. All others are kept as they are.
	RemoveConditions []string
	// AddCondition, unless it is nil, is stored after those are removed.
	AddCondition map[string]any
}

type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Status map[string][]any `json:"status,omitempty"`
}

// Apply makes an edit and returns the result. It fails with a conflict if the object
// has changed since it was read, so no edit rests on a stale view.
func (c *Client) Apply(ctx context.Context, o *Object, edit Edit, dryRun bool) (*Object, error) {
	var patch mergePatch
	var subresources []string
	patch.Metadata.ResourceVersion = o.GetResourceVersion()
	if len(edit.Annotations)+len(edit.Labels) > 0 {
		patch.Metadata.Annotations, patch.Metadata.Labels = edit.Annotations, edit.Labels
	} else {
		conditions := conditionsWithout(o, edit.RemoveConditions)
		if edit.AddCondition != nil {
			conditions = append(conditions, edit.AddCondition)
		}
		patch.Status = map[string][]any{"conditions": conditions}
		subresources = []string{"status"}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	resource := c.dynamic.Resource(o.Key.Kind.Info().Resource).Namespace(o.Key.Namespace)
	raw, err := resource.Patch(ctx, o.Key.Name, types.MergePatchType, body, options, subresources...)
	if err != nil {
		return nil, c.plain(err)
	}
	return NewObject(o.Key.Kind, raw)
}

func conditionsWithout(o *Object, unwanted []string) []any {
	// The object was decoded, so its conditions are a list.
	conditions, _, _ := unstructured.NestedSlice(o.Manifest().Object, "status", "conditions")
	return slices.DeleteFunc(conditions, func(raw any) bool {
		condition, _ := raw.(map[string]any)
		conditionType, _ := condition["type"].(string)
		return slices.Contains(unwanted, conditionType)
	})
}
