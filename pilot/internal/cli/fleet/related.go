package fleet

import (
	"context"

	istiolabel "istio.io/api/label"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// NamespaceLabels returns a namespace's labels, or none if they cannot be read.
func (c *Client) NamespaceLabels(ctx context.Context, name string) map[string]string {
	namespace, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return namespace.GetLabels()
}

// CallerLabels is NamespaceLabels for working out who calls a namespace's services. Callers are
// anywhere, so it counts as ambient if any namespace is. Each namespace is read once.
func (c *Client) CallerLabels(ctx context.Context, name string) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.callerLabels) == 0 {
		c.callerLabels[metav1.NamespaceAll] = c.ambientLabel(ctx)
	}
	if c.callerLabels[name] == nil {
		c.callerLabels[name] = k8slabels.Merge(c.NamespaceLabels(ctx, name), c.callerLabels[metav1.NamespaceAll])
	}
	return c.callerLabels[name]
}

// ambientLabel returns the label of ambient mode, if any namespace is seen to have it.
func (c *Client) ambientLabel(ctx context.Context) map[string]string {
	ambient := k8slabels.Set{istiolabel.IoIstioDataplaneMode.Name: "ambient"}
	one := metav1.ListOptions{LabelSelector: ambient.String(), Limit: 1}
	found, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).List(ctx, one)
	if err != nil || len(found.Items) == 0 {
		return nil
	}
	return ambient
}

// User returns the name by which the API server knows the caller, or "" if it does not say.
func (c *Client) User(ctx context.Context) string {
	review := &unstructured.Unstructured{}
	review.SetGroupVersionKind(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"))
	review, err := c.dynamic.Resource(authenticationv1.SchemeGroupVersion.WithResource("selfsubjectreviews")).Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	name, _, _ := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	return name
}

// Pods lists pods.
func (c *Client) Pods(ctx context.Context, namespace string, options metav1.ListOptions) ([]*corev1.Pod, error) {
	return listAs[corev1.Pod](ctx, c, corev1.SchemeGroupVersion.WithResource("pods"), namespace, options)
}

// Events lists the Events of some objects of a namespace, or of all, by UID and from oldest to newest.
// Unless source is empty, they are only those that it has written. The API server reads all
// of a namespace's Events for any query, so it is asked once for each kind.
func (c *Client) Events(ctx context.Context, namespace string, objects []*Object, source string) (map[types.UID][]*corev1.Event, error) {
	selector := fields.Set{}
	if source != "" {
		selector["source"] = source
	}
	if len(objects) == 1 {
		selector["involvedObject.uid"] = string(objects[0].GetUID())
	}
	kinds := sets.New[string]()
	for _, o := range objects {
		kinds.Insert(o.Key.Kind.Info().ObjectKind)
	}
	var all []*corev1.Event
	for kind := range kinds {
		selector["involvedObject.kind"] = kind
		events, err := listAs[corev1.Event](ctx, c, corev1.SchemeGroupVersion.WithResource("events"), namespace, metav1.ListOptions{FieldSelector: selector.String()})
		if err != nil {
			return nil, err
		}
		all = append(all, events...)
	}
	return api.EventsByObject(all), nil
}
