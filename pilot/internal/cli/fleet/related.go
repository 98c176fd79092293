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

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// NamespaceLabels returns a namespace's labels, or none if they cannot be read.
func (c *Client) NamespaceLabels(ctx context.Context, name string) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	namespace, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return namespace.GetLabels()
}

// CallerLabels is NamespaceLabels for working out who calls a namespace's services. Callers are
// anywhere, so it counts as ambient if any namespace is.
func (c *Client) CallerLabels(ctx context.Context, name string) map[string]string {
	labels := c.NamespaceLabels(ctx, name)
	ambient := map[string]string{istiolabel.IoIstioDataplaneMode.Name: "ambient"}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	one := metav1.ListOptions{LabelSelector: k8slabels.Set(ambient).String(), Limit: 1}
	found, err := c.dynamic.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).List(ctx, one)
	if err != nil || len(found.Items) == 0 {
		return labels
	}
	return k8slabels.Merge(labels, ambient)
}

// User returns the name by which the API server knows the caller, or "" if it does not say.
func (c *Client) User(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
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

// Events lists an object's Events from oldest to newest. Those of an earlier object
// with the same name are not among them.
func (c *Client) Events(ctx context.Context, o *Object) ([]*corev1.Event, error) {
	return c.events(ctx, o.Key.Namespace, fields.OneTermEqualSelector("involvedObject.uid", string(o.GetUID())))
}

// OurEvents lists the Events that pilot-status has written, from oldest to newest.
func (c *Client) OurEvents(ctx context.Context, namespace string) ([]*corev1.Event, error) {
	return c.events(ctx, namespace, fields.OneTermEqualSelector("source", api.EventSource))
}

func (c *Client) events(ctx context.Context, namespace string, selector fields.Selector) ([]*corev1.Event, error) {
	events, err := listAs[corev1.Event](ctx, c, corev1.SchemeGroupVersion.WithResource("events"), namespace, metav1.ListOptions{FieldSelector: selector.String()})
	api.SortEvents(events)
	return events, err
}
