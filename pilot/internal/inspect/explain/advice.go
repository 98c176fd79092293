package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Next says what to do, most pressing first. A line that starts with "$ " is a command.
func (s Situation) Next() []string {
	var steps []string
	if s.Unattended {
		steps = append(steps, "No live replica was found, so its health may be frozen. Check that pilot-status is running, "+
			"or pass its --lease-namespace and --revision.")
	}
	steps = slices.Concat(steps, s.nextForHealth(), s.nextForRouting())
	if len(steps) == 0 {
		return []string{"Nothing."}
	}
	fill := strings.NewReplacer(
		"{program}", cmp.Or(s.Program, "pilot-status"), "{it}", Ref(s.Key), "{name}", s.Key.Name, "{ns}", "-n "+s.Key.Namespace)
	for i, step := range steps {
		if strings.HasPrefix(step, "$ ") {
			steps[i] = fill.Replace(step)
		}
	}
	return steps
}

// Ref returns the argument that names an object to a command. An entry needs no kind.
func Ref(key api.Key) string {
	if key.Kind == api.KindEntry {
		return key.Name
	}
	if key.Kind == api.KindService {
		return "svc/" + key.Name // To the commands, "service" is any of the three kinds.
	}
	return strings.TrimPrefix(strings.ToLower(key.Kind.Info().ObjectKind), "workload") + "/" + key.Name
}

func (s Situation) nextForHealth() []string {
	stored := s.Stored
	if s.Target != nil {
		if steps := s.nextForEntry(); steps != nil {
			return steps
		}
	}
	undecided := stored.Health.Status == health.Undecided
	switch {
	case stored.Hold.Active():
		return s.remedy(stored.Hold.Reason)
	case undecided && !s.Checked() && !slices.ContainsFunc(s.Members, Subject.Checked):
		return []string{"Start checking it:", "$ {program} enable {it} {ns}"}
	case undecided && s.Target != nil && s.Target.Owner == api.OwnerAgent:
		return []string{"It waits for an agent. Start pilot-status-agent on its host, or read that agent's log."}
	case s.Unanswered():
		return []string{"Nothing is stored about its present spec. If that lasts, check that pilot-status is running, that it watches " +
			"this namespace and revision, and that it may write status."}
	case s.Troubled() && s.inline():
		return []string{"Repair the endpoint that the message names, or remove it."}
	case s.Troubled() && s.IsService() && len(s.Members) == 0 && !s.MembersUnknown:
		return []string{"It has no members. Check that its labels are those of its entries, and that the entries exist."}
	case s.Troubled() && s.IsService():
		return []string{"Describe the members that are not healthy."}
	case s.Troubled():
		return s.remedy(stored.Health.Reason)
	case s.Target != nil && s.Target.Enforce && !api.Enforced(s):
		return []string{
			"It passes, and its service wants it enforced. pilot-status does that if it runs with --manage-entries. Otherwise:",
			"$ {program} enable " + Ref(s.Target.OptedInBy) + " {ns}",
		}
	case s.Target != nil && !api.Enforced(s):
		return []string{"It passes. To let istiod route by its health:", "$ {program} enable {it} {ns}"}
	default:
		return nil
	}
}

// nextForRouting covers what keeps traffic from following health.
func (s Situation) nextForRouting() []string {
	route, ignored := s.ignoredByZtunnel()
	switch {
	case s.unselected():
		return []string{"To send it traffic, give it the labels that a ServiceEntry's workloadSelector asks for."}
	case s.skipped():
		return []string{"To send it traffic, give it an IP address, or set the resolution of " + s.Routes[0].String() + " to DNS."}
	case s.inline():
		return []string{InlineAdvice + " To make it take effect, turn them into WorkloadEntries:", "$ {program} convert {it} {ns}"}
	case ignored:
		return []string{"The namespace is in ambient mode, where ztunnel ignores the health of the members of " + route.String() + ". " + RoutableAdvice}
	default:
		return nil
	}
}

// nextForEntry covers what an entry's annotations say and its conditions may not.
func (s Situation) nextForEntry() []string {
	target := s.Target
	undrain := "$ {program} undrain {it} {ns}"
	if order := target.DrainOrder; order != nil {
		undrain = "$ {program} undrain " + Ref(order.On) + " {ns}"
	}
	switch {
	case target.Owner == api.OwnerIstiod:
		return []string{"istiod writes its health, from its sidecar's reports; probes and drains set here do nothing. " +
			"If it runs no sidecar any more, remove the annotation " + api.IstioController + "."}
	case target.Owner == api.OwnerOther:
		return []string{"Another controller writes its health. To have it probed instead, change " + api.Probe + "."}
	case !s.Checked() && target.Problem.Active():
		return []string{"Give it a probe that can run, and then start checking it:", "$ {program} enable {it} {ns}"}
	case target.Drain != "" && !api.Enforced(s):
		return []string{"Its drain has no effect, because it is " + s.Mode() + ". Lift the drain, then enable it:", undrain}
	case !s.Checked():
		return []string{"Start checking it, without dropping its traffic:", "$ {program} enable {it} {ns}"}
	case target.Drain != "" && !s.Drained():
		return []string{"It is marked as drained, but no replica has acted on that. Check that pilot-status is running."}
	case target.DrainOrder != nil && !target.DrainOrder.Until.IsZero():
		return []string{"The drain ends by itself, and the entry then has to pass first. To end it sooner:", undrain}
	case target.Drain != "":
		return []string{"When it may return, lift the drain. It then has to pass first.", undrain}
	case s.Drained():
		return []string{"The drain has ended. It returns once it has passed."}
	case target.Problem.Active():
		return s.remedy(target.Problem.Reason)
	default:
		return nil
	}
}

func (s Situation) remedy(reason health.Reason) []string {
	steps := []string{Remedy(reason)}
	if s.Target == nil {
		return steps
	}
	if s.mayBeOutOfReach(reason) {
		steps = []string{"It is on the network " + api.Clean(s.Target.Zone.Network) + ", but pilot-status dials its address from its own network, " +
			"where that address may lead nowhere or to another host. If so, run pilot-status-agent on its host and set " +
			api.Probe + " to " + api.ProbeAgent + ".", "If the networks do reach each other: " + Remedy(reason)}
	}
	switch {
	case reason == health.MassFailure:
		return append(steps, "$ kubectl annotate workloadentry {name} {ns} "+api.Brake+"="+api.BrakeOff)
	case reason == health.MinHealthy, reason == health.Disputed:
		return append(steps, "$ {program} drain {it} {ns}")
	case reason == health.AgentLost:
		return append(steps, "$ kubectl annotate workloadentry {name} {ns} "+api.AgentReplica+"-")
	case reason == health.Starting && s.Target.Startup != nil:
		return append(steps, "$ {program} probe {it} {ns} --startup")
	case (reason.IsFailure() || reason == health.Unproven) && s.Target.Probe != nil:
		return append(steps, "$ {program} probe {it} {ns}")
	default:
		return steps
	}
}

// mayBeOutOfReach reports whether a failure to connect may come from the entry being on another network.
func (s Situation) mayBeOutOfReach(reason health.Reason) bool {
	network := s.Target.Zone.Network
	return network != "" && network != s.Network && s.Target.Owner == api.OwnerProber &&
		slices.Contains([]health.Reason{health.ConnectionRefused, health.Unreachable, health.Timeout, health.Unproven}, reason)
}
