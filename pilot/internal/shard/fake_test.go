package shard

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/atomic"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

func leaseResource() schema.GroupResource { return coordinationv1.Resource("leases") }

// store is an API server's Leases. Unlike client-go's fake, it has conflicts.
type store struct {
	mu       sync.Mutex
	version  int
	leases   map[string]*coordinationv1.Lease
	watchers map[*watch.RaceFreeFakeWatcher]*link
}

func newStore() *store {
	return &store{leases: map[string]*coordinationv1.Lease{}, watchers: map[*watch.RaceFreeFakeWatcher]*link{}}
}

func (s *store) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.leases)
}

func (s *store) writes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// edit changes every Lease as another client would.
func (s *store) edit(change func(*coordinationv1.Lease) watch.EventType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lease := range s.leases {
		lease = lease.DeepCopy()
		s.commitLocked(change(lease), lease)
	}
}

// watches counts those that have been opened, and not silenced.
func (s *store) watches() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watchers)
}

// silenceWatches leaves the open watches open, but delivers no more to them.
func (s *store) silenceWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.watchers)
}

func (s *store) commitLocked(event watch.EventType, lease *coordinationv1.Lease) {
	s.version++
	lease.ResourceVersion = strconv.Itoa(s.version)
	if event == watch.Added {
		lease.UID = types.UID(lease.ResourceVersion)
	}
	if s.leases[lease.Name] = lease; event == watch.Deleted {
		delete(s.leases, lease.Name)
	}
	for watcher, l := range s.watchers {
		if l.trouble("watch") == nil {
			watcher.Action(event, lease.DeepCopy())
		}
	}
}

// link is one replica's way to the store.
type link struct {
	*store
	fault atomic.Pointer[func(verb string) error]
	// lossy loses the answers to writes, which land all the same.
	lossy atomic.Bool
	skew  time.Duration
}

// errSilence makes a request hang until its deadline.
var errSilence = context.DeadlineExceeded

func (l *link) fail(err error, verbs ...string) {
	l.fault.Store(new(func(verb string) error {
		if len(verbs) == 0 || strings.Contains(strings.Join(verbs, " "), verb) {
			return err
		}
		return nil
	}))
}

func (l *link) trouble(verb string) error {
	if fault := l.fault.Load(); fault != nil {
		return (*fault)(verb)
	}
	return nil
}

func (l *link) do(ctx context.Context, verb string, act func() error) error {
	err := l.trouble(verb)
	if err == errSilence { //nolint:errorlint // It is this very value.
		<-ctx.Done()
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = act(); err == nil && l.lossy.Load() && (verb == "create" || verb == "update") {
		return apierrors.NewInternalError(context.Canceled)
	}
	return err
}

func (l *link) skewed(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	lease.Spec.RenewTime.Time = lease.Spec.RenewTime.Add(l.skew)
	return lease
}

func (l *link) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return nil, l.do(ctx, "create", func() error {
		if l.leases[lease.Name] != nil {
			return apierrors.NewAlreadyExists(leaseResource(), lease.Name)
		}
		l.commitLocked(watch.Added, l.skewed(lease))
		return nil
	})
}

func (l *link) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return nil, l.do(ctx, "update", func() error {
		if stored := l.leases[lease.Name]; stored == nil || stored.ResourceVersion != lease.ResourceVersion {
			return apierrors.NewConflict(leaseResource(), lease.Name, nil)
		}
		l.commitLocked(watch.Modified, l.skewed(lease))
		return nil
	})
}

func (l *link) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return l.do(ctx, "delete", func() error {
		stored := l.leases[name]
		if stored == nil {
			return apierrors.NewNotFound(leaseResource(), name)
		}
		if stored.ResourceVersion != *options.Preconditions.ResourceVersion {
			return apierrors.NewConflict(leaseResource(), name, nil)
		}
		l.commitLocked(watch.Deleted, stored.DeepCopy())
		return nil
	})
}

func (l *link) List(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error) {
	list := &coordinationv1.LeaseList{}
	return list, l.do(ctx, "list", func() error {
		selector, err := labels.Parse(options.LabelSelector)
		for name, lease := range l.leases {
			named := options.FieldSelector == "" || options.FieldSelector == "metadata.name="+name
			if err == nil && named && selector.Matches(labels.Set(lease.Labels)) {
				list.Items = append(list.Items, *lease.DeepCopy())
			}
		}
		return err
	})
}

func (l *link) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	watcher := watch.NewRaceFreeFake()
	err := l.do(ctx, "watch", func() error {
		l.watchers[watcher] = l
		return nil
	})
	if err != nil {
		return nil, err
	}
	return selected{watch.Filter(watcher, func(event watch.Event) (watch.Event, bool) {
		return event, options.LabelSelector == poolLabel+"="+event.Object.(*coordinationv1.Lease).Labels[poolLabel]
	})}, nil
}

// selected drains on Stop, without which watch.Filter may leave its goroutine behind.
type selected struct{ watch.Interface }

func (s selected) Stop() {
	s.Interface.Stop()
	for event := range s.ResultChan() {
		_ = event
	}
}

// replica is a running Shard.
type replica struct {
	*Shard
	link    *link
	metrics *prometheus.Registry
	changes atomic.Int32
	// stop ends Run and returns its error.
	stop func() error

	logMu  sync.Mutex
	logged bytes.Buffer
}

func (r *replica) Write(line []byte) (int, error) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.logged.Write(line)
}

func (r *replica) timesLogged(text string) int {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return strings.Count(r.logged.String(), text)
}

// kill ends the replica without a word to the store.
func (r *replica) kill() {
	r.link.fail(apierrors.NewUnauthorized("killed"))
	_ = r.stop()
}

func (r *replica) memberIDs() string {
	var ids []string
	for _, member := range r.Members() {
		ids = append(ids, member.ID)
	}
	return strings.Join(ids, ",")
}

func (s *store) start(t *testing.T, id string, adjust ...func(*Options, *link)) *replica {
	t.Helper()
	r := &replica{link: &link{store: s}, metrics: prometheus.NewRegistry()}
	options := Options{ID: id, Namespace: "istio-system", Log: slog.New(slog.NewTextHandler(r, nil)), Metrics: r.metrics, Stalled: func() bool { return false }}
	for _, change := range adjust {
		change(&options, r.link)
	}
	var err error
	if r.Shard, err = newShard(r.link, func() {}, options); err != nil {
		t.Fatal(err)
	}
	r.OnChange(func() { r.changes.Inc() })
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- r.Run(ctx) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = r.stop() })
	pass(moment)
	return r
}

func failing(err error, verbs ...string) func(*Options, *link) {
	return func(_ *Options, l *link) { l.fail(err, verbs...) }
}

// moment is what "at once" means.
const moment = 100 * time.Millisecond

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func wantMembers(t *testing.T, want string, replicas ...*replica) {
	t.Helper()
	for _, r := range replicas {
		if got := r.memberIDs(); got != want {
			t.Fatalf("%s sees members %q, want %q", r.identity.ID, got, want)
		}
	}
}
