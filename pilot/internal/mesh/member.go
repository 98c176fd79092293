package mesh

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Why is the cause of a Delivery that a member's health does not explain by itself. Its value
// is a clause about the member, to follow "because".
type Why string

// Why istiod drops an entry that a service selects.
const (
	NotAnIP       Why = "its address is not an IP address, which the service needs"
	NoPort        Why = "it has none of the ports that the service names"
	Headless      Why = "the Service is headless"
	OtherRevision Why = "it belongs to another Istio revision than the service"
	DerivedLabel  Why = "the selector has a label that istiod derives for sidecars, and not for ambient callers"
)

// Why else a member gets no traffic.
const (
	NoRole        Why = "it lacks the role that the service selects"
	NotHealthy    Why = "it is enforced and not healthy"
	Hidden        Why = "its label " + RevisionLabel + " hides it from istiod"
	Draining      Why = "it has the label " + DrainingLabel
	Unroutable    Why = "its label " + api.Routable + " is false"
	NotFirst      Why = "with resolution DNS_ROUND_ROBIN only the first healthy endpoint by name is used"
	EmptySelector Why = "an empty selector selects nothing for ambient callers"
)

// Why a member gets traffic whatever its health.
const (
	NotEnforced     Why = "it is not enforced"
	ResolutionNone  Why = "with resolution NONE, which is the default, sidecars go to the address that the caller chose, as they do with DYNAMIC_DNS"
	NoRoutableLabel Why = "ztunnel ignores health, and neither the label " + RevisionLabel + " nor " + api.Routable + " keeps it out"
)

// Delivery says whether one kind of caller sends a member traffic.
type Delivery struct {
	Gets bool
	// Why is empty for a member that gets traffic and is stored as healthy.
	Why Why
}

// Member is an entry in one service that selects it.
type Member struct {
	Entry  *istiov1.WorkloadEntry
	Stored api.Stored
	Standing
	// Dropped says why it counts for nothing in this service. It is empty if istiod takes it.
	Dropped Why
	// Standby is set when it lacks the role that the service selects.
	Standby bool
	// Sidecars also stands for gateways and waypoints, and Ambient for ztunnel. Both are zero in a group.
	Sidecars, Ambient Delivery
}

// IsEndpoint reports whether the member is counted in its service, in whatever state.
func (m Member) IsEndpoint() bool { return m.Dropped == "" && !m.Standby }

// member does not know of the service's other endpoints, so it never gives NotFirst.
func (s *Service) member(entry *istiov1.WorkloadEntry, checked bool) Member {
	m := Member{
		Entry:    entry,
		Stored:   api.ReadIstio(entry.Status.GetConditions()),
		Standing: StandingOf(entry, checked),
		Dropped:  s.Drops(entry),
		Standby:  !s.HasRole(entry),
	}
	if s.Routed() {
		m.Sidecars = s.toSidecars(m)
		m.Ambient = s.toAmbient(m)
	}
	return m
}

func (s *Service) toSidecars(m Member) Delivery {
	switch {
	case m.Dropped != "":
		return Delivery{Why: m.Dropped}
	case m.Standby:
		return Delivery{Why: NoRole}
	case s.Passthrough():
		return Delivery{Gets: true, Why: ResolutionNone}
	case m.Enforced && m.Status != health.Healthy:
		return Delivery{Why: NotHealthy}
	case IsHidden(m.Entry):
		return Delivery{Why: Hidden}
	case s.overridden(m.Entry):
		return Delivery{Why: Unroutable}
	case IsDraining(m.Entry):
		return Delivery{Why: Draining}
	case m.Status != health.Healthy:
		return Delivery{Gets: true, Why: NotEnforced}
	default:
		return Delivery{Gets: true}
	}
}

func (s *Service) toAmbient(m Member) Delivery {
	switch {
	case m.Dropped == OtherRevision:
		return Delivery{Why: OtherRevision}
	case s.missesPorts(m.Entry):
		return Delivery{Why: NoPort}
	case len(s.Selector) == 0:
		return Delivery{Why: EmptySelector}
	case !carriesOwn(m.Entry, s.Selector):
		return Delivery{Why: DerivedLabel}
	case m.Standby:
		return Delivery{Why: NoRole}
	case IsHidden(m.Entry):
		return Delivery{Why: Hidden}
	case s.overridden(m.Entry):
		return Delivery{Why: Unroutable}
	case !m.InRotation:
		return Delivery{Gets: true, Why: NoRoutableLabel}
	case m.Status != health.Healthy:
		return Delivery{Gets: true, Why: NotEnforced}
	default:
		return Delivery{Gets: true}
	}
}

// overridden reports whether our override of the routable label takes an entry out of the selector.
func (s *Service) overridden(entry *istiov1.WorkloadEntry) bool {
	return s.FollowsRoutable(entry) && api.Unroutable(entry)
}
