// Package decision turns evidence into decisions, for the targets that this replica looks after.
//
// One goroutine does all of it. The methods that give it news only leave work for that goroutine,
// so they never block and may be called under any lock. It calls the sources and the functions
// in Options with no lock held. evaluate.go has the path of one piece of evidence.
package decision

import (
	"log/slog"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/ledger"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/peers"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/survey"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// Source gives evidence on the targets of one api.Owner, and calls Core.Changed when a
// target's evidence has changed. No method blocks.
type Source interface {
	// Start drops the evidence on a target and gathers it anew, until Stop.
	Start(*api.Target, api.Start)
	Stop(api.Key)
	Evidence(api.Key) api.Evidence
	// Retry asks for another attempt on a started target, now.
	Retry(api.Key)
	// Hasten brings a started target's next attempt forward to now.
	Hasten(api.Key)
	// Try tries any target once, started or not. It may call done from any goroutine.
	Try(t *api.Target, done func(health.Result))
	// Cancel ends what Try has begun on a target, with the outcome Void.
	Cancel(api.Key)
	// Describe adds what the source knows of a target. Any goroutine may call it.
	Describe(api.Key, *api.Detail)
}

// Options connect a Core. Its functions must not block.
type Options struct {
	// Replica is this replica's id.
	Replica string
	Ledger  *ledger.Ledger
	Share   api.Share
	// Sources has a source for each Owner whose targets have evidence.
	Sources map[api.Owner]Source
	Guards  []guards.Guard
	Brake   health.Brake
	// Endpoints counts a routed service's endpoints: all of them, or those of one locality.
	Endpoints func(service api.Key, locality string) api.Endpoints
	Log       *slog.Logger

	// Decided gives the decision on a target that this replica looks after, whenever it or
	// the target changes. Neither is ever modified. Released says that the replica looks after it no longer.
	Decided    func(*api.Target, *api.Decision)
	Released   func(api.Key)
	Transition func(api.Transition)
	// Post puts this replica's Notice in its Lease.
	Post func(notice api.Notice, urgent bool)
	// CutOff says that this replica has begun, or ceased, to miss most of what its peers reach.
	CutOff func(bool)
}

// Core decides. Only its goroutine uses the fields after the inbox.
type Core struct {
	options Options
	inbox   *inbox

	targets map[api.Key]*tracked
	// changed has the targets that are to be evaluated, and alarms those that will be.
	changed []*tracked
	alarms  alarms
	floors  floorCounts
	surveys *survey.Surveys
	fleet   guards.Fleet
	peers   *peers.Source
	reach   reach
}

// New returns a Core that decides once it runs.
func New(options Options) *Core {
	c := &Core{options: options, targets: map[api.Key]*tracked{}, floors: floorCounts{}}
	c.inbox = &inbox{wake: wake.NewSignal(), stopped: make(chan struct{})}
	c.surveys = survey.New(survey.Options{Brake: options.Brake, Try: c.tryWitness, Wake: c.mark})
	c.fleet = guards.Fleet{In: c.surveys.In, EditedAt: c.surveys.EditedAt, Endpoints: options.Endpoints, Floor: c.floors.under}
	c.peers = peers.New(peers.Options{Self: options.Replica, Post: options.Post, Lookup: options.Ledger.Lookup, Try: c.tryForPeer})
	return c
}

// Put adds a target, or replaces the one with its key. Every replica is given every target.
func (c *Core) Put(target *api.Target) { c.inbox.add(func() { c.put(target) }) }

// Delete removes a target.
func (c *Core) Delete(key api.Key) { c.inbox.add(func() { c.remove(key) }) }

// Reshare takes up and lets go of targets after the Share has changed.
func (c *Core) Reshare() { c.inbox.add(c.reshare) }

// Heard takes the Notice in a replica's Lease, or nil if the replica has left.
func (c *Core) Heard(replica string, notice *api.Notice) {
	c.inbox.add(func() {
		if notice == nil {
			c.peers.Left(replica)
		} else {
			c.peers.Heard(replica, *notice, time.Now())
		}
	})
}

// Detail returns what is known of a target, if this replica looks after it.
func (c *Core) Detail(key api.Key) (api.Detail, bool) {
	decision, own := c.options.Ledger.Decision(key)
	detail := api.Detail{Decision: decision}
	if own {
		for _, source := range c.options.Sources {
			source.Describe(key, &detail)
		}
	}
	return detail, own
}
