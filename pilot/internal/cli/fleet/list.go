package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Selection is a set of objects of one Kind.
type Selection struct {
	Kind Kind
	// Namespace is empty for all namespaces.
	Namespace string
	// Names, unless empty, are the only objects wanted. Each must exist.
	Names  []string
	Labels string
}

// Where says in words where the selection looks.
func (s Selection) Where() string {
	where := "in namespace " + s.Namespace
	if s.Namespace == metav1.NamespaceAll {
		where = "in any namespace"
	}
	if s.Labels != "" {
		where = fmt.Sprintf("with labels %q %s", s.Labels, where)
	}
	return where
}

func (s Selection) options() metav1.ListOptions {
	var options metav1.ListOptions
	if s.Kind != Entries {
		options.LabelSelector = s.Labels
	}
	if len(s.Names) == 1 {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.Names[0]).String()
	}
	return options
}

// matcher returns the test that the API server cannot make: it takes only one name, and does
// not see an entry's spec.labels.
func (s Selection) matcher() (func(*Object) bool, error) {
	selector, err := labels.Parse(s.Labels)
	names := sets.New(s.Names...)
	return func(o *Object) bool {
		return (len(names) == 0 || names.Has(o.Key.Name)) && (o.Entry == nil || selector.Matches(labels.Set(mesh.Labels(o.Entry))))
	}, err
}

// Listing is a Selection at one moment.
type Listing struct {
	Selection Selection
	// Objects are sorted by namespace and name.
	Objects []*Object
	// Omitted says why objects that may exist are not among them.
	Omitted []error

	versions map[api.Kind]string
	matches  func(*Object) bool
}

// Only returns a copy of the listing with the objects that are wanted.
func (l *Listing) Only(wanted func(*Object) bool) *Listing {
	narrow := *l
	narrow.Objects = slices.DeleteFunc(slices.Clone(l.Objects), func(o *Object) bool { return !wanted(o) })
	return &narrow
}

// List reads a selection. Of the API kinds that it covers, one is enough.
func (c *Client) List(ctx context.Context, s Selection) (*Listing, error) {
	listing, err := c.list(ctx, s)
	if err != nil {
		return nil, err
	}
	found := sets.New[string]()
	for _, o := range listing.Objects {
		found.Insert(o.Key.Name)
	}
	if missing := slices.DeleteFunc(slices.Clone(s.Names), found.Has); len(missing) > 0 {
		err := fmt.Errorf("no %s named %s %s", kinds()[s.Kind].words[0], strings.Join(missing, " or "), s.Where())
		return nil, errors.Join(append([]error{err}, listing.Omitted...)...)
	}
	return listing, nil
}

func (c *Client) list(ctx context.Context, s Selection) (*Listing, error) {
	matches, err := s.matcher()
	if err != nil {
		return nil, err
	}
	listing := &Listing{Selection: s, versions: map[api.Kind]string{}, matches: matches}
	var absent error
	for _, kind := range kinds()[s.Kind].covers {
		var objects []*Object
		version, err := c.listRaw(ctx, kind.Info().Resource, s.Namespace, s.options(), func(item []byte) error {
			object, err := decodeObject(kind, item)
			if err != nil {
				// One object that cannot be decoded must not hide the rest of the fleet.
				listing.Omitted = append(listing.Omitted, err)
			} else if matches(object) {
				objects = append(objects, object)
			}
			return nil
		})
		switch {
		case errors.Is(err, ErrNotServed):
			absent = err
		case Unavailable(err):
			listing.Omitted = append(listing.Omitted, err)
		case err != nil:
			return nil, err
		default:
			listing.versions[kind] = version
			listing.Objects = append(listing.Objects, objects...)
		}
	}
	if len(listing.versions) == 0 {
		return nil, append(listing.Omitted, absent)[0]
	}
	slices.SortFunc(listing.Objects, ByName)
	return listing, nil
}
