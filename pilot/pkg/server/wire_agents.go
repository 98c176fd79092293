package server

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/agents/ads"
	"github.com/pilot-status/pilot-status/pilot/internal/agents/ingest"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Defaults of AgentOptions.
const (
	DefaultTrustDomain    = "cluster.local"
	DefaultTokenAudience  = "istio-ca"
	DefaultMaxStreams     = 50_000
	DefaultAgentKeepalive = 15 * time.Second

	DefaultMaxEntriesPerNamespace = 10_000
	DefaultMaxEntriesPerAccount   = 2_500
)

// AgentOptions configure the ADS ports, which agents and istioctl use. To read about its fields, run
//
//	go doc github.com/pilot-status/pilot-status/pilot/internal/agents.Settings
type AgentOptions = agents.Settings

// ReportHealth takes the report of an agent that is connected to the host. It does not
// block, and the report is kept until AgentGone, so it may come before the Server has
// seen the entry. The message says why the workload is unhealthy.
//
// An entry whose istio.io/workloadController is this replica's id is written as it is.
// Any other is claimed, as for an agent that connects to the Server itself, or passed
// over if such an agent would be refused.
func (s *Server) ReportHealth(entry types.NamespacedName, healthy bool, message string) {
	verdict := health.Verdict{Status: health.Unhealthy, Message: message}
	if healthy {
		verdict = health.Verdict{Status: health.Healthy}
	}
	s.ingest.Report(entry, verdict)
}

// AgentGone says that the agent behind ReportHealth has disconnected from the host.
func (s *Server) AgentGone(entry types.NamespacedName) { s.ingest.Gone(entry) }

func (s *Server) wireAgents() (err error) {
	o := s.options.Agents
	o.TrustDomains = orOnly(o.TrustDomains, DefaultTrustDomain)
	o.TokenAudiences = orOnly(o.TokenAudiences, DefaultTokenAudience)
	o.MaxStreams = cmp.Or(o.MaxStreams, DefaultMaxStreams)
	o.MaxEntriesPerNamespace = cmp.Or(o.MaxEntriesPerNamespace, DefaultMaxEntriesPerNamespace)
	o.MaxEntriesPerAccount = cmp.Or(o.MaxEntriesPerAccount, DefaultMaxEntriesPerAccount)
	o.Keepalive = cmp.Or(o.Keepalive, DefaultAgentKeepalive)
	if o.MaxEntriesPerNamespace < 0 || o.MaxEntriesPerAccount < 0 {
		return errors.New("the limit of registered entries of a namespace or an account cannot be negative")
	}
	s.ingest = ingest.New(ingest.Options{
		Settings:         o,
		Replica:          s.options.ReplicaID,
		Cluster:          s.cluster,
		Agents:           s.agents,
		Ledger:           s.ledger,
		Share:            s.share,
		Ready:            s.Ready,
		Annotations:      s.cluster.Entries().Writes(s.queue).NewProducer(),
		LacksCertificate: func() bool { return s.ports.LacksCertificate() },
		Owns:             s.revision.Owns,
		Stranded:         func() bool { return s.share.Fenced() && len(s.share.Members()) > 1 },
		Log:              s.log,
		Registerer:       s.metrics,
	})
	s.runLoaded("agents", s.ingest.Run)
	s.onSignal(s.revision.OnChange, s.ingest.Recheck)
	if o.CertFile != "" || o.CAAddress != "" {
		s.onSignal(s.ingest.WatchAccounts, s.ingest.Recheck)
	}
	s.ports, err = ads.New(ads.Options{
		Settings:   o,
		Review:     s.cluster.API.TokenReviews().Create,
		Agent:      s.ingest.Serve,
		Refused:    s.ingest.Refused,
		Debug:      s.debugger,
		Log:        s.log,
		Registerer: s.metrics,
	})
	if err != nil {
		return err
	}
	s.run("ADS", s.ports.Run)
	return nil
}

func orOnly(values []string, fallback string) []string {
	if len(values) == 0 {
		return []string{fallback}
	}
	return values
}
