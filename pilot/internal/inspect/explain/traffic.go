package explain

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Answer is the short answer to "does it get traffic?".
type Answer string

// The values of Answer.
const (
	Yes     Answer = "Yes"
	Partly  Answer = "Partly"
	No      Answer = "No"
	Unknown Answer = "Unknown"
)

// Traffic is whether a subject gets traffic, and in whole sentences why.
type Traffic struct {
	Answer Answer `json:"answer"`
	Why    string `json:"why"`
}

func (t Traffic) String() string { return string(t.Answer) + ". " + t.Why }

// Traffic says whether the subject gets traffic, and what decides that.
func (s Situation) Traffic() Traffic {
	switch {
	case s.IsEntry():
		return s.entryTraffic()
	case s.IsGateway():
		return s.gatewayTraffic()
	default:
		return s.serviceTraffic()
	}
}

func (s Situation) entryTraffic() Traffic {
	standing := s.Standing()
	switch {
	case !standing.InRotation:
		return s.outTraffic()
	case s.unselected():
		return Traffic{No, "Health does not keep it out, but no ServiceEntry or Service selects it."}
	case s.unused():
		return Traffic{No, fmt.Sprintf("istiod leaves it out of %s, because %s.", s.Routes[0].Service, s.Routes[0].Sidecars.Why)}
	case !standing.Enforced && standing.State == mesh.Drained:
		return Traffic{Yes, "It is " + s.Mode() + ", so its drain has no effect and istiod routes to it."}
	case !standing.Enforced:
		return Traffic{Yes, "It is " + s.Mode() + ", so istiod routes to it whatever its health."}
	case standing.State == mesh.KeptIn:
		return Traffic{Yes, "It is failing, but a hold keeps it in, so istiod routes to it."}
	case standing.State == mesh.Pending:
		return Traffic{Yes, "It cannot be judged at the moment and stays in, so istiod routes to it."}
	default:
		return Traffic{Yes, "It is passing, so istiod routes to it."}
	}
}

func (s Situation) outTraffic() Traffic {
	why := "It is out, so istiod does not route to it."
	if state := s.Standing().State; state == mesh.Pending {
		why = "It is enforced and has no result yet, so istiod does not route to it."
	} else if state == mesh.Drained {
		why = "It is drained, so istiod does not route to it."
	}
	if route, ignored := s.ignoredBySidecars(); ignored {
		return Traffic{Partly, fmt.Sprintf("It is %s, but callers of %s still reach it, because %s.", s.Standing().State, route.Service, route.Sidecars.Why)}
	}
	if route, ignored := s.ignoredByZtunnel(); ignored {
		return Traffic{Partly, fmt.Sprintf("%s But ambient callers of %s still reach it, because %s.", why, route.Service, route.Ambient.Why)}
	}
	return Traffic{No, why}
}

func (s Situation) serviceTraffic() Traffic {
	switch {
	case s.inline():
		return Traffic{Yes, "istiod routes to all of its endpoints, whatever their health."}
	case s.MembersUnknown:
		return Traffic{Unknown, "Its members could not be read."}
	case s.View.Tally.Endpoints() == 0 && len(s.View.Members) == 0:
		return Traffic{No, "It has no members."}
	case s.View.Tally.Endpoints() == 0:
		first := s.View.Members[0]
		return Traffic{No, fmt.Sprintf("It has no endpoints. istiod leaves %s out, because %s.", first.Entry.Name, first.Sidecars.Why)}
	}
	tally, count := &s.View.Tally, s.rotation()
	if route, ignored := s.ignoredBySidecars(); ignored {
		return Traffic{Yes, fmt.Sprintf("Sidecars ignore its members' health, because %s. For gateways, %s", route.Sidecars.Why, count)}
	}
	if route, ignored := s.ignoredByZtunnel(); ignored {
		return Traffic{Partly, fmt.Sprintf("%s Ambient callers still reach %s, because %s.", count, route.Entry.Name, route.Ambient.Why)}
	}
	switch tally.InRotation() {
	case 0:
		return Traffic{No, count}
	case tally.Endpoints():
		return Traffic{Yes, count}
	default:
		return Traffic{Partly, count}
	}
}

// rotation words the counts of a service that has endpoints.
func (s Situation) rotation() string {
	tally := &s.View.Tally
	text := fmt.Sprintf("istiod routes to %d of its %s", tally.InRotation()-tally.Pods, Count(tally.Members(), "member", "members"))
	if tally.Pods > 0 {
		text += ", and to " + Count(tally.Pods, "ready pod", "ready pods")
	}
	text += "."
	if keptIn := tally.In(mesh.KeptIn); keptIn > 0 {
		text += fmt.Sprintf(" %s %s.", Count(keptIn, "member is", "members are"), mesh.KeptIn)
	}
	if route, found := s.findRoute(func(r Route) bool { return r.Sidecars.Why == mesh.NotFirst }); found {
		text += fmt.Sprintf(" But %s.", route.Sidecars.Why)
	}
	return text
}

func (s Situation) gatewayTraffic() Traffic {
	const reported = " Its health is only reported: istiod does not route by it."
	switch verdict := s.Stored.Health; {
	case s.Drained(), verdict.Reason == health.Withdrawn:
		return Traffic{No, "Its remote cluster is withdrawn, so istiod sends none of that cluster's endpoints."}
	case api.RemoteSecretOf(s) != "" && verdict.Status == health.Unhealthy:
		return Traffic{Unknown, "It does not answer, but its remote cluster is not withdrawn, so callers may still be sent there."}
	case api.RemoteSecretOf(s) != "" && verdict.Status == health.Healthy && !s.Stored.Hold.Active():
		return Traffic{Yes, "It answers. If it stops, its remote cluster is withdrawn."}
	case s.Stored.Hold.Active():
		return Traffic{Unknown, "Its health is held, so it does not tell whether its pods answer." + reported}
	case verdict.Status == health.Undecided:
		return Traffic{Unknown, "Its pods have not been probed." + reported}
	case verdict.Status == health.Unhealthy:
		return Traffic{No, "None of its pods answers." + reported}
	case verdict.Reason == health.Degraded:
		return Traffic{Partly, "Only some of its pods or listeners answer." + reported}
	default:
		return Traffic{Yes, "All of its pods answer." + reported}
	}
}
