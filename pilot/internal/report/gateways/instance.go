package gateways

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// instance is one pod or address behind a Gateway.
type instance struct {
	// namespace is the pod's, or for an address the Gateway's.
	namespace, name string
	// uid is set for a pod.
	uid types.UID
	// addresses are alternatives: the instance is up if it answers on one.
	addresses []string
	// pod is nil for an address.
	pod *kube.Pod
	// samePorts is set if the instance listens on the very ports that its Gateway names.
	samePorts bool
	// listeners are those that can be judged on it, with its own ports.
	listeners []listener
	// trouble, if not empty, makes a probe needless.
	trouble string
	// serves is set where a Gateway's editor cannot have picked just anything: for a pod
	// that runs a gateway proxy, and for an address that a controller has assigned.
	serves bool
}

func instanceOf(p *kube.Pod) instance {
	return instance{
		namespace: p.Namespace, name: p.Name, uid: p.UID, addresses: p.ProxyIPs, pod: p, trouble: p.Trouble.Value(),
		serves: p.Carries(kube.RouterLabel()),
	}
}

func instanceAt(namespace, address string) instance {
	return instance{namespace: namespace, name: address, addresses: []string{address}}
}

func (r *instance) namedPorts() map[string]uint32 {
	ports := map[string]uint32{}
	if r.pod != nil {
		for _, port := range r.pod.ProxyPorts {
			ports[port.Value().Name] = uint32(port.Value().Number)
		}
	}
	return ports
}

// withSamePorts is for instances that no Service maps ports for, or only istiod's own.
func withSamePorts(instances ...instance) []instance {
	for i := range instances {
		instances[i].samePorts = true
	}
	return instances
}

func (r *instance) String() string {
	if r.uid == "" {
		return "address " + r.name
	}
	return "pod " + r.namespace + "/" + r.name
}

// instanceList is the instances of one Gateway.
type instanceList struct {
	instances []instance
	// whyEmpty says where instances were looked for.
	whyEmpty string
}

// noun is what a message calls the instances.
func (r *instanceList) noun() string {
	if slices.ContainsFunc(r.instances, func(one instance) bool { return one.uid == "" }) {
		return "addresses"
	}
	return "pods"
}

// tidy drops repeats, and sorts so that the same state always has the same first cause.
func (r *instanceList) tidy() {
	order := func(a, b instance) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}
	slices.SortStableFunc(r.instances, order)
	r.instances = slices.CompactFunc(r.instances, func(a, b instance) bool { return order(a, b) == 0 })
}

// state is what is known of an instance. Of the answers for its addresses, the
// greatest counts.
type state uint8

const (
	// barred may not be probed, which says less than a failure on another address.
	barred state = iota
	down
	// held has failed, or could not be probed, and the core does not believe it.
	held
	pending
	up
)

// answer is an instance's state, with the words for it unless it is up or pending.
type answer struct {
	state   state
	cause   string
	hold    health.Reason
	verdict health.Verdict
	// target is the one that gave the answer, if any did.
	target api.Key
	// broken are the listeners that do not serve on an instance that is up.
	broken []brokenListener
}

type brokenListener struct{ name, cause string }

// judgement is what is to be stored of a Gateway. It is zero while an answer is pending.
type judgement struct {
	verdict health.Verdict
	hold    api.Hold
	// failing has a target for each instance, if every one of them fails its probe.
	failing []api.Key
}

// answerOf reads the core's decision about one address of an instance.
func answerOf(r *instance, d api.Decision) answer {
	switch {
	case d.Hold.Active():
		a := answer{state: held, cause: fmt.Sprintf("%s cannot be judged: %s", r, d.Hold.Message), hold: d.Hold.Reason}
		if d.Hold.Reason == health.AddressNotAllowed {
			a.state = barred
		}
		return a
	case d.Inherited || d.Health.Status == health.Undecided:
		return answer{state: pending}
	case d.Health.Status == health.Healthy:
		return answer{state: up, verdict: d.Health}
	default:
		return answer{state: down, cause: fmt.Sprintf("%s fails its probe: %s", r, d.Health.Message), verdict: d.Health}
	}
}

// sumUp returns a Gateway's health from its instances' answers, or the hold that keeps it from having one.
func sumUp(answers []answer, of instanceList) judgement {
	var (
		verdict health.Verdict
		hold    api.Hold
		cause   string
		count   int
		failing []api.Key
		broken  []brokenListener
	)
	for _, a := range answers {
		switch a.state {
		case pending:
			return judgement{}
		case up:
			count++
			broken = append(broken, a.broken...)
		case held, barred:
			hold = cmp.Or(hold, api.Hold{Reason: a.hold, Message: api.Clean(a.cause)})
		case down:
			if a.target != (api.Key{}) {
				failing = append(failing, a.target)
			}
		}
		cause = cmp.Or(cause, a.cause)
		if a.verdict.ProbedAt.After(verdict.ProbedAt) {
			verdict.ProbedAt = a.verdict.ProbedAt
		}
	}
	switch {
	case count == 0 && hold.Active():
		return judgement{hold: hold}
	case count == 0:
		verdict.Status, verdict.Reason, cause = health.Unhealthy, health.NoReadyReplicas, cmp.Or(cause, of.whyEmpty)
	case count < len(answers), len(broken) > 0:
		verdict.Status, verdict.Reason = health.Healthy, health.Degraded
	default:
		verdict.Status, verdict.Reason = health.Healthy, health.ProbeSucceeded
	}
	verdict.Message = fmt.Sprintf("%d of %d %s up", count, len(answers), of.noun())
	if cause != "" {
		verdict.Message += ": " + cause
	}
	verdict.Message = api.Clean(verdict.Message + describeBroken(broken))
	if len(failing) < len(answers) {
		failing = nil
	}
	return judgement{verdict: verdict, failing: failing}
}

// describeBroken names every listener, and gives the cause for the first.
func describeBroken(broken []brokenListener) string {
	var names []string
	for _, l := range broken {
		if !slices.Contains(names, l.name) {
			names = append(names, l.name)
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "; listener " + names[0] + " does not serve " + broken[0].cause
	default:
		return "; listeners " + strings.Join(names, ", ") + " do not serve; " + names[0] + " " + broken[0].cause
	}
}
