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
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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

// Reporter keeps the status of the Gateway API's objects stored.
type Reporter struct {
	options Options
	// work's inputs are single objects, a kind's objects in a namespace (a ref with no
	// name), and the state of a kind's cache (a ref with only a kind).
	work *kube.Worklist[ref, ref]
	// producers has an entry for each kind, and is read-only once evaluation has begun.
	producers   map[string]*status.Producer
	yields      rate.Sometimes
	routes      map[string]*kube.Cache[*route]
	policies    *kube.Cache[*gatewayv1.BackendTLSPolicy]
	states      []func() kube.State
	markers     []func()
	evaluations *prometheus.CounterVec
	doubts      rate.Sometimes

	// Owned by Run.
	view    view
	subject ref
	// attachments and counts cover every route, whoever writes its status.
	attachments map[ref][]attachment
	counts      map[ref]map[string]int
	storms      storms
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
		counts:      map[ref]map[string]int{},
		storms:      storms{},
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

// pass evaluates routes first, so that Gateways are evaluated with full counts.
func (r *Reporter) pass() {
	r.storms.forgetOver()
	others := map[ref]struct{}{}
	for _, subject := range r.work.Take() {
		if r.routes[subject.kind] == nil {
			others[subject] = struct{}{}
			continue
		}
		r.begin(subject)
		for _, owner := range r.recount(subject, r.updateRoute(subject)) {
			r.storms.changed(owner, func() { r.work.Mark(owner) })
		}
	}
	for subject := range others {
		r.begin(subject)
		switch subject.kind {
		case kindGateway:
			r.updateGateway(subject)
		case kindListenerSet:
			r.updateSet(subject)
		case kindPolicy:
			r.updatePolicy(subject)
		default:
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

// recount records a route's attachments, and returns the Gateways and ListenerSets whose counts may have changed.
func (r *Reporter) recount(subject ref, current []attachment) (changed []ref) {
	old := r.attachments[subject]
	if slices.Equal(old, current) {
		return nil
	}
	add := func(attachments []attachment, step int) {
		for _, a := range attachments {
			if r.counts[a.owner] == nil {
				r.counts[a.owner] = map[string]int{}
			}
			counts := r.counts[a.owner]
			if counts[a.listener] += step; counts[a.listener] == 0 {
				delete(counts, a.listener)
			}
			if len(counts) == 0 {
				delete(r.counts, a.owner)
			}
			changed = append(changed, a.owner)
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
	gateway, controller := r.view.gatewayAbove(subject)
	if gateway == nil || !r.writes(subject, gateway) {
		r.forget(subject)
		return
	}
	r.publishIfSure(subject, gateway, r.view.evaluateGateway(gateway, controller, r.counts[subject]))
}

func (r *Reporter) updateSet(subject ref) {
	set := r.view.listenerSet(subject.NamespacedName)
	gateway, controller := r.view.gatewayAbove(subject)
	if set == nil || gateway == nil || !r.writes(subject, set) {
		r.forget(subject)
		return
	}
	r.publishIfSure(subject, set, r.view.evaluateSet(set, gateway, controller, r.counts[subject]))
}

func (r *Reporter) updatePolicy(subject ref) {
	policy, exists := r.policies.Get(subject.NamespacedName)
	if !exists || !r.writes(subject, policy) {
		r.forget(subject)
		return
	}
	r.publishIfSure(subject, policy, r.view.evaluatePolicy(policy))
}

func (r *Reporter) publishIfSure(subject ref, object metav1.Object, wanted status.Merger) {
	doubt := r.view.takeDoubt()
	if doubt == "" {
		r.publish(subject, object, wanted)
		return
	}
	r.forget(subject)
	if doubt != stillLoading {
		r.doubts.Do(func() {
			r.options.Log.Warn("leaving an object's Gateway API status as it is", "object", subject.String(), "cause", doubt)
		})
	}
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
