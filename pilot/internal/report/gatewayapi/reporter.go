package gatewayapi

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// Options configure a Reporter. All are required.
type Options struct {
	Cluster *kube.Cluster
	Queue   *status.Queue
	Share   api.Share
	// Owns reports whether an object belongs to our revision.
	Owns func(metav1.Object) bool
	// Controllers are the controller names that we write for.
	Controllers []string
	// Features are the supportedFeatures of a GatewayClass, in any order.
	Features      []string
	ClusterDomain string
	Log           *slog.Logger
	Metrics       prometheus.Registerer
}

// Reporter keeps the status of the Gateway API's objects stored.
type Reporter struct {
	options Options
	work    *kube.Worklist[ref]
	// kinds is read-only once evaluation has begun.
	kinds       map[string]subjectKind
	yields      rate.Sometimes
	evaluations *prometheus.CounterVec
	doubts      rate.Sometimes

	// Owned by Run.
	view view
	// attachments and counts cover every route, whoever writes its status.
	attachments map[ref][]attachment
	counts      map[attachment]int
	storms      storms
}

// New returns a Reporter that writes once it runs.
func New(options Options) (*Reporter, error) {
	var err error
	if options.Features, err = tidyFeatures(options.Features); err != nil {
		return nil, err
	}
	metrics := promauto.With(options.Metrics)
	r := &Reporter{
		options: options,
		work:    kube.NewWorklist[ref](),
		kinds:   map[string]subjectKind{},
		yields:  rate.Sometimes{Interval: time.Minute},
		evaluations: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_gateway_api_evaluations_total",
			Help: "Times that the Gateway API status of an object was worked out.",
		}, []string{"kind"}),
		doubts:      rate.Sometimes{Interval: time.Minute},
		view:        view{controllers: options.Controllers, clusterDomain: options.ClusterDomain},
		attachments: map[ref][]attachment{},
		counts:      map[attachment]int{},
		storms:      storms{},
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_gateway_api_yielded",
		Help: "Objects whose Gateway API status is left to another writer that keeps overwriting it.",
	}, func() float64 { return float64(options.Queue.Stats().Yielded) })
	r.connect()
	return r, nil
}

// Resync evaluates every object again. Call it when the answers of Share or Owns change.
func (r *Reporter) Resync() { r.work.Touch(r) }

// Run evaluates objects as they change, until ctx ends. Call it when the caches have loaded, so that a restart writes nothing.
func (r *Reporter) Run(ctx context.Context) error {
	for r.work.Wait(ctx) {
		r.storms.forgetOver()
		// Routes come first, so that Gateways are evaluated with full counts.
		var others []ref
		for _, subject := range r.work.Take() {
			if strings.HasSuffix(shortKind(subject.kind), "Route") {
				r.update(subject)
			} else {
				others = append(others, subject)
			}
		}
		for _, subject := range others {
			r.update(subject)
		}
	}
	return nil
}

func (r *Reporter) update(subject ref) {
	r.work.Begin(subject)
	r.evaluations.WithLabelValues(shortKind(subject.kind)).Inc()
	kind := r.kinds[subject.kind]
	object, exists := kind.get(subject.NamespacedName)
	if exists {
		r.work.Read(r) // For Resync.
	}
	writes := exists && r.options.Owns(object) && r.options.Share.Has(placementOf(subject))
	var wanted status.Merger
	var attachments []attachment
	if route, isRoute := object.(*route); exists && isRoute {
		wanted, attachments = r.view.evaluateRoute(route)
	} else if writes {
		wanted = r.evaluate(subject, object)
	}
	r.recount(subject, attachments)

	doubt := r.view.takeDoubt()
	if writes && wanted != nil && doubt == "" {
		r.publish(subject, object, wanted)
		return
	}
	kind.producer.Forget(subject.NamespacedName) // What is stored stays.
	if wanted != nil && doubt != "" && doubt != stillLoading {
		r.doubts.Do(func() {
			r.options.Log.Warn("leaving an object's Gateway API status as it is", "object", subject.String(), "cause", doubt)
		})
	}
}

// evaluate returns the status of what is no route, or nil if it is another controller's.
func (r *Reporter) evaluate(subject ref, object metav1.Object) status.Merger {
	gateway, controller := r.view.gatewayAbove(subject)
	switch object := object.(type) {
	case *gatewayv1.GatewayClass:
		if slices.Contains(r.options.Controllers, string(object.Spec.ControllerName)) {
			return evaluateClass(object, r.options.Features)
		}
	case *gatewayv1.Gateway:
		if gateway != nil {
			return r.view.evaluateGateway(object, controller, r.counts)
		}
	case *gatewayv1.ListenerSet:
		if gateway != nil {
			return r.view.evaluateSet(object, gateway, controller, r.counts)
		}
	case *gatewayv1.BackendTLSPolicy:
		return r.view.evaluatePolicy(object)
	}
	return nil
}

// recount records a route's attachments, and has the Gateways and ListenerSets evaluated whose counts may have changed.
func (r *Reporter) recount(subject ref, current []attachment) {
	old := r.attachments[subject]
	if slices.Equal(old, current) {
		return
	}
	add := func(attachments []attachment, step int) {
		for _, a := range attachments {
			nested.Add(r.counts, a, step)
			r.storms.changed(a.owner, func() { r.work.Mark(a.owner) })
		}
	}
	add(old, -1)
	add(current, 1)
	r.attachments[subject] = current
	if len(current) == 0 {
		delete(r.attachments, subject)
	}
}

// placementOf gives a Gateway the placement that its health has, so that one replica
// writes both and the queue can make one write of them.
func placementOf(subject ref) api.Placement {
	return api.Placement{Key: api.Key{Kind: api.Kind(shortKind(subject.kind)), Namespace: subject.Namespace, Name: subject.Name}}
}

func (r *Reporter) publish(subject ref, object metav1.Object, wanted status.Merger) {
	placement := placementOf(subject)
	r.kinds[subject.kind].producer.Set(subject.NamespacedName, status.Value{
		UID:        object.GetUID(),
		Generation: object.GetGeneration(),
		Merger:     wanted,
		// istiod answers every repair with a write of its own.
		Yield: func() { r.warnOfYield(subject) },
		Allowed: func(stored metav1.Object) bool {
			return r.options.Owns(stored) && api.MayWrite(r.options.Share, placement)
		},
	})
}

func (r *Reporter) warnOfYield(subject ref) {
	r.yields.Do(func() {
		r.options.Log.Warn("another controller keeps overwriting Gateway API status; backing off. If it is istiod, set PILOT_ENABLE_GATEWAY_API_STATUS=false there or drop --gateway-status here",
			"object", subject.String())
	})
}
