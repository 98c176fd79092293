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
	// remote is nil unless the Gateway names a remote Secret.
	remote *remote
}

// check evaluates a checked Gateway, and wants its conditions once they are known.
func (r *Reporter) check(s subject) {
	stored := s.stored
	g := r.gateways[s.key]
	if g == nil || g.uid != s.object.GetUID() {
		g = newGateway(s)
		r.gateways[s.key] = g
	}
	if g.decision.Health.Status == health.Undecided || g.decision.Inherited && stored.Health.Status != health.Undecided {
		hold := cmp.Or(g.decision.Hold, stored.Hold)
		g.decision = decide.Inherit(stored)
		g.decision.Hold = hold
	}
	if text := s.object.GetAnnotations()[api.Probe]; text != g.probeText {
		g.setProbe(text)
	}
	found := r.judge(g, s)
	g.settled = g.settled || found.verdict.Status != health.Undecided
	found = r.steer(g, s, found)
	switch {
	case found.verdict.Status != health.Undecided || found.hold.Active():
		r.conclude(g, s.object, found.verdict, found.hold)
	case r.finder.unsure:
		r.producers[s.key.Kind].Forget(s.key.NamespacedName())
	}
}

func newGateway(s subject) *gateway {
	g := &gateway{key: s.key, uid: s.object.GetUID()}
	g.setProbe(s.object.GetAnnotations()[api.Probe])
	return g
}

func (g *gateway) setProbe(text string) {
	g.probeText = text
	g.settled = false
	g.spec, g.problem = parseProbe(text)
}

// judge has a Gateway's instances probed, and sums up what is known of them.
func (r *Reporter) judge(g *gateway, s subject) judgement {
	problem := cmp.Or(api.Invalid(api.Typo(s.object, false)), g.problem)
	if problem.Active() {
		r.probes.assign(g.key, nil)
		return judgement{hold: problem}
	}
	found := s.find()
	found.tidy()
	listeners := s.listeners()
	for i := range found.instances {
		found.instances[i].listeners = r.finder.listenersOn(&found.instances[i], listeners)
	}
	if r.finder.unsure {
		return judgement{}
	}
	return sumUp(r.ask(g, found.instances, r.switches.lists(s.key, api.RemoteSecretOf(s.object))), found)
}

// ask returns the answer of each instance, and sees to it that those it needs are probed.
// With forPeers, other replicas can try them too.
func (r *Reporter) ask(g *gateway, instances []instance, forPeers bool) []answer {
	var seed health.Verdict
	if !g.settled {
		seed = g.decision.Health
	}
	var pods []api.GatewayPod
	use := func(target *api.Target, seed health.Verdict) api.Decision {
		r.work.Read(target.Key)
		pods = append(pods, api.GatewayPod{Key: target.Key})
		return r.probes.acquire(target, seed)
	}
	askAt := func(one *instance, address string) answer {
		target, err := targetOf(g.key.Namespace, one, address, g.spec)
		if err != nil {
			return answerOf(one, api.Decision{Hold: invalidProbe(err)})
		}
		if forPeers {
			placeWith(target, g.key)
		}
		a := answerOf(one, use(target, seed))
		a.target = target.Key
		return a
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
		if answers[i].state == up {
			answers[i] = g.withListeners(answers[i], one, best, use)
		}
	}
	g.working = working
	r.probes.assign(g.key, pods)
	return answers
}

// withListeners completes the answer of an instance that is up. That shows that we reach it, so
// no guard need doubt a listener's failure.
func (g *gateway) withListeners(a answer, one *instance, address string, use func(*api.Target, health.Verdict) api.Decision) answer {
	// A listener that is added to a healthy Gateway gets a full threshold in which to open.
	var seed health.Verdict
	if g.decision.Health.Status == health.Healthy {
		seed = g.decision.Health
	}
	for _, l := range one.listeners {
		spec, err := l.Spec(g.spec.Rules())
		if err != nil {
			continue
		}
		target, err := targetOf(g.key.Namespace, one, address, spec)
		if err != nil {
			continue
		}
		target.Key.Kind = api.KindListener
		target.Unbraked = true
		switch got := answerOf(one, use(target, seed)); got.state {
		case pending:
			a.state = pending
		case down:
			a.broken = append(a.broken, brokenListener{l.name, "on " + one.String() + ": " + got.verdict.Message})
		case up, held, barred:
		}
	}
	return a
}

func (g *gateway) inOrder(addresses []string) []string {
	if i := slices.IndexFunc(addresses, func(address string) bool { return g.working[address] }); i > 0 {
		return slices.Concat(addresses[i:], addresses[:i])
	}
	return addresses
}

// conclude takes a verdict and a hold. An Undecided verdict keeps the health in force.
func (r *Reporter) conclude(g *gateway, object metav1.Object, verdict health.Verdict, hold api.Hold) {
	target := &api.Target{Key: g.key, UID: g.uid, Generation: object.GetGeneration(), Owner: api.OwnerProber}
	if verdict.Status != health.Undecided {
		verdict.Message += api.GatewayMark(object)
	}
	evidence := api.Evidence{Verdict: verdict}
	if verdict.Status == health.Healthy {
		evidence.Pass = verdict
	}
	// The guards have ruled on each instance, so there is nothing left for them here.
	last, now := g.decision, time.Now()
	d := decide.Next(decide.Input{Last: last, Target: target, Evidence: evidence, Now: now})
	d.Hold = hold
	g.decision = d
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
