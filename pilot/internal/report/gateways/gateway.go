package gateways

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/decide"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// gateway is what is remembered of a checked Gateway that this replica looks after.
type gateway struct {
	key api.Key
	uid types.UID
	// decision is the health in force: the stored one, until there is one of our own.
	decision api.Decision

	probeText string
	spec      *probe.Spec
	problem   api.Hold
	// settled is set once this probe has given the Gateway its health. Until then its
	// instances start from that health, and so need a full threshold to change it.
	// Afterwards an instance is a new one, and its first answer counts.
	settled bool
	// working has the addresses on which instances last answered, which are tried first.
	working map[string]bool
}

// check evaluates a checked Gateway, and wants its conditions once they are known.
func (r *Reporter) check(key api.Key, object metav1.Object, stored api.Stored, find func() instanceList) {
	g := r.gateways[key]
	if g == nil || g.uid != object.GetUID() {
		g = &gateway{key: key, uid: object.GetUID()}
		r.gateways[key] = g
	}
	if g.decision.Health.Status == health.Undecided || g.decision.Inherited && stored.Health.Status != health.Undecided {
		hold := cmp.Or(g.decision.Hold, stored.Hold)
		g.decision = decide.Inherit(stored)
		g.decision.Hold = hold
	}
	if text := object.GetAnnotations()[api.Probe]; text != g.probeText || g.spec == nil && !g.problem.Active() {
		g.probeText, g.settled = text, false
		g.spec, g.problem = parseProbe(text)
	}
	if g.problem.Active() {
		r.probes.assign(key, nil)
		r.conclude(g, object, health.Verdict{}, g.problem)
		return
	}
	found := find()
	if r.finder.unsure {
		r.producers[key.Kind].Forget(key.NamespacedName())
		return
	}
	found.tidy()
	if verdict, hold := sumUp(r.ask(g, found.instances), found.whyEmpty); verdict.Status != health.Undecided || hold.Active() {
		r.conclude(g, object, verdict, hold)
	}
}

// ask returns the answer of each instance, and sees to it that those it needs are probed.
func (r *Reporter) ask(g *gateway, instances []instance) []answer {
	var seed health.Verdict
	if !g.settled {
		seed = g.decision.Health
	}
	var pods []api.GatewayPod
	askAt := func(one *instance, address string) answer {
		target, err := targetOf(g.key.Namespace, one, address, g.spec)
		if err != nil {
			return answerOf(one, api.Decision{Hold: invalidProbe(err)})
		}
		r.work.Read(g.key, input{source: fromCore, name: target.Key.NamespacedName()})
		pods = append(pods, api.GatewayPod{Key: target.Key})
		return answerOf(one, r.probes.acquire(target, seed))
	}

	answers, working := make([]answer, len(instances)), map[string]bool{}
	for i := range instances {
		one := &instances[i]
		if one.trouble != "" {
			answers[i] = answer{state: down, cause: one.String() + " " + one.trouble}
			key := api.Key{Kind: api.KindGatewayPod, Namespace: one.namespace, Name: one.name}
			pods = append(pods, api.GatewayPod{Key: key, Trouble: answers[i].cause})
			continue
		}
		// A dual-stack pod's other address is probed only when the first gives no pass:
		// either the pod or this process may lack one family.
		addresses := g.inOrder(one.addresses)
		best := addresses[0]
		for n, address := range addresses {
			a := askAt(one, address)
			if n == 0 || a.state > answers[i].state {
				answers[i] = a
			}
			if a.state == up {
				best = address
			}
			if a.state >= pending {
				break
			}
		}
		working[best] = true
	}
	g.working = working
	r.probes.assign(g.key, pods)
	return answers
}

func (g *gateway) inOrder(addresses []string) []string {
	if i := slices.IndexFunc(addresses, func(address string) bool { return g.working[address] }); i > 0 {
		return slices.Concat(addresses[i:], addresses[:i])
	}
	return addresses
}

// conclude takes a verdict, or with an Undecided one a hold on the health in force.
func (r *Reporter) conclude(g *gateway, object metav1.Object, verdict health.Verdict, hold api.Hold) {
	target := &api.Target{Key: g.key, UID: g.uid, Generation: object.GetGeneration(), Owner: api.OwnerProber}
	evidence := api.Evidence{Verdict: verdict, Trouble: hold}
	if verdict.Status == health.Healthy {
		evidence.Pass = verdict
	}
	// The guards have ruled on each instance, so there is nothing left for them here.
	last, now := g.decision, time.Now()
	d := decide.Next(decide.Input{Last: last, Target: target, Evidence: evidence, Now: now})
	g.decision, g.settled = d, g.settled || verdict.Status != health.Undecided
	if transition, changed := decide.Transition(target, last, d, now); changed {
		r.options.Transition(transition)
	}
	conditions := d.Conditions(g.key.Kind, object.GetGeneration())
	var merger status.Merger = conditions
	if g.key.Kind == api.KindGateway {
		merger = withinLimit{conditions}
	}
	r.want(g.key, object, merger, d.Health.Status != last.Health.Status)
}
