package agents

import "time"

// Settings configure the ADS ports and registration. A program that links the server sets them as
// server.AgentOptions, so the fields are stable.
type Settings struct {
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
