// Package certificates exports when the certificates that probes see expire.
package certificates

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// longLifetime sets apart the certificates that are meant to come within two weeks of their end,
// as the mesh's own do: issuers renew one when a third of its life is left.
const longLifetime = 6 * 7 * 24 * time.Hour

// Collector is a prometheus.Collector with a series for each gateway or service, and lifetime.
type Collector struct {
	// Seen returns the certificate of each target of this replica that shows one.
	Seen   func() map[api.Key]health.Certificate
	Target func(api.Key) (*api.Target, bool)
	// Gateways returns the gateways that each target is probed for.
	Gateways func() map[api.Key][]api.Key
}

type series struct {
	owner    api.Key
	lifetime string
}

func expiry() *prometheus.Desc {
	return prometheus.NewDesc("pilot_status_certificate_expiry_timestamp_seconds",
		"When the first of the certificates that this replica's probes see on a gateway or a service expires.",
		[]string{"kind", "namespace", "name", "lifetime"}, nil)
}

// Describe implements prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) { out <- expiry() }

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	gateways := c.Gateways()
	first := map[series]health.Certificate{}
	for key, certificate := range c.Seen() {
		owners := gateways[key]
		if target, known := c.Target(key); known && len(owners) == 0 {
			owners = target.Services
			if len(owners) == 0 {
				// That is the ServiceEntry of an inline endpoint, and otherwise the entry.
				owners = []api.Key{cmp.Or(target.Placement.Key, key)}
			}
		}
		for _, owner := range owners {
			s := series{owner, "long"}
			if certificate.Lifetime < longLifetime {
				s.lifetime = "short"
			}
			first[s] = first[s].Sooner(certificate)
		}
	}
	desc := expiry()
	for s, certificate := range first {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(certificate.Expires.Unix()),
			string(s.owner.Kind), s.owner.Namespace, s.owner.Name, s.lifetime)
	}
}
