package explain

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// Next says what to do, most pressing first. A line that starts with "$ " is a command.
func (s Situation) Next() []string {
	var steps []string
	if s.Unattended {
		steps = append(steps, "No live replica was found, so its health may be frozen. Check that pilot-status is running, "+
			"or pass its --lease-namespace and --revision.")
	}
	steps = slices.Concat(steps, s.nextForHealth(), s.nextForRole(), s.nextForRouting())
	if len(steps) == 0 {
		return []string{"Nothing."}
	}
	fill := strings.NewReplacer(
		"{program}", cmp.Or(s.Program, "pilot-status"), "{it}", Ref(s.Key), "{name}", s.Key.Name, "{ns}", "-n "+s.Key.Namespace)
	for i, step := range steps {
		if strings.HasPrefix(step, "$ ") {
			steps[i] = fill.Replace(step) + s.ClusterFlags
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
	case stored.Hold.Active() && (!s.IsService() || !stored.Hold.Reason.IsHold() || s.inline() || s.MembersUnknown):
		return s.nextForHold()
	case undecided && !s.Checked() && (s.View == nil || s.View.Tally.Checked() == 0):
		return []string{"Start checking it:", "$ {program} enable {it} {ns}"}
	case undecided && s.Target != nil && s.Target.Owner == api.OwnerAgent:
		return []string{"It waits for an agent. Start pilot-status-agent on its host, or read that agent's log."}
	case s.Unanswered():
		return []string{"Nothing is stored about its present spec. If that lasts, check that pilot-status is running, that it watches " +
			"this namespace and revision, and that it may write status."}
	case s.IsGateway() && s.Drained():
		return []string{"When its cluster may return, lift the drain:", "$ {program} undrain {it} {ns}"}
	case s.Troubled() && s.inline():
		return []string{"Repair the endpoint that the message names, or remove it."}
	case s.IsService() && (s.Troubled() || s.View.Tally.In(mesh.Passing) < s.View.Tally.Checked()): // The roll-up may lag.
		return s.nextForMembers()
	case s.Troubled() && (stored.Health.Status != health.Healthy || !s.roleProblem().NeedsALook()):
		return append(s.remedy(stored.Health), s.tryProbe(stored.Health.Reason)...)
	case s.Target != nil && s.Target.Enforce && !api.Enforced(s):
		return []string{
			"It passes, and is enforced in a moment if pilot-status runs with --manage-entries. Otherwise, enforce it yourself:",
			"$ {program} enable " + Ref(s.Target.OptedInBy) + " {ns}",
		}
	case s.Target != nil && !api.Enforced(s):
		return []string{"It passes. To let istiod route by its health:", "$ {program} enable {it} {ns}"}
	default:
		return nil
	}
}

// nextForMembers gives the advice for the worst member of a service, which is likely to fit the others too.
func (s Situation) nextForMembers() []string {
	if s.MembersUnknown {
		return []string{"Describe the members that are not passing."}
	}
	members := WorstFirst(s.View)
	if len(members) == 0 {
		return []string{"It has no members. Check that its labels are those of its entries, and that the entries exist."}
	}
	worst := members[0]
	name, shown := worst.Entry.Name, Shown(worst.Stored.Health, worst.Stored.Hold)
	describe := "$ {program} describe " + name + " {ns}"
	switch {
	case worst.State != mesh.Passing && shown.Reason != "":
		return []string{WithCause(name+" is "+string(worst.State), shown) + ".", Remedy(shown), describe}
	case worst.State != mesh.Passing:
		return []string{name + " is " + string(worst.State) + ".", describe}
	case s.View.Tally.Endpoints() == 0 && worst.Standby:
		return []string{"No member has the role " + api.Clean(s.View.Service.Role) + ". Check the replication between its servers."}
	case s.Stored.Hold.Active():
		return s.nextForHold()
	default:
		return nil
	}
}

// nextForRouting covers what keeps traffic from following health.
func (s Situation) nextForRouting() []string {
	if route, ignored := s.ignoredBySidecars(); ignored {
		return []string{"To make sidecars follow health, set the resolution of " + route.Service.String() + " to STATIC or DNS."}
	}
	if route, ignored := s.ignoredByZtunnel(); ignored && mesh.CanHide(route.Entry) {
		return []string{"No replica has hidden " + route.Entry.Name + " from ambient callers. Check that pilot-status runs, with " + HidingNeeds + "."}
	} else if ignored {
		return []string{"The namespace is in ambient mode, where ztunnel ignores the health of the members of " + route.Service.String() + ". " + RoutableAdvice}
	}
	route, named := s.findRoute(func(r Route) bool { return r.Dropped == mesh.NotAnIP && r.Service.Key.Kind == api.KindServiceEntry })
	switch {
	case s.unselected():
		return []string{"No service selects it. To send it traffic, give it the labels that a ServiceEntry's workloadSelector asks for."}
	case named && (s.unused() || s.IsService()):
		return []string{"To send " + route.Entry.Name + " traffic, give it an IP address, or set the resolution of " + route.Service.String() + " to DNS."}
	case s.inline():
		return []string{InlineAdvice + " To have istiod route by it, turn them into WorkloadEntries:", "$ {program} convert {it} {ns}"}
	default:
		return nil
	}
}

// nextForEntry covers what an entry's annotations say and its conditions may not.
func (s Situation) nextForEntry() []string {
	switch target := s.Target; {
	case target.Drain != "":
		return s.nextForDrain()
	case s.Standing().State == mesh.Drained && !s.Drained():
		return []string{"When it may return, remove its label " + mesh.DrainingLabel + "."}
	case target.Owner == api.OwnerIstiod:
		return []string{"istiod writes its health from its sidecar's reports, so a probe set here does nothing. " +
			"If it runs no sidecar any more, remove the annotation " + api.IstioController + "."}
	case target.Owner == api.OwnerOther:
		return []string{"Another controller writes its health. To have it probed instead, change " + api.Probe + "."}
	case !s.Checked() && target.Problem.Active():
		return []string{"Give it a probe that can run, and then start checking it:", "$ {program} enable {it} {ns}"}
	case !s.Checked():
		return []string{"Start checking it, without dropping its traffic:", "$ {program} enable {it} {ns}"}
	case s.Drained():
		return []string{"The drain has ended. It returns once it has passed."}
	case target.Problem.Active():
		return []string{Remedy(health.Verdict{Reason: target.Problem.Reason})}
	default:
		return nil
	}
}

// nextForDrain is for an entry with a drain in force, whoever writes its health.
func (s Situation) nextForDrain() []string {
	if s.Standing().State != mesh.Drained || !s.OutOfRotation() {
		check := "It is marked as drained, but no replica has acted on that. Check that pilot-status is running"
		if !s.Target.DrainsByHealth() {
			check += ", with " + api.ManageEntries
		}
		return []string{check + "."}
	}
	order := cmp.Or(s.Target.DrainOrder, &api.DrainOrder{On: s.Key})
	undrain := "$ {program} undrain " + Ref(order.On) + " {ns}"
	if order.Until.IsZero() {
		return []string{"When it may have traffic again, lift the drain:", undrain}
	}
	return []string{"The drain ends by itself. To end it sooner:", undrain}
}

// nextForHold says why the subject is held, and then what to do about the failure behind that.
func (s Situation) nextForHold() []string {
	hold := s.Stored.Hold
	cause := hold.Cause()
	if cause == api.NoCause {
		return []string{Remedy(health.Verdict{Reason: hold.Reason})}
	}
	steps := []string{whyKeptIn(cause)}
	failure, named := hold.Failure()
	if named && cause != api.PeerPasses {
		steps = append(steps, s.remedy(failure)...)
	}
	switch {
	case s.Target == nil:
		return steps
	case cause == api.UnderFloor, cause == api.PeerPasses:
		return append(steps, "$ {program} drain {it} {ns}")
	}
	steps = append(steps, probeCommand(s.Target.Probe, "")...)
	if cause == api.NonePasses || cause == api.NewProbe || cause == api.FleetFails {
		steps = append(steps, "If it is really down and should get no traffic, override the hold:", "$ kubectl annotate workloadentry {name} {ns} "+api.Brake+"="+api.BrakeOff)
	}
	return steps
}

func (s Situation) remedy(failure health.Verdict) []string {
	if api.IsGatewayVerdict(failure) {
		return []string{"It follows the gateway of its network, and returns with it. Find the cause there:", "$ {program} get gateways -A"}
	}
	if s.Target == nil || !s.mayBeOutOfReach(failure.Reason) {
		return []string{Remedy(failure)}
	}
	return []string{"It is on the network " + api.Clean(s.Target.Zone.Network) + ", but pilot-status dials its address from its own network, " +
		"where that address may lead nowhere or to another host. If so, run pilot-status-agent on its host and set " +
		api.Probe + " to " + api.ProbeAgent + ".", "If the networks do reach each other: " + Remedy(failure)}
}

// tryProbe returns the command, if there is one, that goes with the remedy for an entry's reason.
func (s Situation) tryProbe(reason health.Reason) []string {
	switch {
	case s.Target == nil:
		return nil
	case reason == health.AgentLost:
		return []string{"$ kubectl annotate workloadentry {name} {ns} " + api.AgentReplica + "-"}
	case reason == health.Starting:
		return probeCommand(s.Target.Startup, " --startup")
	case reason.IsFailure(), reason == health.Unproven:
		return probeCommand(s.Target.Probe, "")
	default:
		return nil
	}
}

// probeCommand returns the command that tries a check from the user's machine. There is none
// for a check that needs what only a replica has: a Secret, a TLS file or a mesh certificate.
func probeCommand(check *probe.Check, flags string) []string {
	overMesh := func(c *probe.Check) bool { return c.Peer != nil }
	if check == nil || check.HasCredential() || overMesh(check) || slices.ContainsFunc(check.Parts(), overMesh) {
		return nil
	}
	// The command refuses loopback by default, although a replica has been allowed to dial it.
	if ip, err := netip.ParseAddr(check.Host()); err == nil && ip.IsLoopback() {
		flags += " --allow-cidr " + ip.String()
	}
	return []string{"$ {program} probe {it} {ns}" + flags}
}

// mayBeOutOfReach reports whether a failure to connect may come from the entry being on another network.
func (s Situation) mayBeOutOfReach(reason health.Reason) bool {
	network := s.Target.Zone.Network
	return network != "" && network != s.Network && s.Target.Owner == api.OwnerProber &&
		slices.Contains([]health.Reason{health.ConnectionRefused, health.Unreachable, health.Timeout, health.Unproven}, reason)
}
