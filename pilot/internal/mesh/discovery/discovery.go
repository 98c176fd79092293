// Package discovery keeps one WorkloadEntry for each address of the name that a
// WorkloadGroup gives in its discover annotation, so that each is checked and routed apart.
//
// Trouble takes nothing out: with a bad value, or a resolver that fails, the entries stay
// as they are and the group says why. Only entries that were created here are changed.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// writesPerSecond bounds the creating, changing and deleting of entries, for all groups.
const writesPerSecond = 50

// Options connect discovery.
type Options struct {
	Cluster  *kube.Cluster
	Share    api.Share
	Resolver names.Resolver
	Policy   probe.Policy
	// CannotPatch says why the entries of a namespace may not be changed, or returns "".
	CannotPatch func(namespace string) string
	Log         *slog.Logger
	// Status is given a group's problem, which may be none, after each pass over it.
	Status func(api.Key, api.Hold)
}

type discovery struct {
	Options
	created *kube.Index[types.UID, *istiov1.WorkloadEntry]
	limiter *rate.Limiter
}

// New returns what follows the groups that discover, and those that have stopped and
// still have entries.
func New(options Options) *topology.Followers {
	d := &discovery{
		Options: options,
		created: kube.NewIndex(options.Cluster.Entries(), creatorOf),
		limiter: rate.NewLimiter(writesPerSecond, writesPerSecond),
	}
	return topology.NewFollowers(options.Share, func(s *api.Service) bool {
		return s.Discovers() || s.Key.Kind == api.KindGroup && len(d.created.Get(s.Object.GetUID())) > 0
	}, func(key api.Key) topology.Follower { return &group{discovery: d, key: key, past: history{}} })
}

// group is what is remembered of one group between passes.
type group struct {
	*discovery
	key  api.Key
	past history

	// set holds the addresses that from has, for the group with this uid.
	uid  types.UID
	from source
	set  *names.Set
	// lookUpErr is that of the last look-up.
	lookUpErr error
}

func (g *group) Stop() { g.Status(g.key, api.Hold{}) }

func (g *group) Pass(ctx context.Context, service *api.Service, refresh bool) {
	g.past.expire(time.Now())
	problem := cmp.Or(g.follow(ctx, service, refresh), holdOf(g.past.contest()))
	if ctx.Err() == nil {
		problem.Message = api.Clean(problem.Message)
		g.Status(g.key, problem)
	}
}

func (g *group) follow(ctx context.Context, service *api.Service, refresh bool) api.Hold {
	uid := service.Object.GetUID()
	if typo := api.Typo(service.Object, true); typo != nil {
		return holdOf(typo)
	}
	if cause := g.CannotPatch(service.Key.Namespace); cause != "" {
		return api.Hold{Reason: api.NotManaged, Message: api.Discover + " keeps no entries: " + cause}
	}
	if !service.Discovers() {
		g.uid = ""
		return holdOf(g.reconcile(ctx, uid, nil))
	}
	from, err := sourceOf(service.Object.(*istiov1.WorkloadGroup))
	if err != nil {
		return holdOf(fmt.Errorf("%s: %w", api.Discover, err))
	}
	if g.uid != uid || g.from != from {
		var known []names.Address
		for _, entry := range g.created.Get(uid) {
			if address, ok := addressOf(entry, from); ok {
				known = append(known, address)
			}
		}
		g.uid = uid
		g.from = from
		g.set = names.NewSet(known...)
		refresh = true
	}
	if refresh {
		permit := func(ip netip.Addr) error { return g.permit(service.Key.Namespace, ip) }
		g.lookUpErr = g.set.Refresh(ctx, g.Resolver, from.Query, permit)
		if g.lookUpErr != nil {
			g.lookUpErr = fmt.Errorf("%s: %w", from, g.lookUpErr)
		}
	}
	var wanted []*istiov1.WorkloadEntry
	for _, address := range g.set.Addresses() {
		wanted = append(wanted, newEntry(service, from, address))
	}
	if len(wanted) > 0 {
		if err := g.reconcile(ctx, uid, wanted); err != nil {
			return holdOf(err)
		}
	}
	return holdOf(g.lookUpErr)
}

func (d *discovery) permit(namespace string, ip netip.Addr) error {
	// An entry at a service's own virtual address would send its traffic in a circle.
	if netip.PrefixFrom(netip.AddrFrom4([4]byte{240, 240, 0, 0}), 16).Contains(ip) {
		return errors.New("the answer is a virtual address of the mesh, so a proxy is capturing our DNS queries")
	}
	return d.Policy.Permit(namespace, ip)
}
