// Package apiclient has clients for the few groups of the Kubernetes API that pilot-status uses.
// client-go's generated clients link every group, which is a quarter of the program's size.
package apiclient

import (
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"
)

type (
	// Events is a client of the Events of one namespace, or of all.
	Events = gentype.ClientWithList[*corev1.Event, *corev1.EventList]
	// Leases is a client of one namespace's Leases.
	Leases = gentype.ClientWithList[*coordinationv1.Lease, *coordinationv1.LeaseList]
	// TokenReviews asks whose a token is.
	TokenReviews = gentype.Client[*authenticationv1.TokenReview]
	// AccessReviews asks what a user may do.
	AccessReviews = gentype.Client[*authorizationv1.SubjectAccessReview]
	// SelfAccessReviews asks what this process may do.
	SelfAccessReviews = gentype.Client[*authorizationv1.SelfSubjectAccessReview]
)

// Clients share one connection to the API server.
type Clients struct {
	groups map[schema.GroupVersion]rest.Interface
}

// New returns Clients that send their requests through connection.
func New(config *rest.Config, connection *http.Client) (*Clients, error) {
	scheme, c := runtime.NewScheme(), &Clients{groups: map[schema.GroupVersion]rest.Interface{}}
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	for _, group := range []struct {
		version  schema.GroupVersion
		register func(*runtime.Scheme) error
		// custom is set for custom resources, which have no protocol buffers.
		custom bool
	}{
		{corev1.SchemeGroupVersion, corev1.AddToScheme, false},
		{authenticationv1.SchemeGroupVersion, authenticationv1.AddToScheme, false},
		{authorizationv1.SchemeGroupVersion, authorizationv1.AddToScheme, false},
		{coordinationv1.SchemeGroupVersion, coordinationv1.AddToScheme, false},
		{discoveryv1.SchemeGroupVersion, discoveryv1.AddToScheme, false},
		{schema.GroupVersion(gatewayv1.GroupVersion), gatewayv1.Install, true},
		{schema.GroupVersion(gatewayv1beta1.GroupVersion), gatewayv1beta1.Install, true},
	} {
		if err := group.register(scheme); err != nil {
			return nil, fmt.Errorf("register the types of %s: %w", group.version, err)
		}
		own := rest.CopyConfig(config)
		own.GroupVersion, own.APIPath = &group.version, Root(group.version)
		own.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if !group.custom {
			own.ContentType, own.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
		}
		client, err := rest.RESTClientForConfigAndClient(own, connection)
		if err != nil {
			return nil, fmt.Errorf("create the client for %s: %w", group.version, err)
		}
		c.groups[group.version] = client
	}
	return c, nil
}

// Root returns the path under which a group is served.
func Root(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api"
	}
	return "/apis"
}

// Group returns the client of one of the groups that New names.
func (c *Clients) Group(version schema.GroupVersion) rest.Interface { return c.groups[version] }

// Events returns the client for a namespace's Events, or for those of all namespaces.
func (c *Clients) Events(namespace string) *Events {
	return gentype.NewClientWithList("events", c.groups[corev1.SchemeGroupVersion], metav1.ParameterCodec, namespace,
		empty[corev1.Event], empty[corev1.EventList])
}

// Leases returns the client for a namespace's Leases.
func (c *Clients) Leases(namespace string) *Leases {
	return gentype.NewClientWithList("leases", c.groups[coordinationv1.SchemeGroupVersion], metav1.ParameterCodec, namespace,
		empty[coordinationv1.Lease], empty[coordinationv1.LeaseList])
}

// TokenReviews returns the client that asks whose a token is.
func (c *Clients) TokenReviews() *TokenReviews {
	return gentype.NewClient("tokenreviews", c.groups[authenticationv1.SchemeGroupVersion], metav1.ParameterCodec, "",
		empty[authenticationv1.TokenReview])
}

// AccessReviews returns the client that asks what a caller may do.
func (c *Clients) AccessReviews() *AccessReviews {
	return gentype.NewClient("subjectaccessreviews", c.groups[authorizationv1.SchemeGroupVersion], metav1.ParameterCodec, "",
		empty[authorizationv1.SubjectAccessReview])
}

// SelfAccessReviews returns the client that asks what this program may do.
func (c *Clients) SelfAccessReviews() *SelfAccessReviews {
	return gentype.NewClient("selfsubjectaccessreviews", c.groups[authorizationv1.SchemeGroupVersion], metav1.ParameterCodec, "",
		empty[authorizationv1.SelfSubjectAccessReview])
}

func empty[T any]() *T { return new(T) }
