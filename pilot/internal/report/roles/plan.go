package roles

import (
	"cmp"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// former is the value of api.FormerPrimary.
type former string

const (
	// last was the primary, and nobody has been since.
	last former = "last"
	// superseded has been replaced, so it may lack later writes.
	superseded former = "superseded"
	// supersededInDrain was drained already when it was replaced, so that drain does not clear it.
	supersededInDrain former = "superseded-while-drained"
)

// marks are the label and the annotations of an entry, which one write stores together.
type marks struct {
	label    health.Role
	former   former
	services string
}

// hasLed reports whether the marks are those of a primary, present or former.
func (m marks) hasLed() bool { return m.label == health.Primary || m.former != "" }

// outcome is what should be stored on a server.
type outcome struct {
	marks
	problem api.RoleProblem
	// awaits is a primary that must be seen again before more can be said.
	awaits *server
}

// facts are all that the plan knows of a server, besides its earlier outcomes.
type facts struct {
	// managed is unset for an entry whose label is not ours to change: its probe asks for
	// no role, or another replica looks after it.
	managed  bool
	sighting api.Sighting
	// health and stored are what the entry has now.
	health health.Status
	stored marks
	// record is what api.RoleServices should be.
	record string
	// drained is set by any drain, and drainedByName by one on the entry itself.
	drained, drainedByName bool
}

func (s *server) holds() bool {
	return s.stored.label == health.Primary || s.erased.label == health.Primary || s.promotion != nil
}

func (s *server) former() former { return cmp.Or(s.stored.former, s.erased.former) }

func (s *server) isOut() bool { return s.health == health.Unhealthy || s.drained }

func (s *server) claimsPrimary() bool {
	return s.managed && s.health == health.Healthy && !s.drained && s.sighting.Claim.Writes()
}

func (s *server) isSuperseded() bool {
	replaced := s.former() == superseded || s.former() == supersededInDrain
	return replaced && s.sighting.Claim != health.OneOfWriters
}

// stands reports whether the server may become the primary.
func (s *server) stands() bool { return s.claimsPrimary() && !s.isSuperseded() }

// hasVacated reports whether the server is known not to take writes now.
func (s *server) hasVacated() bool {
	return s.drained || s.sighting.Failing || !s.sighting.Seen.IsZero() && !s.sighting.Claim.Writes()
}

// outlasts reports whether a primary has been seen since another server made its claim. Until
// then the two sightings may be no more than one switchover or crash, seen in the wrong order.
func (s *server) outlasts(other *server) bool { return s.sighting.Seen.After(other.sighting.Since) }

// contests reports whether a server has claimed the role while its holder was in place.
func (s *server) contests(holder *server) bool {
	inConflict := s.problem.Reason == api.RoleConflict || s.problem.Reason == api.SpareWriter
	return inConflict || !holder.managed || holder.outlasts(s)
}

// plan returns what should be stored on a managed server. It makes a server the primary only
// while no other of its services is stored as one or may become so, and once the last primary is
// stored as superseded. So no restart can come between the two.
func (s *server) plan() outcome {
	o := s.planRole()
	o.former = s.planFormer(o.label)
	o.services = s.record
	if o.label == health.Primary && s.findLeader((*server).holds) != nil {
		o.services = s.stored.services // It tells which of the two was in the service first.
	}
	return o
}

func labelled(role health.Role) outcome { return outcome{marks: marks{label: role}} }

func withheld(reason, message string) outcome {
	return outcome{problem: api.RoleProblem{Reason: reason, Message: message}}
}

// unchanged leaves the label and the problem as they are.
func (s *server) unchanged(awaits *server) outcome {
	return outcome{marks: marks{label: s.stored.label}, problem: s.problem, awaits: awaits}
}

func (s *server) planRole() outcome {
	claim := s.sighting.Claim
	switch {
	case s.isOut() && !s.drained && s.problem.Reason == api.ReplicationStopped:
		return outcome{problem: s.problem} // A restart does not make its data any newer.
	case s.isOut():
		return outcome{}
	case claim != "" && !claim.Writes() && (s.health == health.Healthy || s.holds()):
		return s.planReplica()
	case s.holds() && s.mustYield():
		return outcome{}
	case s.holds():
		return labelled(health.Primary)
	case s.claimsPrimary():
		return s.planCandidate()
	default:
		return s.unchanged(nil)
	}
}

// mustYield reports whether a holder must give the role up. One failed attempt is enough in a
// failover. It is not against a rival that has been in conflict with the holder, such as a Redis
// server that has restarted without its data.
func (s *server) mustYield() bool {
	if s.sighting.Failing {
		return s.findMember(func(rival *server) bool { return rival.stands() && (s.sighting.Down || !rival.contests(s)) }) != nil
	}
	return s.stands() && s.findLeader(func(rival *server) bool { return rival.holds() && rival.stands() && rival.isSeniorTo(s) }) != nil
}

// isSeniorTo chooses between two stored primaries that have come into one service.
func (s *server) isSeniorTo(other *server) bool {
	if (s.stored.services == "") != (other.stored.services == "") {
		return s.stored.services != ""
	}
	return s.target.Key.Name < other.target.Key.Name
}

func (s *server) planCandidate() outcome {
	if s.isSuperseded() {
		return withheld(api.RoleSuperseded, "this server claims to be the primary, but another one has replaced it, and it has not been a standby since")
	}
	holder := s.findLeader((*server).holds)
	goesFirst := func(other *server) bool {
		return other.managed && other.former() == last && (s.former() != last || !other.stands())
	}
	switch {
	case holder == nil && s.findLeader(goesFirst) == nil:
		return labelled(health.Primary)
	case holder == nil, holder.sighting.Claim != "" && !holder.sighting.Claim.Writes():
		return s.unchanged(nil)
	case !s.contests(holder):
		return s.unchanged(holder)
	case s.sighting.Claim == health.OneOfWriters && holder.sighting.Claim != health.SoleWriter:
		return withheld(api.SpareWriter, "this server is one of several writers, and "+holder.target.Key.Name+" takes the writes")
	default:
		return withheld(api.RoleConflict, "this server claims to be the primary, but "+holder.target.Key.Name+" still has that role")
	}
}

func (s *server) planReplica() outcome {
	switch s.sighting.Claim {
	case health.NeverSynced:
		return withheld(api.NeverSynced, "this standby has never had its primary's data")
	case health.NoTraffic:
		return withheld(api.NoRoleClaimed, "this server answers 503 to both role.primary and role.replica")
	case health.NotFollowing:
		primary := s.findLeader(func(other *server) bool { return other.holds() && other.sighting.Claim.Writes() })
		if s.problem.Reason == api.ReplicationStopped || s.isSuperseded() || primary != nil && primary.outlasts(s) {
			return withheld(api.ReplicationStopped, "this standby has stopped replicating, and may lack its primary's latest writes")
		}
		if primary != nil && !s.holds() {
			return s.unchanged(primary)
		}
	case health.Following, health.SoleWriter, health.OneOfWriters:
	}
	return labelled(health.Replica)
}

// planFormer gives the mark that goes with a server's next label.
func (s *server) planFormer(label health.Role) former {
	claim := s.sighting.Claim
	switch {
	case label == health.Primary, claim == health.Following, claim == health.NoTraffic, claim == health.OneOfWriters:
		return ""
	case s.holds() && s.stands(): // It is one of two stored primaries, and nothing says that it is the older.
		return ""
	case s.holds(), s.former() == last:
		return s.planSuccession()
	case s.former() == superseded && s.drainedByName:
		return ""
	case s.former() == supersededInDrain && !s.drainedByName:
		return superseded
	default:
		return s.former()
	}
}

func (s *server) planSuccession() former {
	replaced := s.findLeader((*server).holds) != nil || s.hasVacated() && s.findMember((*server).stands) != nil
	switch {
	case !replaced:
		return last
	case s.drainedByName:
		return supersededInDrain
	default:
		return superseded
	}
}
