package topology

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// EndpointOptions connect the Targets of inline endpoints and DNS hosts. The functions are
// called from a goroutine for each ServiceEntry.
type EndpointOptions struct {
	Share    api.Share
	Resolver names.Resolver
	Put      func(*api.Target)
	Delete   func(api.Key)
	// Listed is given all endpoints of a ServiceEntry, or why it has none, before their
	// Targets are Put. It is given neither when this replica stops looking after them.
	Listed func(api.Key, []api.Endpoint, api.Hold)
}

// NewEndpoints keeps a Target for each address of the checked ServiceEntries that have no selector.
func NewEndpoints(options EndpointOptions) *Followers {
	return NewFollowers(options.Share,
		func(s *api.Service) bool { return s.Inline() && s.Checked() },
		func(key api.Key) Follower { return &endpoints{EndpointOptions: options, key: key} })
}

// endpoints is the state of one ServiceEntry.
type endpoints struct {
	EndpointOptions
	key     api.Key
	names   map[string]*name
	targets map[api.Key]*api.Target
}

type name struct {
	*names.Set
	err error
}

func (e *endpoints) Stop() { e.list(nil, api.Hold{}) }

func (e *endpoints) Pass(ctx context.Context, service *api.Service, refresh bool) {
	object := service.Object.(*istiov1.ServiceEntry)
	own, err := OwnEndpoints(object)
	e.lookUp(ctx, own, refresh)
	listed := e.expand(mesh.FromServiceEntry(object), own)
	if len(listed) > maxInline {
		listed, err = nil, ErrTooManyInline
	}
	if ctx.Err() == nil {
		e.list(listed, api.Invalid(err))
	}
}

// lookUp asks for the names that are new, and with refresh for the others too.
func (e *endpoints) lookUp(ctx context.Context, own []*networking.WorkloadEntry, refresh bool) {
	known := e.names
	e.names = map[string]*name{}
	var lookUps sync.WaitGroup
	defer lookUps.Wait()
	for _, endpoint := range own {
		host := endpoint.GetAddress()
		if !IsName(host) || e.names[host] != nil {
			continue
		}
		n, isKnown := known[host]
		if !isKnown {
			n = &name{Set: names.NewSet()}
		}
		if e.names[host] = n; refresh || !isKnown {
			lookUps.Go(func() { n.err = n.Refresh(ctx, e.Resolver, names.Query{Name: host}, nil) })
		}
	}
}

func (e *endpoints) expand(of *mesh.Service, own []*networking.WorkloadEntry) []api.Endpoint {
	var listed []api.Endpoint
	empty := NewMesh(nil, nil, nil)
	for _, endpoint := range own {
		host := endpoint.GetAddress()
		n := e.names[host]
		switch {
		case n == nil:
			listed = append(listed, api.Endpoint{Name: host, Target: inlineTarget(of, endpoint, host, empty)})
		// Proxies cannot reach a name that is gone, even if its last addresses answer.
		case errors.Is(n.err, names.ErrNoAddress):
			listed = append(listed, api.Endpoint{Name: host, Failure: api.Hold{Reason: health.DNSError, Message: n.err.Error()}})
		case errors.Is(n.err, names.ErrTooMany):
			listed = append(listed, api.Endpoint{Name: host, Failure: api.Invalid(n.err)})
		case n.err != nil && len(n.Addresses()) == 0:
			listed = append(listed, api.Endpoint{Name: host, Failure: api.Hold{Reason: health.ProberOverloaded, Message: n.err.Error()}})
		default:
			for _, address := range n.Addresses() {
				ip := address.IP.String()
				listed = append(listed, api.Endpoint{Name: ip + " of " + host, Target: inlineTarget(of, endpoint, ip, empty)})
			}
		}
	}
	return listed
}

func (e *endpoints) list(listed []api.Endpoint, problem api.Hold) {
	e.Listed(e.key, listed, problem)
	last := e.targets
	e.targets = map[api.Key]*api.Target{}
	for _, endpoint := range listed {
		if t := endpoint.Target; t != nil {
			// The key stands for the probe.
			if known := last[t.Key]; known == nil || known.Problem != t.Problem || known.UID != t.UID {
				e.Put(t)
			}
			e.targets[t.Key] = t
		}
	}
	for _, key := range slices.Collect(maps.Keys(last)) {
		if e.targets[key] == nil {
			e.Delete(key)
		}
	}
}
