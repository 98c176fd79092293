package gateways

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// mostWitnesses bounds the other gateways that are tried to show that we are not cut off.
const mostWitnesses = 8

// remote is what is remembered of the cluster behind a Gateway that names a remote Secret.
type remote struct {
	// secret is empty once a typo has set it aside.
	secret    string
	takenUpAt time.Time
	outage
	// generation and mark are those of the spec and the probe that outage.proven is about.
	generation int64
	mark       string
	// decided is set once this replica has wanted the cluster off, or has taken that over from another.
	decided bool
	asking  bool
	answer  atomic.Pointer[api.Corroboration]
}

// steer switches the cluster behind a Gateway. It takes what the probes say, and returns what to store.
func (r *Reporter) steer(g *gateway, s subject, found judgement) judgement {
	if api.Misspells(s.object, api.RemoteSecret) || api.Misspells(s.object, api.Drain) {
		g.setRemoteAside()
		r.switches.leave(s.key)
		return found
	}
	secret := api.RemoteSecretOf(s.object)
	if secret == "" {
		g.remote = nil
		r.switches.want(s.key, "")
		return found
	}
	r.work.Read(r.switches)
	m := g.remoteFor(s, secret)
	listed := r.switches.lists(s.key, secret)
	// An earlier reading may show off what the last replica has since switched on.
	if listed && !r.switches.readSince(secret, m.takenUpAt) {
		return judgement{}
	}
	withdrawn, problem := r.switches.state(s.key, secret)
	now := time.Now()
	if withdrawn && !m.decided && s.stored.Health.Reason != health.Drained {
		m.begin(now)
	}
	if listed {
		r.corroborate(m, s.key, found.failing, now)
	}
	m.observe(found.verdict.Status, now)

	next := m.next(now)
	drain := api.ReadDrain(s.key, s.object.GetAnnotations())
	drained := drain.InForce(now)
	if drained {
		next = api.Sooner(next, drain.Until)
	}
	r.work.MarkAt(s.key, next)
	off := listed && (drained || m.down)
	m.decided = m.decided || off || withdrawn
	if off {
		r.switches.want(s.key, secret)
	} else {
		r.switches.want(s.key, "")
	}

	cluster := "the cluster of Secret " + secret
	out := func(reason health.Reason, message string) health.Verdict {
		return health.Verdict{Status: health.Unhealthy, Reason: reason, Message: api.Clean(message), ProbedAt: found.verdict.ProbedAt}
	}
	switch {
	case withdrawn && !off && problem == "":
		return judgement{} // It is about to be switched on.
	case withdrawn && drained:
		found = judgement{verdict: out(health.Drained, cluster+" is "+drain.Terms()), hold: drain.Problem}
		// A drain hides the probe's result, so the hold tells the next replica that there is no proof.
		if !m.proven && !m.down {
			const unproven = "its probe has not passed yet, so its cluster returns when the drain ends, even if it fails; "
			found.hold = api.Hold{Reason: health.Unproven, Message: strings.TrimSuffix(unproven+drain.Problem.Message, "; ")}
		}
	case withdrawn && found.verdict.Status != health.Undecided:
		found.verdict = out(health.Withdrawn, fmt.Sprintf("%s is withdrawn until this gateway has passed for %s; %s", cluster, m.wait, found.verdict.Message))
	case len(found.failing) > 0:
		found.hold = m.cause().Hold(cluster+" is not withdrawn", found.verdict)
	}
	// The right to clear a Gateway's annotations is the right to change its listeners, so we lack it.
	if drain != nil && !drained && found.verdict.Status != health.Undecided {
		found.verdict.Message += "; its drain ended at " + api.FormatTime(drain.Until) + ", and `pilot-status undrain` removes the annotations"
	}
	if problem != "" && (found.verdict.Status != health.Undecided || g.decision.Health.Status != health.Undecided) {
		found.hold = api.Hold{Reason: health.CannotWithdraw, Message: api.Clean("Secret " + secret + " " + problem)}
	}
	return found
}

// setRemoteAside leaves the Secret as it is, to be taken up again as if from another replica.
// Only the probe's proof outlasts that, or a dead cluster would return for good.
func (g *gateway) setRemoteAside() {
	if g.remote != nil {
		g.remote.secret = ""
	}
}

// remoteFor returns what is remembered of a Gateway's cluster. The proof of a probe comes from
// what is stored at first, and ends with an edit.
func (g *gateway) remoteFor(s subject, secret string) *remote {
	generation := s.object.GetGeneration()
	mark := api.GatewayMark(s.object)
	if last := g.remote; last == nil || last.secret != secret {
		g.remote = &remote{secret: secret, takenUpAt: time.Now(), generation: generation, mark: mark}
		g.remote.proven = showsProof(s) && s.stored.Generation == generation && api.HasGatewayMark(s.object, s.stored.Health.Message)
		if last != nil && last.secret == "" && last.proven && last.generation == generation && last.mark == mark {
			g.remote.proven = true
		}
	}
	m := g.remote
	if m.generation != generation || m.mark != mark {
		m.generation = generation
		m.mark = mark
		m.proven = false
	}
	return m
}

// showsProof reports whether what is stored says that the probe has passed at some time.
func showsProof(s subject) bool {
	stored := s.stored
	switch {
	case stored.Health.Status == health.Healthy:
		return true
	case stored.Health.Reason == health.Drained:
		// Any hold but the drain's own may have replaced the one that says there is no proof.
		drain := api.ReadDrain(s.key, s.object.GetAnnotations())
		return !stored.Hold.Active() || drain != nil && stored.Hold == drain.Problem
	default:
		return stored.Hold.Failing() && stored.Hold.Cause() != api.NewProbe
	}
}

// corroborate keeps asking whether a failure is real, for as long as it lasts.
func (r *Reporter) corroborate(m *remote, key api.Key, failing []api.Key, now time.Time) {
	// They are looked for in good times too, so that the caches are filled when it matters.
	witnesses := r.witnesses(key)
	if answer := m.answer.Swap(nil); answer != nil {
		m.asking = false
		if len(failing) > 0 {
			m.hear(*answer, now)
		}
	}
	if len(failing) == 0 || m.asking || now.Before(m.askAt) {
		return
	}
	m.asking = true
	r.options.Core.Corroborate(failing, witnesses, func(answer api.Corroboration) {
		m.answer.Store(&answer)
		r.work.Mark(key)
	})
}

// witnesses returns a target for each of some other healthy Gateways, whichever replica looks after them.
func (r *Reporter) witnesses(besides api.Key) (targets []*api.Target) {
	unsure := r.finder.unsure
	for _, key := range r.allKeys() {
		if len(targets) == mostWitnesses {
			break
		}
		s, exists := r.lookUp(key)
		if !exists || key == besides || s.stored.Health.Status != health.Healthy || !r.isChecked(s) {
			continue
		}
		spec, problem := parseProbe(s.object.GetAnnotations()[api.Probe])
		instances := s.find().instances
		i := slices.IndexFunc(instances, func(one instance) bool { return one.trouble == "" })
		if problem.Active() || i < 0 {
			continue
		}
		if target, err := targetOf(key.Namespace, &instances[i], instances[i].addresses[0], spec); err == nil {
			targets = append(targets, target)
		}
	}
	r.finder.unsure = unsure
	return targets
}
