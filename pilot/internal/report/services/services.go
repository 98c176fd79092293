// Package services rolls the health of members up into their services' conditions and
// metrics. Nothing is routed by a roll-up.
//
// Entries count by what is stored on them, which lets any replica do it, wherever they are
// probed. Inline endpoints have nowhere to store their health, so the replica that looks
// after their ServiceEntry both probes and counts them.
package services

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// pace keeps a churning service cheap.
	pace = 5 * time.Second
	// startingPace is that of new counts while members are still getting their first results. In a
	// large opt-in, a write for each of those would double the work.
	startingPace = 5 * time.Minute
	// settle lets the changes of many members become one roll-up.
	settle = 100 * time.Millisecond
)

// Options connect a Reporter.
type Options struct {
	NewProducer func(api.Kind) status.Writer
	Share       api.Share
	// Unchecked counts the entries in rotation that a service has and we do not check.
	Unchecked func(api.Key) int
	// Pods returns a service's ready pods, and false until they are known.
	Pods func(api.Key) (mesh.Pods, bool)
	// CannotPatch says why the entries of a namespace may not be changed, or returns "". It
	// must not block.
	CannotPatch func(namespace string) string
	// StatusRefused reports whether a service's status may not be written. It must not block.
	StatusRefused func(api.Key) bool
}

// Reporter produces the conditions of services. Its methods never block.
type Reporter struct {
	options   Options
	producers map[api.Kind]status.Writer
	work      *kube.Worklist[api.Key]

	mu       sync.Mutex
	services map[api.Key]*service
	members  map[api.Key]*api.Target
	// decisions are those about inline endpoints.
	decisions map[api.Key]api.Decision
}

// member is what one entry adds to each of its services.
type member struct {
	mesh.Standing
	holdMessage string
	services    []api.Key
	// waiting is set while a service wants it enforced and it is not.
	waiting bool
	// routable is set if a label that steers ztunnel is ours to keep.
	routable bool
	// reachedBy are the services whose ambient callers reach it although it is out.
	reachedBy []api.Key
}

// memberOf takes nil for an entry that is not counted.
func memberOf(target *api.Target) member {
	if target == nil {
		return member{}
	}
	m := member{
		Standing:    mesh.StandingOfTarget(target),
		holdMessage: target.Stored.Hold.Message,
		services:    target.Serves,
		waiting:     target.Enforce && !target.Enforced,
		routable:    (target.Routable || target.Hides) && target.Enforced,
	}
	if !m.InRotation && m.State != mesh.Pending {
		m.reachedBy = target.IgnoredBy
	}
	return m
}

// service is all that is known of one service.
type service struct {
	// Service is nil if it is gone, or of another revision.
	*api.Service
	tally mesh.Tally
	// waiting holds the members that are waiting, by name.
	waiting  map[string]mesh.Standing
	routable int
	// reached holds the names of the members that ambient callers reach although they are out.
	reached map[string]bool
	// endpoints are nil until they have been listed.
	endpoints []api.Endpoint
	// problem is what discovery, or the listing of endpoints, last said.
	problem api.Hold
	// heard is set once discovery has said anything.
	heard bool
	// publishedAt is when its conditions were last handed on.
	publishedAt time.Time
}

// New returns a Reporter that writes nothing until it is Run.
func New(options Options) *Reporter {
	producers := map[api.Kind]status.Writer{}
	for _, kind := range api.ServiceKinds() {
		producers[kind] = options.NewProducer(kind)
	}
	return &Reporter{
		producers: producers,
		options:   options,
		work:      kube.NewWorklist[api.Key](),
		services:  map[api.Key]*service{},
		members:   map[api.Key]*api.Target{},
		decisions: map[api.Key]api.Decision{},
	}
}

// PutService takes a new version of a service, after its members, or nil for one that is gone.
func (r *Reporter) PutService(key api.Key, current *api.Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.touchLocked(key).Service = current
}

// Put counts an entry in its services.
func (r *Reporter) Put(target *api.Target) { r.replace(target.Key, target) }

// Delete stops counting an entry.
func (r *Reporter) Delete(key api.Key) { r.replace(key, nil) }

// Touch looks again at services whose pods or unchecked entries may have changed.
func (r *Reporter) Touch(services ...api.Key) { r.work.Mark(services...) }

// Discovered takes what discovery says of a group.
func (r *Reporter) Discovered(group api.Key, problem api.Hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.touchLocked(group)
	s.problem, s.heard = problem, true
}

// Resync looks again at every service. Call it whenever the Share or the
// permissions may have changed.
func (r *Reporter) Resync() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.services {
		r.work.Mark(key)
	}
}

func (r *Reporter) replace(key api.Key, target *api.Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, m := memberOf(r.members[key]), memberOf(target)
	r.members[key] = target
	if len(m.services) == 0 {
		delete(r.members, key)
	}
	gone, come := last.services, m.services
	if m.Standing == last.Standing && m.holdMessage == last.holdMessage && m.waiting == last.waiting && m.routable == last.routable &&
		slices.Equal(m.reachedBy, last.reachedBy) {
		gone, come = without(gone, come), without(come, gone)
	}
	for _, of := range gone {
		r.touchLocked(of).add(of, key.Name, last, -1)
	}
	for _, of := range come {
		r.touchLocked(of).add(of, key.Name, m, +1)
	}
}

// without returns the keys that only a has. Those of b are in the order of Target.Services.
func without(a, b []api.Key) []api.Key {
	return slices.DeleteFunc(slices.Clone(a), func(key api.Key) bool {
		_, found := slices.BinarySearchFunc(b, key, api.CompareServices)
		return found
	})
}

func (r *Reporter) touchLocked(key api.Key) *service {
	if r.services[key] == nil {
		r.services[key] = &service{waiting: map[string]mesh.Standing{}, reached: map[string]bool{}}
	}
	r.work.Mark(key)
	return r.services[key]
}

// countPodsLocked brings a service's tally up to date with its ready pods, and reports whether they are known.
func (r *Reporter) countPodsLocked(s *service) bool {
	pods, known := r.options.Pods(s.Key)
	s.tally.Pods = len(pods)
	return known
}

func (s *service) add(key api.Key, name string, m member, sign int) {
	if sign > 0 {
		s.tally.Add(name, m.Standing, m.holdMessage)
	} else {
		s.tally.Remove(name, m.Standing)
	}
	if m.routable {
		s.routable += sign
	}
	delete(s.reached, name)
	if sign > 0 && slices.Contains(m.reachedBy, key) {
		s.reached[name] = true
	}
	delete(s.waiting, name)
	if m.waiting && sign > 0 {
		s.waiting[name] = m.Standing
	}
}

// isStillStarting reports whether some members have no result yet, and the conditions would change only the counts.
func (s *service) isStillStarting(conditions status.Conditions) bool {
	return s.tally.Count(func(m mesh.Standing) bool { return m.Status == health.Undecided }) > 0 &&
		s.Stored.Health.Status == health.Healthy && s.Stored.Generation == s.Object.GetGeneration() && !s.Stored.Hold.Active() &&
		len(conditions.Set) == 1 && conditions.Set[0].Status == health.Healthy.String()
}

// Run publishes the roll-ups until ctx ends. Call it when all entries have been Put.
func (r *Reporter) Run(ctx context.Context) error {
	for r.work.Wait(ctx) {
		wake.Sleep(ctx, settle)
		for _, key := range r.work.Take() {
			r.publish(key)
		}
	}
	return nil
}

func (r *Reporter) publish(key api.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.work.MarkAt(key, time.Time{})
	s, producer, placement := r.services[key], r.producers[key.Kind], api.Placement{Key: key}
	if s != nil && s.Service == nil && s.tally.Members() == 0 && s.endpoints == nil {
		delete(r.services, key)
	}
	if s == nil || s.Service == nil || !r.options.Share.Has(placement) {
		producer.Forget(key.NamespacedName())
		return
	}
	conditions, wanted := r.conditionsLocked(s)
	if !wanted || key.Kind != api.KindGroup && r.options.StatusRefused(key) {
		producer.Forget(key.NamespacedName())
		return
	}
	if due := s.publishedAt.Add(startingPace); time.Now().Before(due) && s.isStillStarting(conditions) {
		r.work.MarkAt(key, due)
		return
	}
	s.publishedAt = time.Now()
	checked := s.Checked()
	producer.Set(key.NamespacedName(), status.Value{
		UID:        s.Object.GetUID(),
		Generation: s.Object.GetGeneration(),
		Merger:     conditions,
		Pace:       pace,
		Allowed: func(now metav1.Object) bool {
			return (&api.Service{Key: key, Object: now}).Checked() == checked && api.MayWrite(r.options.Share, placement)
		},
	})
}
