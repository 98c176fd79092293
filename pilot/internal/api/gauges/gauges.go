// Package gauges collects series that come and go with the objects that they are about.
package gauges

import "github.com/prometheus/client_golang/prometheus"

// New returns a collector of descs. A bare CollectorFunc describes only the series that exist when
// it is registered, and a host's pedantic registry would refuse the later ones.
func New(collect prometheus.CollectorFunc, descs ...*prometheus.Desc) prometheus.Collector {
	return described{collect, descs}
}

type described struct {
	prometheus.CollectorFunc
	descs []*prometheus.Desc
}

func (d described) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range d.descs {
		out <- desc
	}
}
