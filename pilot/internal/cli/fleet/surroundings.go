package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
)

// Surroundings are the services that shape entries' probes and, once ReadEntries has been
// called, their members. The methods that do no I/O are safe for concurrent use.
type Surroundings struct {
	// Incomplete says why some services could not be read. The server may then see a probe,
	// a drain or an owner that Resolve does not.
	Incomplete error
	// Services are as they were first read, or nil if none could be.
	Services *Listing
	// Entries is nil until ReadEntries has succeeded.
	Entries *Listing

	client *Client
	// selected is what the Surroundings were read for.
	selected Listing
	// podsMissing is set once ReadPods has failed.
	podsMissing bool

	mu      sync.Mutex
	objects map[api.Key]*Object
	model   *topology.Mesh
	pods    map[api.Key]mesh.Pods
	// views and members are made when they are needed, and dropped at a change.
	views   map[api.Key]*mesh.View
	members map[api.Key][]*Object
}

// Surroundings reads as many of a namespace's services as it can.
func (c *Client) Surroundings(ctx context.Context, namespace string) *Surroundings {
	return c.Around(ctx, &Listing{Selection: Selection{Namespace: namespace}})
}

// Around is Surroundings for a listing that has just been read. If that has all services or all
// entries, they are not read again.
func (c *Client) Around(ctx context.Context, selected *Listing) *Surroundings {
	s := Among()
	s.client = c
	s.selected = *selected
	s.Services, s.Incomplete = s.read(ctx, Services)
	if s.Incomplete == nil {
		s.Incomplete = cmp.Or(s.Services.Omitted...)
	}
	return s
}

func (s *Surroundings) read(ctx context.Context, kind Kind) (listing *Listing, err error) {
	listing = &s.selected
	if by := listing.Selection; by.Kind != kind || by.Labels != "" || len(by.Names) > 0 {
		listing, err = s.client.list(ctx, Selection{Kind: kind, Namespace: by.Namespace})
	}
	if err == nil {
		s.apply(listing.Objects)
	}
	return listing, err
}

// Among returns the Surroundings that consist of the given entries and services.
func Among(objects ...*Object) *Surroundings {
	s := &Surroundings{
		objects: map[api.Key]*Object{},
		model:   topology.NewMesh(nil, nil, nil),
		pods:    map[api.Key]mesh.Pods{},
		views:   map[api.Key]*mesh.View{},
		members: map[api.Key][]*Object{},
	}
	s.apply(objects)
	return s
}

// ReadEntries adds the namespace's entries, unless it has done so before.
func (s *Surroundings) ReadEntries(ctx context.Context) (err error) {
	if s.Entries == nil {
		s.Entries, err = s.read(ctx, Entries)
	}
	return err
}

// Follow starts to keep the Surroundings up to date, until ctx ends.
func (s *Surroundings) Follow(ctx context.Context) {
	for _, listing := range []*Listing{s.Services, s.Entries} {
		if listing == nil {
			continue
		}
		go func() {
			for update := range s.client.Follow(ctx, listing) {
				s.apply(update.Changes)
			}
		}()
	}
}

func (s *Surroundings) apply(changes []*Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.views)
	clear(s.members)
	for _, change := range record(s.objects, changes) {
		switch {
		case change.IsEntry() && change.Gone:
			s.model.RemoveEntry(change.Key.NamespacedName())
		case change.IsEntry():
			s.model.PutEntry(change.Entry)
		case change.Gone:
			s.model.Remove(change.Key)
		case change.IsService():
			s.model.Put(change.Model())
		}
	}
}

// Resolve returns an entry as the server sees it, or would once it is checked.
func (s *Surroundings) Resolve(entry *Object) *api.Target {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model.Resolve(entry.Entry)
}

// Complete returns an object with what only its surroundings tell: whether a service opts an
// entry in, and the roll-up of a service that stores none because only its members opted in.
func (s *Surroundings) Complete(o *Object) *Object {
	completed := *o
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.IsEntry() {
		completed.Covered = s.model.Of(o.Entry).Checked()
	} else if view := s.viewLocked(o.Key); view != nil {
		completed.Stored = explain.RolledUp(o.Stored, view)
	}
	return &completed
}

// Current is Complete for people to read: a roll-up that lags is counted anew, unless some endpoints could not be read.
func (s *Surroundings) Current(o *Object) *Object {
	o = s.Complete(o)
	if view := s.View(o.Key); view != nil && s.Entries != nil && s.Incomplete == nil && !s.podsMissing {
		o.Stored = explain.Recounted(o.Stored, view)
	}
	return o
}

// View returns a service with its members and the pods that ReadPods has found, or nil if there is no
// such service. The result must not be modified.
func (s *Surroundings) View(service api.Key) *mesh.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.viewLocked(service)
}

func (s *Surroundings) viewLocked(service api.Key) *mesh.View {
	if s.views[service] == nil {
		s.views[service] = s.model.View(service, s.pods[service])
	}
	return s.views[service]
}

// Routes returns an entry, which may be an edited copy, in each routed service that selects it.
func (s *Surroundings) Routes(entry *Object) []explain.Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return explain.RoutesOf(s.model.Mesh, entry.Entry)
}

// Service returns a service, or nil if there is none with that key.
func (s *Surroundings) Service(key api.Key) *Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[key]
}

// Members returns the entries to which a service's annotations apply, by name. The result must not be modified.
func (s *Surroundings) Members(service api.Key) []*Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	members, known := s.members[service]
	view := s.viewLocked(service)
	if known || view == nil {
		return members
	}
	for _, member := range view.Members {
		of := s.model.Of(member.Entry)
		if of.Group == view.Service || slices.Contains(of.Configuring(), view.Service) {
			entry := *s.objects[api.KeyOf(api.KindEntry, member.Entry)]
			entry.Covered = of.Checked()
			members = append(members, &entry)
		}
	}
	s.members[service] = members
	return members
}

// MembersOf returns the Entries that are members of any of the services.
func (s *Surroundings) MembersOf(services []*Object) *Listing {
	found := map[api.Key]*Object{}
	for _, service := range services {
		for _, member := range s.Members(service.Key) {
			found[member.Key] = member
		}
	}
	members := *s.Entries
	members.Objects = slices.SortedFunc(maps.Values(found), ByName)
	return &members
}

// OnlyPods reports whether an object is a Kubernetes Service that has nothing to do with
// pilot-status, as most in a cluster have not.
func (s *Surroundings) OnlyPods(o *Object) bool {
	_, drained := o.GetAnnotations()[api.Drain]
	return o.Service != nil && !o.Checked() && !drained && len(s.Members(o.Key)) == 0
}
