package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

const (
	// RequestTimeout bounds every request but a watch.
	RequestTimeout = 30 * time.Second
	// Concurrency is the most requests in flight for one task.
	Concurrency = 16
	pageSize    = 1000
)

// ErrNotServed is the cause when the API server does not know a kind.
var ErrNotServed = errors.New("the API server does not serve")

// Client is one API server.
type Client struct {
	Config  *rest.Config
	rest    rest.Interface
	dynamic dynamic.Interface
	// watches is dynamic without its RequestTimeout.
	watches dynamic.Interface

	mu sync.Mutex
	// callerLabels holds the answers of CallerLabels.
	callerLabels map[string]map[string]string
}

// New returns a Client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	config = apiclient.Unthrottled(config)
	config.WarningHandler = rest.NoWarnings{}
	watches, watchesErr := dynamic.NewForConfig(config)
	bounded := dynamic.ConfigFor(config)
	bounded.Timeout = RequestTimeout
	client, err := rest.UnversionedRESTClientFor(bounded)
	if err := cmp.Or(err, watchesErr); err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	return &Client{Config: config, rest: client, dynamic: dynamic.New(client), watches: watches, callerLabels: map[string]map[string]string{}}, nil
}

// listRaw reads all pages of a list, and gives each item's JSON to take. It returns the version to watch from.
func (c *Client) listRaw(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions, take func(item []byte) error,
) (version string, err error) {
	root := path.Join(apiclient.Root(resource.GroupVersion()), resource.Group, resource.Version)
	options.Limit = pageSize
	for {
		request := c.rest.Get().AbsPath(root).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
		result := request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx)
		switch err := result.Error(); {
		case apierrors.IsNotFound(err):
			return "", fmt.Errorf("%w %s%s", ErrNotServed, resource.GroupResource(), api.CRDHint(resource.Group))
		case err != nil:
			return "", c.plain(err)
		}
		var page struct {
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		body, _ := result.Raw()
		if err := json.Unmarshal(body, &page); err != nil {
			return "", fmt.Errorf("read the list of %s: %w", resource.GroupResource(), err)
		}
		for _, item := range page.Items {
			if err := take(item); err != nil {
				return "", err
			}
		}
		options.Continue = page.Metadata.Continue
		if options.Continue == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

func listAs[T any](ctx context.Context, c *Client, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) ([]*T, error) {
	var items []*T
	_, err := c.listRaw(ctx, resource, namespace, options, func(item []byte) error {
		typed, err := decode[T](item)
		items = append(items, typed)
		return err
	})
	if err != nil {
		return nil, err
	}
	return items, nil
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
