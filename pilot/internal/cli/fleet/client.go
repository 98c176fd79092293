package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

const (
	// RequestTimeout bounds every request but a watch.
	RequestTimeout = 30 * time.Second
	pageSize       = 1000
)

// ErrNotServed is the cause when the API server does not know a kind.
var ErrNotServed = errors.New("the API server does not serve")

// Client is one API server.
type Client struct {
	Config  *rest.Config
	dynamic dynamic.Interface
}

// New returns a Client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	config = apiclient.Unthrottled(config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	return &Client{Config: config, dynamic: client}, nil
}

// listRaw reads all pages of a list, and returns the version to watch from.
func (c *Client) listRaw(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
) (items []unstructured.Unstructured, version string, err error) {
	options.Limit = pageSize
	for {
		pageCtx, cancel := context.WithTimeout(ctx, RequestTimeout)
		page, err := c.dynamic.Resource(resource).Namespace(namespace).List(pageCtx, options)
		cancel()
		switch {
		case apierrors.IsNotFound(err):
			return nil, "", fmt.Errorf("%w %s: is its CRD installed?", ErrNotServed, resource.GroupResource())
		case err != nil:
			return nil, "", c.plain(err)
		}
		items = append(items, page.Items...)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return items, page.GetResourceVersion(), nil
		}
	}
}

func listAs[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) ([]*T, error) {
	items, _, err := c.listRaw(ctx, resource, namespace, options)
	if err != nil {
		return nil, err
	}
	typed := make([]*T, len(items))
	for i := range items {
		if typed[i], err = convert[T](&items[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}

// plain rewords the errors that client-go leaves cryptic.
func (c *Client) plain(err error) error {
	var transport *url.Error
	switch {
	case errors.As(err, &transport):
		return fmt.Errorf("cannot reach the API server at %s: %w", c.Config.Host, transport.Err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept the kubeconfig's credentials: %w", c.Config.Host, err)
	default:
		return err
	}
}

// Unavailable reports whether err says that a kind is not served or may not be read.
func Unavailable(err error) bool {
	return errors.Is(err, ErrNotServed) || apierrors.IsForbidden(err)
}
