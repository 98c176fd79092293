package services

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// maxExported is the most services for which one replica exports series, of which each has six.
const maxExported = 2500

// Metrics returns the collector of the services that this replica looks after, so that
// the replicas add up to the mesh.
func (r *Reporter) Metrics() prometheus.Collector {
	return &metrics{
		reporter: r,
		members: prometheus.NewDesc("pilot_status_service_members", "Checked members of each service that this replica looks after.",
			[]string{"namespace", "kind", "name", "state"}, nil),
		omitted: prometheus.NewDesc("pilot_status_services_omitted", "Services that have no series, because there are too many.", nil, nil),
	}
}

type metrics struct {
	reporter         *Reporter
	members, omitted *prometheus.Desc
}

type counts struct {
	key    api.Key
	states map[api.MemberState]int
}

// rank is lowest for the services that alerts are about, which the cap must not drop.
func (c counts) rank() int {
	switch {
	case c.states[api.MemberHealthy] == 0 || c.states[api.MemberHeld] > 0:
		return 0
	case len(c.states) > 1:
		return 1
	default:
		return 2
	}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	out <- m.members
	out <- m.omitted
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	all := m.reporter.counts()
	slices.SortFunc(all, func(a, b counts) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.key.Namespace, b.key.Namespace), api.CompareServices(a.key, b.key))
	})
	exported := all[:min(len(all), maxExported)]
	out <- prometheus.MustNewConstMetric(m.omitted, prometheus.GaugeValue, float64(len(all)-len(exported)))
	for _, c := range exported {
		for _, state := range api.MemberStates() {
			out <- prometheus.MustNewConstMetric(m.members, prometheus.GaugeValue, float64(c.states[state]), c.key.Namespace, string(c.key.Kind), c.key.Name, string(state))
		}
	}
}

func (r *Reporter) counts() []counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []counts
	for key, s := range r.services {
		if s.Service == nil || !r.options.Share.Has(api.Placement{Key: key}) {
			continue
		}
		tally := s.tally
		if s.Inline() {
			tally = api.Tally{}
			for _, endpoint := range s.endpoints {
				d := r.decisionLocked(endpoint)
				tally.Add(api.Member{Status: d.Health.Status, Reason: d.Health.Reason, Hold: d.Hold.Reason}, 1)
			}
		}
		// A service with no checked member may still have pods, or hosts that cannot be probed.
		if len(tally) > 0 || !s.Inline() && (s.Checked() || s.Stored.Ours()) && !r.options.Unchecked(key) {
			all = append(all, counts{key, tally.States()})
		}
	}
	return all
}
