package cli

import (
	"runtime/debug"

	"github.com/spf13/pflag"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
	"github.com/pilot-status/pilot-status/pkg/meshcert"
)

// bytesPerAgent covers an agent's stream and its entry, and leaves room for all else.
const bytesPerAgent = 96 << 10

func bindAgentFlags(flags *pflag.FlagSet, o *server.AgentOptions) {
	flags.StringVar(&o.GRPCAddr, "grpc-addr", "127.0.0.1:15110", "address of plaintext ADS, for istioctl")
	flags.StringVar(&o.SecureGRPCAddr, "secure-grpc-addr", ":15112", "address of TLS ADS, for agents and istioctl; opens only with --ca-address or --tls-cert-file")
	flags.StringVar(&o.IstioctlAddr, "istioctl-addr", "", "address of TLS ADS for an istioctl that finds the replicas by label; each shows its own share there")
	flags.BoolVar(&o.Insecure, "insecure-agents", false, "let anyone who reaches --grpc-addr report for any entry")
	flags.StringVar(&o.CAAddress, "ca-address", "", "`HOST:PORT` of istiod, which then issues the TLS certificate; needs --ca-token-file and --client-ca-file")
	flags.StringVar(&o.CAServerName, "ca-server-name", meshcert.DefaultServerName, "name in the certificate of --ca-address and --mesh-ca-address")
	flags.StringVar(&o.CATokenFile, "ca-token-file", "", "this pod's token for the audience istio-ca")
	flags.StringVar(&o.CertFile, "tls-cert-file", "", "certificate of --secure-grpc-addr; reloaded when it changes")
	flags.StringVar(&o.KeyFile, "tls-key-file", "", "key of --tls-cert-file")
	flags.StringVar(&o.ClientCAFile, "client-ca-file", "", "roots of clients' SPIFFE certificates, and of --ca-address; without it only tokens are accepted")
	flags.StringSliceVar(&o.TrustDomains, "trust-domain", []string{server.DefaultTrustDomain}, "trust domains of clients' certificates, beside that of --ca-address")
	flags.StringSliceVar(&o.TokenAudiences, "token-audience", []string{server.DefaultTokenAudience}, "a client's token must be for one of these audiences")
	flags.IntVar(&o.MaxStreams, "max-streams", streamsThatFit(debug.SetMemoryLimit(-1)), "most ADS streams at once; each agent holds one. The default is lowered to fit GOMEMLIMIT")
	flags.IntVar(&o.MaxStreamsPerNamespace, "max-streams-per-namespace", 0, "most streams of one namespace (default: three quarters of --max-streams)")
	flags.IntVar(&o.MaxStreamsPerAccount, "max-streams-per-account", 0, "most streams of one service account (default: half of --max-streams)")
	flags.IntVar(&o.MaxEntriesPerNamespace, "max-entries-per-namespace", server.DefaultMaxEntriesPerNamespace, "most entries that the agents of one namespace may register")
	flags.IntVar(&o.MaxEntriesPerAccount, "max-entries-per-account", server.DefaultMaxEntriesPerAccount, "most entries that agents may register for one service account")
	flags.DurationVar(&o.Keepalive, "agent-keepalive", server.DefaultAgentKeepalive, "silence after which an agent is pinged, and the time it has to answer")
}

func streamsThatFit(memoryLimit int64) int {
	return int(max(1, min(server.DefaultMaxStreams, memoryLimit/bytesPerAgent)))
}
