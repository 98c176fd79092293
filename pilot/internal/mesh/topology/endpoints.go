package topology

import (
	"cmp"
	"context"
	"errors"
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
	// Gateway is Tracker.GatewayVerdict.
	Gateway func(*networking.WorkloadEntry) health.Verdict
	Put     func(*api.Target)
	Delete  func(api.Key)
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
	dialled, others := e.byNetwork(own)
	e.lookUp(ctx, dialled, refresh)
	listed := append(e.expand(mesh.FromServiceEntry(object), dialled), others...)
	if len(listed) > maxInline {
		listed, err = nil, ErrTooManyInline
	}
	if ctx.Err() == nil {
		e.list(listed, api.Invalid(err))
	}
}

// byNetwork sets apart the endpoints that follow the gateway of their network.
func (e *endpoints) byNetwork(own []*networking.WorkloadEntry) (dialled []*networking.WorkloadEntry, others []api.Endpoint) {
	for _, endpoint := range own {
		known := api.Decision{Health: e.Gateway(endpoint)}
		if known.Health.Status == health.Undecided {
			dialled = append(dialled, endpoint)
			continue
		}
		if known.Health.Reason == health.OtherNetwork {
			known.Hold = api.Hold{Reason: health.OtherNetwork, Message: known.Health.Message}
		}
		others = append(others, api.Endpoint{Name: cmp.Or(endpoint.GetAddress(), "the endpoint with no address"), Known: known})
	}
	return dialled, others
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
		e.names[host] = n
		if refresh || !isKnown {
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
			gone := health.Verdict{Status: health.Unhealthy, Reason: health.DNSError, Message: n.err.Error()}
			listed = append(listed, api.Endpoint{Name: host, Known: api.Decision{Health: gone}})
		case errors.Is(n.err, names.ErrTooMany):
			listed = append(listed, api.Endpoint{Name: host, Known: api.Decision{Hold: api.Invalid(n.err)}})
		case n.err != nil && len(n.Addresses()) == 0:
			listed = append(listed, api.Endpoint{Name: host, Known: api.Decision{Hold: api.Hold{Reason: health.ProberOverloaded, Message: n.err.Error()}}})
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
	for key := range last {
		if e.targets[key] == nil {
			e.Delete(key)
		}
	}
}
