package status

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	// patchQuery also spares the API server the search for unknown fields, of which it would only warn.
	patchQuery     = "?fieldManager=pilot-status&fieldValidation=Ignore"
	requestTimeout = 15 * time.Second
	// retireTimeout is short, since that request only has to be sent.
	retireTimeout = 100 * time.Millisecond
	maxErrorBytes = 64 << 10
)

// apiServer is what the queue needs of the API server.
type apiServer interface {
	get(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (*snapshot, error)
	patch(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName, of section, patch []byte) (*snapshot, error)
	// hangUp closes the connections that are idle.
	hangUp()
}

// restServer uses client-go's transport without its request builder. The queue has its own budget and
// retries, and the builder makes a quarter of all the garbage of a flip.
type restServer struct {
	client          *http.Client
	host, userAgent string
	// retirements keeps a webhook that hangs from costing a connection for each write.
	retirements *rate.Sometimes
}

func newRESTServer(config *rest.Config, client *http.Client) (restServer, error) {
	host, _, err := rest.DefaultServerUrlFor(config)
	if err == nil && client == nil {
		client, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		return restServer{}, fmt.Errorf("create the status client: %w", err)
	}
	return restServer{
		client:      client,
		host:        strings.TrimSuffix(host.String(), "/"),
		userAgent:   cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent()),
		retirements: &rate.Sometimes{Interval: requestTimeout},
	}, nil
}

func (s restServer) get(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName) (*snapshot, error) {
	return s.send(ctx, http.MethodGet, resource, name, "", nil)
}

func (s restServer) patch(ctx context.Context, resource schema.GroupVersionResource, name types.NamespacedName, of section, patch []byte) (*snapshot, error) {
	suffix := patchQuery
	if of == statusSection {
		suffix = "/status" + patchQuery
	}
	return s.send(ctx, http.MethodPatch, resource, name, suffix, patch)
}

func (s restServer) hangUp() { utilnet.CloseIdleConnectionsFor(s.client.Transport) }

func (s restServer) send(ctx context.Context, method string, resource schema.GroupVersionResource, name types.NamespacedName, suffix string, body []byte) (*snapshot, error) {
	// A name that makes no request must not pass for an API server that is away.
	if name.Name == "" || len(rest.IsValidPathSegmentName(name.Name))+len(rest.IsValidPathSegmentName(name.Namespace)) > 0 {
		return nil, unmergeable{fmt.Errorf("%q is no name of an object", name)}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.host+pathOf(resource, name)+suffix, bytes.NewReader(body))
	if err != nil {
		return nil, unmergeable{err}
	}
	request.Header.Set("User-Agent", s.userAgent)
	request.Header.Set("Content-Type", string(types.MergePatchType))
	object, err := s.do(request, resource.GroupResource(), name.Name)
	if errors.Is(err, context.DeadlineExceeded) {
		s.hangUp() // The other connections may lead nowhere too.
		s.retirements.Do(func() { s.retire(context.WithoutCancel(ctx)) })
	}
	return object, err
}

// retire has later requests use a new connection, which may reach a better API server. One that carries
// watches is never idle, and a server that hangs still answers pings. The requests on it run to their end.
func (s restServer) retire(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, retireTimeout)
	defer cancel()
	last, err := http.NewRequestWithContext(ctx, http.MethodGet, s.host+"/version", http.NoBody)
	if err != nil {
		return
	}
	last.Close = true
	last.Header.Set("User-Agent", s.userAgent)
	if response, err := s.client.Do(last); err == nil {
		_ = response.Body.Close()
	}
}

func (s restServer) do(request *http.Request, resource schema.GroupResource, name string) (*snapshot, error) {
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return decodeSnapshot(response.Body)
	}
	// The answer of a proxy has only its code, and that of the API server an explanation too.
	failure := apierrors.NewGenericServerResponse(response.StatusCode, request.Method, resource, name, response.Status, 0, true)
	var explained metav1.Status
	if json.UnmarshalRead(io.LimitReader(response.Body, maxErrorBytes), &explained) == nil && explained.Status == metav1.StatusFailure {
		failure.ErrStatus = explained
	}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		failure.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: int32(seconds)}
	}
	return nil, failure
}

func pathOf(resource schema.GroupVersionResource, name types.NamespacedName) string {
	root, scope := "/apis", "namespaces"
	if resource.Group == "" {
		root = "/api"
	}
	if name.Namespace == "" {
		scope = ""
	}
	return path.Join(root, resource.Group, resource.Version, scope, url.PathEscape(name.Namespace), resource.Resource, url.PathEscape(name.Name))
}
