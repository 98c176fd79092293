package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/decision"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/guards"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/ledger"
	"github.com/pilot-status/pilot-status/pilot/internal/decision/probes"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// A replica whose core has been at one piece of work for stalledAfter gives its share up, and
// after deadAfter fails /healthz.
const (
	stalledAfter = 5 * time.Second
	deadAfter    = 30 * time.Second
)

func (s *Server) wireCore() error {
	o := s.options
	changed := func(key api.Key) { s.core.Changed(key) }
	var err error
	if s.probes, err = s.wireProbes(changed); err != nil {
		return err
	}
	s.agents = agents.New(agents.Options{
		Grace: o.AgentGrace, Fenced: s.share.Fenced, Changed: changed,
		Unknown: func(name types.NamespacedName) string { return s.ingest.Unknown(name) },
	})
	s.runLoaded("agent grace", s.agents.Run)

	s.ledger = ledger.New()
	s.core = decision.New(decision.Options{
		Replica: o.ReplicaID,
		Ledger:  s.ledger,
		Share:   s.share,
		Sources: map[api.Owner]decision.Source{
			api.OwnerProber: s.probes,
			api.OwnerAgent:  s.agents,
			// Only the istiod that we are linked into hands us reports on its entries.
			api.OwnerIstiod: s.agents,
		},
		Guards:    guards.All(),
		Brake:     health.Brake{Threshold: o.BrakeThreshold},
		Endpoints: func(service api.Key, locality string) api.Endpoints { return s.tracker.Endpoints(service, locality) },
		Log:       s.log,
		Decided: func(t *api.Target, d *api.Decision) {
			s.consumers[t.Key.Kind].Decided(t, d)
			s.roles.Decided(t, d)
		},
		Released: func(key api.Key) {
			s.consumers[key.Kind].Released(key)
			s.roles.Released(key)
		},
		Transition: s.transition,
		Post:       s.share.Post,
		CutOff:     func(cutOff bool) { s.share.SetBlind(shard.CutOff, cutOff) },
	})
	s.run("core", s.core.Run)
	s.share.OnNotice(s.core.Heard)
	s.share.OnChange(func() {
		s.core.Reshare()
		s.core.Wait()
		s.queue.Recheck()
	})
	s.metrics.MustRegister(s.ledger.Collector())
	return nil
}

// dialPolicy is complete once the caches are loaded, so whatever dials by it must wait for that.
func (s *Server) dialPolicy() probe.Policy {
	o := s.options
	return probe.Policy{Allow: o.AllowCIDRs, Deny: o.DenyCIDRs, Foreign: s.addresses.Foreign, AllowForeign: o.AllowClusterAddresses}
}

func (s *Server) wireProbes(changed func(api.Key)) (*probes.Source, error) {
	o := s.options
	identity, err := s.wireMeshIdentity()
	if err != nil {
		return nil, err
	}
	prober := probe.New(probe.Options{
		Policy: s.dialPolicy(), TLSDir: o.ProbeTLSDir, ClientCertNamespaces: o.ClientCertNamespaces,
		KeepConnections: !o.DisableKeepConnections, Resolver: o.Resolver,
		Secrets: s.cluster.ProbeSecrets(o.SecretNamespaces).Value, Identity: identity,
	})
	var source *probes.Source
	scheduler := monitor.New(monitor.Options[*probes.Job]{
		Probe:       prober.Probe,
		Keep:        monitor.KeepWith(prober),
		Report:      func(report monitor.Report[*probes.Job]) { source.Report(report) },
		Concurrency: o.ProbeConcurrency,
		Metrics:     s.metrics,
	})
	source = probes.New(probes.Options{
		Scheduler: scheduler, Vet: prober.Vet, Changed: changed,
	})
	// The guards count targets, so no probe runs before all are known.
	s.runLoaded("probes", scheduler.Run)
	kept := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "pilot_status_kept_connections",
		Help: "Connections that probes keep open between attempts.",
	}, func() float64 { return float64(prober.Kept()) })
	s.metrics.MustRegister(kept)
	return source, nil
}
