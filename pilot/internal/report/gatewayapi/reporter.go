package gatewayapi

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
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

// Reporter keeps the status of GatewayClasses, Gateways and routes stored.
type Reporter struct {
	options Options
	// work's inputs are single objects, a kind's objects in a namespace (a ref with no
	// name), and the state of a kind's cache (a ref with only a kind).
	work *kube.Worklist[ref, ref]
	// producers has an entry for each kind, and is read-only once evaluation has begun.
	producers   map[string]*status.Producer
	yields      rate.Sometimes
	routes      map[string]*kube.Cache[*route]
	states      []func() kube.State
	markers     []func()
	evaluations *prometheus.CounterVec
	doubts      rate.Sometimes

	// Owned by Run.
	view    view
	subject ref
	// attachments and counts cover every route, whoever writes its status.
	attachments map[ref][]attachment
	counts      map[types.NamespacedName]map[string]int
}

// New returns a Reporter that writes once it runs.
func New(options Options) (*Reporter, error) {
	var err error
	if options.Features, err = tidyFeatures(options.Features); err != nil {
		return nil, err
	}
	r := &Reporter{
		options:   options,
		work:      kube.NewWorklist[ref, ref](),
		producers: map[string]*status.Producer{},
		yields:    rate.Sometimes{Interval: time.Minute},
		evaluations: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_gateway_api_evaluations_total",
			Help: "Times that the Gateway API status of an object was worked out.",
		}, []string{"kind"}),
		doubts:      rate.Sometimes{Interval: time.Minute},
		view:        view{controllers: options.Controllers, clusterDomain: options.ClusterDomain},
		attachments: map[ref][]attachment{},
		counts:      map[types.NamespacedName]map[string]int{},
	}
	yielded := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_gateway_api_yielded",
		Help: "Objects whose Gateway API status is left to another writer that keeps overwriting it.",
	}, func() float64 { return float64(options.Queue.Stats().Yielded) })
	for _, collector := range []prometheus.Collector{r.evaluations, yielded} {
		if err := options.Metrics.Register(collector); err != nil {
			return nil, fmt.Errorf("register the metrics of Gateway API status: %w", err)
		}
	}
	r.connect()
	return r, nil
}

// Resync evaluates every object again. Call it when the answers of Share or Owns change.
func (r *Reporter) Resync() {
	for _, markAll := range r.markers {
		markAll()
	}
}

// Run evaluates objects as they change, until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.work.Wake():
		}
		if !slices.ContainsFunc(r.states, func(state func() kube.State) bool { return state() == kube.Loading }) {
			r.pass()
		}
	}
}

// pass evaluates routes first, so that each Gateway is evaluated once and with full counts.
func (r *Reporter) pass() {
	others := map[ref]struct{}{}
	for _, subject := range r.work.Take() {
		if r.routes[subject.kind] == nil {
			others[subject] = struct{}{}
			continue
		}
		r.begin(subject)
		for _, gateway := range r.recount(subject, r.updateRoute(subject)) {
			others[ref{kindGateway, gateway}] = struct{}{}
		}
	}
	for subject := range others {
		if r.begin(subject); subject.kind == kindGateway {
			r.updateGateway(subject)
		} else {
			r.updateClass(subject)
		}
	}
}

func (r *Reporter) begin(subject ref) {
	r.subject, r.view.doubt = subject, ""
	r.work.Begin(subject)
	r.evaluations.WithLabelValues(shortKind(subject.kind)).Inc()
}

func (r *Reporter) updateRoute(subject ref) []attachment {
	object, exists := r.routes[subject.kind].Get(subject.NamespacedName)
	if !exists {
		r.forget(subject)
		return nil
	}
	wanted, attachments := r.view.evaluateRoute(object)
	if r.writes(subject, object) {
		r.publish(subject, object, wanted)
	} else {
		r.forget(subject)
	}
	return attachments
}

// recount records a route's attachments, and returns the Gateways whose counts may have changed.
func (r *Reporter) recount(subject ref, current []attachment) (changed []types.NamespacedName) {
	old := r.attachments[subject]
	if slices.Equal(old, current) {
		return nil
	}
	add := func(attachments []attachment, step int) {
		for _, a := range attachments {
			if r.counts[a.gateway] == nil {
				r.counts[a.gateway] = map[string]int{}
			}
			counts := r.counts[a.gateway]
			if counts[a.listener] += step; counts[a.listener] == 0 {
				delete(counts, a.listener)
			}
			if len(counts) == 0 {
				delete(r.counts, a.gateway)
			}
			changed = append(changed, a.gateway)
		}
	}
	add(old, -1)
	add(current, 1)
	if r.attachments[subject] = current; len(current) == 0 {
		delete(r.attachments, subject)
	}
	return changed
}

func (r *Reporter) updateGateway(subject ref) {
	if gateway, exists := r.options.Cluster.Gateways().Get(subject.NamespacedName); exists && r.writes(subject, gateway) {
		if controller, ours := r.view.controllerOf(gateway); ours {
			wanted := r.view.evaluateGateway(gateway, controller, r.counts[subject.NamespacedName])
			doubt := r.view.takeDoubt()
			if doubt == "" {
				r.publish(subject, gateway, wanted)
				return
			}
			if doubt != stillLoading {
				r.doubts.Do(func() {
					r.options.Log.Warn("leaving a Gateway's status as it is", "object", subject.String(), "cause", doubt)
				})
			}
		}
	}
	r.forget(subject)
}

func (r *Reporter) updateClass(subject ref) {
	class, exists := r.options.Cluster.GatewayClasses().Get(subject.NamespacedName)
	if exists && slices.Contains(r.options.Controllers, string(class.Spec.ControllerName)) && r.writes(subject, class) {
		r.publish(subject, class, evaluateClass(class, r.options.Features))
	} else {
		r.forget(subject)
	}
}

// placementOf gives a Gateway the placement that its health has, so that one replica
// writes both and the queue can make one write of them.
func placementOf(subject ref) api.Placement {
	return api.Placement{Key: api.Key{Kind: api.Kind(shortKind(subject.kind)), Namespace: subject.Namespace, Name: subject.Name}}
}

func (r *Reporter) writes(subject ref, object metav1.Object) bool {
	return r.options.Owns(object) && r.options.Share.Has(placementOf(subject))
}

func (r *Reporter) publish(subject ref, object metav1.Object, wanted status.Merger) {
	placement := placementOf(subject)
	r.producers[subject.kind].Set(subject.NamespacedName, status.Value{
		UID:        object.GetUID(),
		Generation: object.GetGeneration(),
		Merger:     wanted,
		Minor:      func(last status.Merger) bool { return onlyCountsDiffer(last, wanted) },
		// istiod answers every repair with a write of its own.
		Yield: func() { r.warnOfYield(subject) },
		Allowed: func(stored metav1.Object) bool {
			return r.options.Owns(stored) && api.MayWrite(r.options.Share, placement)
		},
	})
}

// forget stops writing an object. What is stored stays.
func (r *Reporter) forget(subject ref) { r.producers[subject.kind].Forget(subject.NamespacedName) }

func (r *Reporter) warnOfYield(subject ref) {
	r.yields.Do(func() {
		r.options.Log.Warn("another controller keeps overwriting Gateway API status; backing off. If it is istiod, set PILOT_ENABLE_GATEWAY_API_STATUS=false there or drop --gateway-status here",
			"object", subject.String())
	})
}
