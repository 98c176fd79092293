package services

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/gauges"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxExported is the most services for which one replica exports series, of which each has about ten.
const maxExported = 2500

// The values of the label "state" of pilot_status_service_members.
const (
	healthy    = "healthy"
	held       = "held"
	unenforced = "unenforced"
	unhealthy  = "unhealthy"
	drained    = "drained"
	pending    = "pending"
)

func stateLabel(s mesh.Standing) string {
	switch {
	case s.State == mesh.Passing && s.Hold == "":
		return healthy
	case s.InRotation && s.Status == health.Healthy:
		return held
	case s.InRotation:
		return unenforced
	case s.State == mesh.Pending:
		return pending
	case s.State == mesh.Drained:
		return drained
	default:
		return unhealthy
	}
}

// Metrics returns the collector of the services that this replica looks after, so that
// the replicas add up to the mesh.
func (r *Reporter) Metrics() prometheus.Collector {
	perService := func(name, what, label string) *prometheus.Desc {
		return prometheus.NewDesc(name, what+" of each service that this replica looks after.", []string{"namespace", "kind", "name", label}, nil)
	}
	members := perService("pilot_status_service_members", "Checked members", "state")
	endpoints := perService("pilot_status_service_endpoints", "Entries and ready pods", "state")
	holds := perService("pilot_status_service_holds", "Held members", "reason")
	waiting := prometheus.NewDesc("pilot_status_service_awaiting_enforcement",
		"Members that their service wants enforced, and that get traffic whatever their health.", []string{"namespace", "kind", "name"}, nil)
	omitted := prometheus.NewDesc("pilot_status_services_omitted", "Services that have no series, because there are too many.", nil, nil)

	return gauges.New(func(out chan<- prometheus.Metric) {
		all := r.counts()
		slices.SortFunc(all, func(a, b counts) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.key.Namespace, b.key.Namespace), api.CompareServices(a.key, b.key))
		})
		exported := all[:min(len(all), maxExported)]
		out <- prometheus.MustNewConstMetric(omitted, prometheus.GaugeValue, float64(len(all)-len(exported)))
		for _, c := range exported {
			send := func(desc *prometheus.Desc, label string, value int) {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), c.key.Namespace, string(c.key.Kind), c.key.Name, label)
			}
			for _, state := range []string{healthy, held, unenforced, unhealthy, drained, pending} {
				send(members, state, c.states[state])
			}
			send(endpoints, "passing", c.passing)
			send(endpoints, "in_rotation", c.inRotation)
			out <- prometheus.MustNewConstMetric(waiting, prometheus.GaugeValue, float64(c.waiting), c.key.Namespace, string(c.key.Kind), c.key.Name)
			for reason, n := range c.holds {
				send(holds, string(reason), n)
			}
		}
	}, members, endpoints, holds, waiting, omitted)
}

// counts are the values of one service's series.
type counts struct {
	key                 api.Key
	states              map[string]int
	holds               map[health.Reason]int
	passing, inRotation int
	waiting             int
}

// rank is lowest for the services that alerts are about, which the cap must not drop.
func (c counts) rank() int {
	switch {
	case c.passing == 0 || c.states[held] > 0 || c.waiting > 0:
		return 0
	case len(c.states) > 1:
		return 1
	default:
		return 2
	}
}

func (r *Reporter) counts() []counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []counts
	for key, s := range r.services {
		if s.Service == nil || !r.options.Share.Has(api.Placement{Key: key}) || !r.countPodsLocked(s) {
			continue
		}
		tally := &s.tally
		if s.Inline() {
			tally = r.inlineTallyLocked(s)
		}
		unchecked := r.options.Unchecked(key)
		// A ServiceEntry with no endpoint to count may have hosts that cannot be probed.
		emptied := !s.Inline() && (s.Checked() || s.Stored.Ours()) && unchecked == 0
		if tally.Members() > 0 || emptied {
			c := countsOf(key, tally, unchecked)
			if s.Enforces() {
				c.waiting = len(s.waiting)
			}
			all = append(all, c)
		}
	}
	return all
}

func (r *Reporter) inlineTallyLocked(s *service) *mesh.Tally {
	tally := &mesh.Tally{}
	for _, endpoint := range s.endpoints {
		d := r.decisionLocked(endpoint)
		tally.Add(endpoint.Name, mesh.StandingByHealth(d.Health, d.Hold, false), d.Hold.Message)
	}
	return tally
}

func countsOf(key api.Key, tally *mesh.Tally, unchecked int) counts {
	c := counts{key: key, states: map[string]int{}, passing: tally.Passing(), inRotation: tally.InRotation() + unchecked}
	// The reasons that alerts are about always have a series.
	c.holds = map[health.Reason]int{health.MassFailure: 0, health.MinHealthy: 0}
	for standing, n := range tally.Standings() {
		c.states[stateLabel(standing)] += n
		if standing.Hold.IsHold() {
			c.holds[standing.Hold] += n
		}
	}
	return c
}
