package shard

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Options configures a Shard.
type Options struct {
	// ID names this replica, and must differ from its peers'.
	ID string
	// Namespace holds the Leases.
	Namespace string
	// Owners own this replica's Lease.
	Owners []metav1.OwnerReference
	// Revision and Scope, the watched namespaces, say which replicas are peers.
	Revision string
	Scope    []string
	// Stalled reports that the replica has stopped making progress.
	Stalled func() bool
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Shard is one replica's part in the split. It implements api.Share, and is safe for
// concurrent use.
type Shard struct {
	options  Options
	identity identity
	leases   leases
	hangUp   func()
	failures prometheus.Counter

	view    atomic.Pointer[view]
	blind   [causes]atomic.Bool
	notices notices
	// hurry asks for a round now, and changed for a call of the handlers.
	hurry   wake.Signal
	changed wake.Signal

	mu       sync.Mutex
	handlers []func()
}

// view is what the last round found. It is never modified.
type view struct {
	split
	// sureUntil is when the replica is fenced, unless it is alone.
	sureUntil time.Time
	// alone is set where Leases are not served.
	alone bool
	// displaced is set while another process holds our Lease.
	displaced bool
	// heard, if not nil, is raised once the handlers have been told of this view.
	heard wake.Signal
}

func (v *view) fenced() bool { return !v.alone && time.Until(v.sureUntil) <= 0 }

// New returns a Shard that has no share until Run has read the members.
func New(config *rest.Config, options Options) (*Shard, error) {
	clients, hangUp, err := apiclient.Connect(config)
	if err != nil {
		return nil, err
	}
	return newShard(clients.Leases(options.Namespace), hangUp, options)
}

func newShard(client leases, hangUp func(), options Options) (*Shard, error) {
	self, err := newIdentity(options, rand.Text())
	if err != nil {
		return nil, err
	}
	s := &Shard{
		options:  options,
		identity: self,
		leases:   client,
		hangUp:   hangUp,
		notices:  notices{own: envelope{Process: self.process}, read: map[string]readNotice{}, handler: func(string, *api.Notice) {}},
		hurry:    wake.NewSignal(),
		changed:  wake.NewSignal(),
	}
	s.view.Store(&view{})
	s.measure(options.Metrics)
	return s, nil
}

// Run holds the Lease until ctx ends, and then hands the share over. It fails if at the
// start Leases are forbidden or their namespace is missing.
func (s *Shard) Run(ctx context.Context) error {
	defer s.hangUp()
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.announce(ctx) })
	running.Go(func() { s.watch(ctx) })
	h := &holder{Shard: s}
	err := h.hold(ctx)
	stop()
	running.Wait()
	// Peers act on the Lease's end at once, so the fence comes first.
	s.view.Store(&view{split: s.view.Load().split})
	h.leave(context.WithoutCancel(ctx))
	return err
}

// Has reports that a placement is in this replica's share. It takes no lock and allocates nothing.
func (s *Shard) Has(placement api.Placement) bool { return s.view.Load().has(placement) }

// Fenced reports that the replica must not write. It reads the clock, so it is right
// even straight after a pause of the process.
func (s *Shard) Fenced() bool { return s.view.Load().fenced() }

// Ready reports that the replica is a member, though perhaps a fenced one.
func (s *Shard) Ready() bool { return s.view.Load().self != nil }

// Members returns the live replicas of this pool, in order of id.
func (s *Shard) Members() []Member {
	candidates := s.view.Load().candidates
	members := make([]Member, len(candidates))
	for i := range candidates {
		members[i] = candidates[i].Member
	}
	return members
}

// Cause is a reason for being blind.
type Cause uint8

const (
	// CutOff means that targets fail for this replica and pass for its peers.
	CutOff Cause = iota
	// StaleView means that its caches have stopped following the API server.
	StaleView
	causes = iota
)

// SetBlind gives this replica's share to its peers, unless all are blind, for as long as any
// cause holds. It does not block: shares change once the Lease says so.
func (s *Shard) SetBlind(cause Cause, holds bool) {
	if s.blind[cause].Swap(holds) != holds {
		s.hurry.Raise()
	}
}

func (s *Shard) isBlind() bool {
	return s.blind[CutOff].Load() || s.blind[StaleView].Load()
}

// OnChange calls handler, on one goroutine of Run's, after the members, their blindness
// or Fenced have changed. A slow handler does not delay renewals.
func (s *Shard) OnChange(handler func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, handler)
}

func (s *Shard) publish(next *view) {
	last := s.view.Swap(next)
	same := slices.EqualFunc(last.candidates, next.candidates, func(a, b candidate) bool {
		return a.ID == b.ID && a.Blind == b.Blind && a.Self == b.Self
	})
	if !same && !next.alone && !next.displaced {
		s.logMembers(next)
	}
	// Asked after the swap, this also covers a fence too short for announce to see,
	// during which a write may have been refused.
	if !same || last.fenced() != next.fenced() || last.alone != next.alone {
		s.changed.Raise()
	}
}

func (s *Shard) logMembers(v *view) {
	var live, blind []string
	for _, member := range v.candidates {
		live = append(live, member.ID)
		if member.Blind {
			blind = append(blind, member.ID)
		}
	}
	log := s.options.Log.With("self", s.identity.ID, "replicas", live)
	if blind != nil {
		log = log.With("blind", blind)
	}
	log.Info("the replicas' shares have changed")
}

// announce calls the handlers after each change, and when time alone brings the fence down.
func (s *Shard) announce(ctx context.Context) {
	for fenced := true; ; {
		var expiry <-chan time.Time
		if v := s.view.Load(); !fenced && !v.alone {
			expiry = time.After(time.Until(v.sureUntil))
		}
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-expiry:
			if !s.Fenced() {
				continue
			}
			s.options.Log.Warn("this replica's Lease was not renewed in time; it keeps probing, and writes nothing until it is")
		}
		v := s.view.Load()
		fenced = v.fenced()
		s.mu.Lock()
		handlers := s.handlers
		s.mu.Unlock()
		for _, handler := range handlers {
			handler()
		}
		v.heard.Raise()
	}
}
