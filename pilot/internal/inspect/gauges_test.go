package inspect

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestSeriesAppearAfterTheirCollectorsAreRegistered(t *testing.T) {
	w := newWorld()
	own := prometheus.NewRegistry()
	own.MustRegister(w.GatewayMetrics(), w.EntryMetrics())
	host := prometheus.NewPedanticRegistry()
	host.MustRegister(own)
	w.store(entry("shop", "vm"), passing())
	w.store(entry("shop", "new"), api.Stored{})
	w.store(api.Key{Kind: api.KindGateway, Namespace: "web", Name: "edge"}, failing())
	const want = `
# HELP pilot_status_entry_healthy 1 while an entry's stored health is True, and 0 while it is False.
# TYPE pilot_status_entry_healthy gauge
pilot_status_entry_healthy{group="",name="vm",namespace="shop"} 1
# HELP pilot_status_gateway_trouble 1 while a gateway of this replica is unhealthy, or failing but held.
# TYPE pilot_status_gateway_trouble gauge
pilot_status_gateway_trouble{kind="Gateway",name="edge",namespace="web",state="held"} 0
pilot_status_gateway_trouble{kind="Gateway",name="edge",namespace="web",state="unhealthy"} 1
`
	if err := testutil.GatherAndCompare(host, strings.NewReader(want), "pilot_status_entry_healthy", "pilot_status_gateway_trouble"); err != nil {
		t.Error(err)
	}
}
