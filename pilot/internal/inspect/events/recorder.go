// Package events tells of transitions as Kubernetes Events.
//
// Events are a courtesy, and the stored condition is the record. Recording never blocks:
// what does not fit a bounded backlog is dropped and counted. Events go out one at a
// time, at a low rate, on a connection of their own, and wait while status writes do.
// An API server that does not serve or allow them costs one log line.
package events

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	maxBacklog = 1024
	// perSecond is a hundredth of the default budget for status writes.
	perSecond = 10
	// One object may have objectBurst Events at once, and then one every objectEvery.
	objectBurst = 10
	objectEvery = time.Minute
	// maxRemembered bounds the objects whose rate is tracked, and the muted namespaces.
	maxRemembered = 4096
	// muteFor is how long a namespace that refused an Event is left alone.
	muteFor      = time.Minute
	writeTimeout = 5 * time.Second

	// The write queue is busy while more than busyAbove objects wait in it, not counting
	// those that are stuck: something other than capacity keeps them.
	busyAbove = 8
	busyPoll  = 250 * time.Millisecond
)

// The values of the metric's label.
const (
	written = "written"
	limited = "limited"
	dropped = "dropped"
	refused = "refused"
	failed  = "failed"
)

// Options configure a Recorder. All are required.
type Options struct {
	// Replica is named as the source of Events.
	Replica string
	// Queue returns the state of the write queue, which Events give way to.
	Queue   func() status.Stats
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Recorder turns transitions into Events. Of client-go's tools/record it uses the limit for
// each object. That package's broadcaster drops Events without a count, and cannot give way to
// status writes.
type Recorder struct {
	options   Options
	create    func(context.Context, *corev1.Event) error
	hangUp    func()
	outcomes  *prometheus.CounterVec
	backlog   chan *corev1.Event
	budget    *rate.Limiter
	objects   *record.EventSourceObjectSpamFilter
	muted     *cache.LRUExpireCache // namespaces
	complaint sync.Once
	// stamp is the suffix of the last Event's name. Only Run uses it.
	stamp int64
}

// New returns a Recorder that writes to the API server in config once it runs.
func New(config *rest.Config, options Options) (*Recorder, error) {
	client, hangUp, err := apiclient.Connect(config)
	if err != nil {
		return nil, err
	}
	create := func(ctx context.Context, event *corev1.Event) error {
		_, err := client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		return err
	}
	return newRecorder(create, hangUp, options), nil
}

func newRecorder(create func(context.Context, *corev1.Event) error, hangUp func(), options Options) *Recorder {
	r := &Recorder{
		options: options,
		create:  create,
		hangUp:  hangUp,
		outcomes: promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_events_total",
			Help: "Kubernetes Events, by what became of them.",
		}, []string{"outcome"}),
		backlog: make(chan *corev1.Event, maxBacklog),
		budget:  rate.NewLimiter(perSecond, 1),
		objects: record.NewEventSourceObjectSpamFilter(maxRemembered, objectBurst, float32(rate.Every(objectEvery)), clock.RealClock{}, objectOf),
		muted:   cache.NewLRUExpireCache(maxRemembered),
	}
	for _, outcome := range []string{written, limited, dropped, refused, failed} {
		r.outcomes.WithLabelValues(outcome)
	}
	return r
}

// Record queues the Events of a transition. It never blocks, and is safe for concurrent use.
func (r *Recorder) Record(t api.Transition) {
	if t.Key.Kind.Info().ObjectKind == "" { // A gateway's pod is no object.
		return
	}
	for _, n := range describe(&t) {
		event := r.event(&t, n)
		if r.objects.Filter(event) {
			r.count(limited)
			continue
		}
		select {
		case r.backlog <- event:
		default:
			r.count(dropped)
		}
	}
}

// objectOf is the key of the limit that keeps one restless object from filling the backlog.
func objectOf(event *corev1.Event) string {
	object := &event.InvolvedObject
	return strings.Join([]string{object.APIVersion, object.Kind, object.Namespace, object.Name}, "/")
}

// event names its object as `kubectl describe` looks it up, and bears the time of the transition, however long it waits.
func (r *Recorder) event(t *api.Transition, n note) *corev1.Event {
	kind := t.Key.Kind.Info()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Key.Namespace},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kind.Resource.GroupVersion().String(),
			Kind:       kind.ObjectKind,
			Namespace:  t.Key.Namespace,
			Name:       t.Key.Name,
			UID:        t.UID,
		},
		Type:                n.severity,
		Reason:              n.reason,
		Message:             n.message,
		FirstTimestamp:      metav1.NewTime(t.At),
		LastTimestamp:       metav1.NewTime(t.At),
		Count:               1,
		Source:              corev1.EventSource{Component: api.EventSource},
		ReportingController: api.EventSource,
		ReportingInstance:   r.options.Replica,
	}
}

// Run writes Events until ctx ends. The backlog is then dropped: the last seconds of a
// process belong to status writes.
func (r *Recorder) Run(ctx context.Context) error {
	defer r.hangUp()
	for {
		select {
		case event := <-r.backlog:
			if _, muted := r.muted.Get(event.Namespace); muted {
				r.count(refused)
			} else if r.awaitTurn(ctx) {
				r.count(r.write(ctx, event))
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Recorder) awaitTurn(ctx context.Context) bool {
	if r.budget.Wait(ctx) != nil {
		return false
	}
	for busy(r.options.Queue()) {
		if !wake.Sleep(ctx, busyPoll) {
			return false
		}
	}
	return true
}

func busy(queue status.Stats) bool {
	return queue.PausedFor > 0 || queue.Pending-queue.Stuck > busyAbove
}

func (r *Recorder) write(ctx context.Context, event *corev1.Event) (outcome string) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// Timestamps are cut to the second, so it is the names that keep Events in order.
	r.stamp = max(r.stamp+1, time.Now().UnixNano())
	event.Name = eventName(event.InvolvedObject.Name, r.stamp)
	switch err := r.create(ctx, event); {
	case err == nil:
		return written
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		r.muted.Add(event.Namespace, struct{}{}, muteFor)
		if !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			r.complaint.Do(func() {
				r.options.Log.Info("Events are not served or not allowed; going on without them", "namespace", event.Namespace, "error", err)
			})
		}
		return refused
	default:
		r.options.Log.Debug("an Event was not written", "namespace", event.Namespace, "name", event.Name, "error", err)
		return failed
	}
}

// eventName stays a valid name even for an object whose own is as long as names get.
func eventName(object string, stamp int64) string {
	const room = 253 - len(".") - 16
	return fmt.Sprintf("%s.%016x", strings.TrimRight(object[:min(len(object), room)], ".-"), stamp)
}

func (r *Recorder) count(outcome string) { r.outcomes.WithLabelValues(outcome).Inc() }
