package gateways

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// Options configure a Reporter.
type Options struct {
	Cluster *kube.Cluster
	Queue   *status.Queue
	Core    Core
	Share   api.Share
	// Owns reports whether an object belongs to our revision.
	Owns       func(metav1.Object) bool
	Transition func(api.Transition)

	// All checks Gateways that have not opted in too: Istio's, and those of Controllers.
	All         bool
	Controllers []string
	// ScopeToNamespace keeps the selector of an Istio Gateway to its own namespace.
	ScopeToNamespace bool
	ClusterDomain    string

	// RemoteSecrets names the Secrets in SecretNamespace that may be switched off.
	RemoteSecrets   []string
	SecretNamespace string
	Secrets         *kube.RemoteSecrets
}

// Reporter keeps the health of Gateways stored.
type Reporter struct {
	options   Options
	work      *kube.Worklist[api.Key]
	probes    *probes
	switches  *switches
	producers map[api.Kind]*status.Producer

	// Owned by Run.
	finder   *finder
	gateways map[api.Key]*gateway
}

// New returns a Reporter that writes once it runs.
func New(options Options) *Reporter {
	r := &Reporter{
		options:   options,
		work:      kube.NewWorklist[api.Key](),
		probes:    newProbes(options.Core),
		producers: map[api.Kind]*status.Producer{},
		gateways:  map[api.Key]*gateway{},
	}
	r.finder = newFinder(&r.options, r.work)
	r.switches = newSwitches(&r.options, func(withdrawnBy []api.Key) {
		r.work.Touch(r.switches)
		r.work.Mark(withdrawnBy...) // They may have been deleted while no replica ran.
	})
	followGateways(r, api.KindIstioGateway, options.Cluster.IstioGateways())
	followGateways(r, api.KindGateway, options.Cluster.Gateways())
	return r
}

func followGateways[T kube.Object](r *Reporter, kind api.Kind, objects *kube.Cache[T]) {
	r.producers[kind] = objects.Writes(r.options.Queue).NewProducer()
	objects.OnChange(func(old, current T) { r.work.Mark(api.KeyOf(kind, cmp.Or(current, old))) })
}

// Decided takes the core's decision about an instance. It does not block.
func (r *Reporter) Decided(target *api.Target, decision *api.Decision) {
	r.probes.decided(target.Key, *decision)
	r.work.Touch(target.Key)
}

// Released drops the decision about an instance that another replica probes from now on.
func (r *Reporter) Released(key api.Key) { r.probes.decided(key, api.Decision{}) }

// Users returns the Gateways that each target is probed for.
func (r *Reporter) Users() map[api.Key][]api.Key { return r.probes.users() }

// Collector returns the metric of withdrawn clusters.
func (r *Reporter) Collector() prometheus.Collector { return r.switches.withdrawn }

// RunSwitches keeps the remote Secrets as the Gateways want them, until ctx ends.
func (r *Reporter) RunSwitches(ctx context.Context) error { return r.switches.run(ctx) }

// Pods returns the pods and addresses behind a Gateway that this replica looks after.
func (r *Reporter) Pods(gateway api.Key) []api.GatewayPod { return r.probes.of(gateway) }

// Resync evaluates every Gateway again. Call it when the answers of Share or Owns change.
func (r *Reporter) Resync() { r.work.Mark(r.allKeys()...) }

func (r *Reporter) allKeys() (keys []api.Key) {
	for _, gateway := range r.options.Cluster.IstioGateways().List("") {
		keys = append(keys, api.KeyOf(api.KindIstioGateway, gateway))
	}
	for _, gateway := range r.options.Cluster.Gateways().List("") {
		keys = append(keys, api.KeyOf(api.KindGateway, gateway))
	}
	return keys
}

// Run evaluates Gateways as they, their instances or the core's decisions change, until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	for r.work.Wait(ctx) {
		for _, key := range r.work.Take() {
			r.work.Begin(key)
			r.work.MarkAt(key, time.Time{})
			r.finder.unsure = false
			r.update(key)
		}
	}
	return nil
}

// subject is a Gateway of either kind. Its functions read caches, and so are called only when needed.
type subject struct {
	key       api.Key
	object    metav1.Object
	stored    api.Stored
	isIstios  func() bool
	find      func() instanceList
	listeners func() []listener
}

func (r *Reporter) lookUp(key api.Key) (subject, bool) {
	if key.Kind == api.KindIstioGateway {
		gateway, exists := r.options.Cluster.IstioGateways().Get(key.NamespacedName())
		if !exists {
			return subject{}, false
		}
		return subject{
			key: key, object: gateway, stored: api.ReadIstio(gateway.Status.GetConditions()),
			isIstios:  func() bool { return true },
			find:      func() instanceList { return r.finder.instancesOfIstio(gateway) },
			listeners: func() []listener { return listenersOfIstio(gateway) },
		}, true
	}
	gateway, exists := r.options.Cluster.Gateways().Get(key.NamespacedName())
	if !exists {
		return subject{}, false
	}
	return subject{
		key: key, object: gateway, stored: api.ReadGateway(gateway.Status.Conditions),
		isIstios:  func() bool { return slices.Contains(r.options.Controllers, r.finder.controllerOf(gateway)) },
		find:      func() instanceList { return r.finder.instancesOf(gateway, r.finder.controllerOf(gateway)) },
		listeners: func() []listener { return listenersOf(gateway, r.finder.controllerOf(gateway)) },
	}, true
}

func (r *Reporter) update(key api.Key) {
	s, exists := r.lookUp(key)
	switch {
	case !exists && r.isGone(key):
		r.optOut(subject{key: key})
	case !exists, !r.options.Owns(s.object):
		r.forget(key)
	case !r.options.Share.Has(api.Placement{Key: key}):
		r.standBy(s)
	case r.isChecked(s):
		r.check(s)
	case r.finder.unsure:
		r.forget(key)
	default:
		r.optOut(s)
	}
}

// standBy is for a Gateway that another replica looks after. If that may withdraw a cluster, the
// core holds its targets, to try them on request.
func (r *Reporter) standBy(s subject) {
	r.disown(s.key)
	if r.switches.lists(s.key, api.RemoteSecretOf(s.object)) && r.isChecked(s) {
		r.judge(newGateway(s), s)
	} else {
		r.probes.assign(s.key, nil)
	}
}

// isGone reports whether a Gateway that is not cached is known not to exist.
func (r *Reporter) isGone(key api.Key) bool {
	state := r.options.Cluster.Gateways().State()
	if key.Kind == api.KindIstioGateway {
		state = r.options.Cluster.IstioGateways().State()
	}
	return state == kube.Live && r.options.Cluster.Watches(key.Namespace)
}

func (r *Reporter) isChecked(s subject) bool {
	ceded := api.IsWord(s.object.GetAnnotations()[api.Probe], api.ProbeNone)
	return !ceded && (api.Checked(s.object) || api.Misspells(s.object, api.OptIn) || r.options.All && s.isIstios())
}

// forget leaves a Gateway, and what is stored for it, alone.
func (r *Reporter) forget(key api.Key) {
	r.probes.assign(key, nil)
	r.disown(key)
}

// disown is forget, but for the Gateway's targets.
func (r *Reporter) disown(key api.Key) {
	delete(r.gateways, key)
	r.switches.leave(key)
	r.producers[key.Kind].Forget(key.NamespacedName())
}

// optOut restores a Gateway's cluster, and removes what we have stored on it. A write that is
// still on its way changes the Gateway, which leads here again.
func (r *Reporter) optOut(s subject) {
	delete(r.gateways, s.key)
	r.probes.assign(s.key, nil)
	r.switches.want(s.key, "")
	if removal, needed := s.stored.Withdrawal(s.key.Kind); needed {
		r.want(s.key, s.object, removal, false)
	} else {
		r.producers[s.key.Kind].Forget(s.key.NamespacedName())
	}
}

// want binds a value to the annotations that shaped it, as they do not move the generation.
func (r *Reporter) want(key api.Key, object metav1.Object, merger status.Merger, urgent bool) {
	checked, probeText := api.Checked(object), object.GetAnnotations()[api.Probe]
	r.producers[key.Kind].Set(key.NamespacedName(), status.Value{
		UID:        object.GetUID(),
		Generation: object.GetGeneration(),
		Merger:     merger,
		Urgent:     urgent,
		Allowed: func(now metav1.Object) bool {
			return api.Checked(now) == checked && now.GetAnnotations()[api.Probe] == probeText &&
				r.options.Owns(now) && api.MayWrite(r.options.Share, api.Placement{Key: key})
		},
	})
}
