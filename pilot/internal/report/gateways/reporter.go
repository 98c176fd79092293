package gateways

import (
	"context"
	"slices"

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
}

// Reporter keeps the health of Gateways stored.
type Reporter struct {
	options   Options
	work      *kube.Worklist[api.Key, input]
	probes    *probes
	producers map[api.Kind]*status.Producer

	// Owned by Run.
	finder   *finder
	gateways map[api.Key]*gateway
}

// New returns a Reporter that writes once it runs.
func New(options Options) *Reporter {
	r := &Reporter{
		options:   options,
		work:      kube.NewWorklist[api.Key, input](),
		probes:    newProbes(options.Core),
		producers: map[api.Kind]*status.Producer{},
		gateways:  map[api.Key]*gateway{},
	}
	r.finder = newFinder(&r.options, r.work)
	followGateways(r, api.KindIstioGateway, options.Cluster.IstioGateways())
	followGateways(r, api.KindGateway, options.Cluster.Gateways())
	return r
}

func followGateways[T kube.Object](r *Reporter, kind api.Kind, objects *kube.Cache[T]) {
	r.producers[kind] = objects.Writes(r.options.Queue).NewProducer()
	objects.OnChange(func(old, current T) { r.work.Mark(api.KeyOf(kind, kube.Either(old, current))) })
}

// Decided takes the core's decision about an instance. It does not block.
func (r *Reporter) Decided(target *api.Target, decision *api.Decision) {
	r.probes.decided(target.Key, *decision)
	r.work.Touch(input{source: fromCore, name: target.Key.NamespacedName()})
}

// Released has nothing to do: Resync learns of a lost share from the Share itself.
func (r *Reporter) Released(api.Key) {}

// Pods returns the pods and addresses behind a Gateway that this replica looks after.
func (r *Reporter) Pods(gateway api.Key) []api.GatewayPod { return r.probes.of(gateway) }

// Resync evaluates every Gateway again. Call it when the answers of Share or Owns change.
func (r *Reporter) Resync() {
	for _, gateway := range r.options.Cluster.IstioGateways().List("") {
		r.work.Mark(api.KeyOf(api.KindIstioGateway, gateway))
	}
	for _, gateway := range r.options.Cluster.Gateways().List("") {
		r.work.Mark(api.KeyOf(api.KindGateway, gateway))
	}
}

// Run evaluates Gateways as they, their instances or the core's decisions change, until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.work.Wake():
		}
		for _, key := range r.work.Take() {
			r.finder.during(key, func() {
				if key.Kind == api.KindIstioGateway {
					r.updateIstio(key)
				} else {
					r.update(key)
				}
			})
		}
	}
}

func (r *Reporter) updateIstio(key api.Key) {
	gateway, exists := r.options.Cluster.IstioGateways().Get(key.NamespacedName())
	if !exists || !r.writes(key, gateway) {
		r.forget(key)
		return
	}
	stored := api.ReadIstio(gateway.Status.GetConditions())
	if r.mayCheck(gateway) {
		r.check(key, gateway, stored, func() instanceList { return r.finder.instancesOfIstio(gateway) })
	} else {
		r.withdraw(key, gateway, stored)
	}
}

func (r *Reporter) update(key api.Key) {
	gateway, exists := r.options.Cluster.Gateways().Get(key.NamespacedName())
	if !exists || !r.writes(key, gateway) {
		r.forget(key)
		return
	}
	stored := api.ReadGateway(gateway.Status.Conditions)
	if !r.mayCheck(gateway) {
		r.withdraw(key, gateway, stored)
		return
	}
	switch controller := r.finder.controllerOf(gateway); {
	case r.finder.unsure:
		r.forget(key)
	case api.Checked(gateway) || slices.Contains(r.options.Controllers, controller):
		r.check(key, gateway, stored, func() instanceList { return r.finder.instancesOf(gateway, controller) })
	default:
		r.withdraw(key, gateway, stored)
	}
}

func (r *Reporter) mayCheck(object metav1.Object) bool {
	ceded := api.IsWord(object.GetAnnotations()[api.Probe], api.ProbeNone)
	return (r.options.All || api.Checked(object)) && !ceded
}

func (r *Reporter) writes(key api.Key, object metav1.Object) bool {
	return r.options.Owns(object) && r.options.Share.Has(api.Placement{Key: key})
}

// release stops probing for a Gateway.
func (r *Reporter) release(key api.Key) {
	delete(r.gateways, key)
	r.probes.assign(key, nil)
}

// forget leaves a Gateway, and what is stored on it, alone.
func (r *Reporter) forget(key api.Key) {
	r.release(key)
	r.producers[key.Kind].Forget(key.NamespacedName())
}

// withdraw removes what we have stored on a Gateway. A write that is still on its way
// changes the Gateway, which leads here again.
func (r *Reporter) withdraw(key api.Key, object metav1.Object, stored api.Stored) {
	if removal, needed := stored.Withdrawal(key.Kind); needed {
		r.release(key)
		r.want(key, object, removal, false)
	} else {
		r.forget(key)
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
