package explain

import (
	"fmt"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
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
	switch {
	case s.OutOfRotation():
		if route, ignored := s.ignoredByZtunnel(); ignored {
			return Traffic{Partly, s.whyOut() + " But ambient callers of " + route.String() + " still reach it, because ztunnel ignores health."}
		}
		return Traffic{No, s.whyOut()}
	case s.unselected():
		return Traffic{No, "Health does not keep it out, but no ServiceEntry or Service selects it."}
	case s.skipped():
		return Traffic{No, "Its address is a DNS name, and istiod leaves such entries out of " + s.Routes[0].String() + ", whose resolution is STATIC."}
	case !api.Enforced(s) && s.Drained():
		return Traffic{Yes, "It is " + s.Mode() + ", so its drain has no effect and istiod routes to it."}
	case !api.Enforced(s):
		return Traffic{Yes, "It is " + s.Mode() + ", so istiod routes to it whatever its health."}
	case s.Stored.Hold.Active():
		return Traffic{Yes, "A hold keeps it healthy whatever probes say, so istiod routes to it."}
	default:
		return Traffic{Yes, "It is healthy, so istiod routes to it."}
	}
}

func (s Situation) whyOut() string {
	switch {
	case s.Stored.Health.Status == health.Undecided:
		return "It is enforced and has no result yet, so istiod leaves it out."
	case s.Drained():
		return "It is drained, so istiod leaves it out."
	default:
		return "It is enforced and unhealthy, so istiod leaves it out."
	}
}

func (s Situation) serviceTraffic() Traffic {
	in := 0
	for _, member := range s.Members {
		if !member.OutOfRotation() {
			in++
		}
	}
	route, ignored := s.ignoredByZtunnel()
	count := fmt.Sprintf("istiod routes to %d of its %s.", in, Count(len(s.Members), "member", "members"))
	switch {
	case s.inline():
		return Traffic{Yes, "istiod routes to all of its endpoints, whatever their health."}
	case s.MembersUnknown:
		return Traffic{Unknown, "Its members could not be read."}
	case len(s.Members) == 0 && s.Key.Kind == api.KindService:
		return Traffic{Unknown, "It selects no WorkloadEntry, and pilot-status does not check pods."}
	case len(s.Members) == 0:
		return Traffic{No, "It has no members."}
	case in == len(s.Members):
		return Traffic{Yes, count}
	case ignored:
		return Traffic{Partly, count + " Ambient callers of " + route.String() + " reach all of them, because ztunnel ignores health."}
	case in == 0 && s.Key.Kind == api.KindService:
		return Traffic{No, count + " Only the pods that it selects, if any, get its traffic."}
	case in == 0:
		return Traffic{No, count}
	default:
		return Traffic{Partly, count}
	}
}

func (s Situation) gatewayTraffic() Traffic {
	const reported = " Its health is only reported: istiod does not route by it."
	switch verdict := s.Stored.Health; {
	case s.Stored.Hold.Active():
		return Traffic{Unknown, "Its health is held, so it does not tell whether its pods answer." + reported}
	case verdict.Status == health.Undecided:
		return Traffic{Unknown, "Its pods have not been probed." + reported}
	case verdict.Status == health.Unhealthy:
		return Traffic{No, "None of its pods answers." + reported}
	case verdict.Reason == health.Degraded:
		return Traffic{Partly, "Only some of its pods answer." + reported}
	default:
		return Traffic{Yes, "All of its pods answer." + reported}
	}
}
