package server

import (
	"cmp"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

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

// AgentOptions configure the ADS ports, which agents and istioctl use.
type AgentOptions struct {
	// GRPCAddr is plaintext. SecureGRPCAddr is TLS, and opens only with a certificate.
	GRPCAddr, SecureGRPCAddr string
	// IstioctlAddr is TLS too, for an istioctl that finds the replicas by label. There,
	// proxy-status shows only this replica's share.
	IstioctlAddr string
	// Insecure lets anyone who reaches GRPCAddr report for any entry.
	Insecure bool

	// CertFile and KeyFile are the TLS port's certificate. ClientCAFile holds the roots of
	// clients' SPIFFE certificates; without it only tokens count. All are reloaded as they change.
	CertFile, KeyFile, ClientCAFile string
	// CAAddress is the host and port of istiod, which then issues the certificate in return
	// for the token in CATokenFile. ClientCAFile must hold the mesh's root. CAServerName is
	// the name in istiod's certificate, by default istiod.istio-system.svc.
	CAAddress, CAServerName, CATokenFile string
	// TrustDomains are those that a client's certificate may be of.
	TrustDomains []string
	// TokenAudiences lists the audiences that a client's token may be for.
	TokenAudiences []string

	// MaxStreams bounds the streams of this replica. A namespace may hold three quarters
	// of them and an account half, unless the other two say otherwise.
	MaxStreams, MaxStreamsPerNamespace, MaxStreamsPerAccount int
	// MaxEntriesPerNamespace and MaxEntriesPerAccount bound the entries that agents register.
	MaxEntriesPerNamespace, MaxEntriesPerAccount int
	// Keepalive is the silence after which an agent is pinged, and the time it has to answer.
	Keepalive time.Duration
}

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

func (s *Server) wireAgents() error {
	o := s.options.Agents
	if o.MaxEntriesPerNamespace < 0 || o.MaxEntriesPerAccount < 0 {
		return errors.New("the limit of registered entries of a namespace or an account cannot be negative")
	}
	var accounts *ingest.Accounts
	if o.CertFile != "" || o.CAAddress != "" {
		accounts = ingest.WatchAccounts(s.cluster, o.CAAddress != "")
		s.onSignal(accounts.OnDelete, func() { s.ingest.Recheck() })
	}
	s.ingest = ingest.New(ingest.Options{
		Replica:     s.options.ReplicaID,
		Cluster:     s.cluster,
		Agents:      s.agents,
		Ledger:      s.ledger,
		Share:       s.share,
		Accounts:    accounts,
		Ready:       s.Ready,
		Annotations: s.cluster.Entries().Writes(s.queue).NewProducer(),
		Limits: ingest.Limits{
			PerNamespace: cmp.Or(o.MaxEntriesPerNamespace, DefaultMaxEntriesPerNamespace),
			PerAccount:   cmp.Or(o.MaxEntriesPerAccount, DefaultMaxEntriesPerAccount),
		},
		LacksCertificate: func() bool { return s.ports.LacksCertificate() },
		Owns:             s.revision.Owns,
		Stranded:         func() bool { return s.share.Fenced() && len(s.share.Members()) > 1 },
		Log:              s.log,
		Registerer:       s.metrics,
	})
	s.runLoaded("agents", s.ingest.Run)
	s.onSignal(s.revision.OnChange, s.ingest.Recheck)
	return s.wireADS()
}

func (s *Server) wireADS() (err error) {
	o := s.options.Agents
	s.ports, err = ads.New(ads.Options{
		PlainAddr:      o.GRPCAddr,
		SecureAddr:     o.SecureGRPCAddr,
		IstioctlAddr:   o.IstioctlAddr,
		CAAddress:      o.CAAddress,
		CAServerName:   o.CAServerName,
		CATokenFile:    o.CATokenFile,
		CertFile:       o.CertFile,
		KeyFile:        o.KeyFile,
		ClientCAFile:   o.ClientCAFile,
		TrustDomains:   orOnly(o.TrustDomains, DefaultTrustDomain),
		Audiences:      orOnly(o.TokenAudiences, DefaultTokenAudience),
		Review:         s.cluster.API.TokenReviews().Create,
		InsecureAgents: o.Insecure,
		Limits:         ads.Limits{Streams: cmp.Or(o.MaxStreams, DefaultMaxStreams), PerNamespace: o.MaxStreamsPerNamespace, PerAccount: o.MaxStreamsPerAccount},
		Keepalive:      cmp.Or(o.Keepalive, DefaultAgentKeepalive),
		Agent:          s.ingest.Serve,
		Refused:        s.ingest.Refused,
		Debug:          s.debugger,
		Log:            s.log,
		Registerer:     s.metrics,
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
