package ads

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/meshcert"
)

// outdatedError refuses a credential that is sound but for its dates, and says whose it is.
type outdatedError struct {
	caller api.Caller
}

func (e outdatedError) Error() string {
	if c := e.caller.Credential; time.Now().Before(c.Issued) {
		return "the " + c.Kind + " is refused: it is not valid before " + c.Issued.UTC().Format(time.RFC3339)
	}
	return "the " + e.caller.Credential.Kind + " is refused: it expired at " + e.caller.Credential.Expires.UTC().Format(time.RFC3339)
}

func (e outdatedError) GRPCStatus() *status.Status {
	return status.New(codes.Unauthenticated, e.Error())
}

// authenticate names the caller by its certificate, or failing that by its token.
func (s *Server) authenticate(ctx context.Context) (api.Caller, error) {
	chain := certificatesOf(ctx)
	token := bearerToken(metadata.ValueFromIncomingContext(ctx, "authorization"))
	refusal := status.Error(codes.Unauthenticated, "no identity: send a service account token or a SPIFFE client certificate")
	var outdated bool
	if len(chain) > 0 {
		keys := s.keys.current()
		caller, err := callerOfChain(chain, keys.clientRoots, keys.trustDomains)
		if err == nil {
			return caller, nil
		}
		refusal = err
		outdated = errors.As(err, new(outdatedError))
		if !outdated {
			refusal = status.Errorf(codes.Unauthenticated, "the client certificate is refused: %s", api.Clean(err.Error()))
		}
	}
	if token == "" {
		return api.Caller{}, refusal
	}
	caller, err := s.tokens.authenticate(ctx, token)
	if err != nil && outdated { // The token that obtained the certificate ran out long before it.
		return api.Caller{}, refusal
	}
	return caller, err
}

// certificatesOf returns the chain that a stream's caller presented, if any.
func certificatesOf(ctx context.Context) []*x509.Certificate {
	caller, _ := peer.FromContext(ctx)
	handshake, _ := caller.AuthInfo.(credentials.TLSInfo)
	return handshake.State.PeerCertificates
}

func bearerToken(headers []string) string {
	for _, header := range headers {
		if scheme, value, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// callerOfChain verifies a certificate whose key the handshake has shown the caller to hold.
func callerOfChain(chain []*x509.Certificate, roots *x509.CertPool, trustDomains []string) (api.Caller, error) {
	if roots == nil { // Verify would fall back on the system's roots.
		return api.Caller{}, errors.New("this server has no --client-ca-file, and takes only tokens")
	}
	leaf, now := chain[0], time.Now()
	options := x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	switch {
	case now.After(leaf.NotAfter):
		options.CurrentTime = leaf.NotAfter
	case now.Before(leaf.NotBefore):
		options.CurrentTime = leaf.NotBefore
	}
	if err := meshcert.Verify(chain, options); err != nil {
		return api.Caller{}, err
	}
	if len(leaf.URIs) != 1 {
		return api.Caller{}, fmt.Errorf("it has %d URI names, and a SPIFFE certificate has one", len(leaf.URIs))
	}
	id := leaf.URIs[0]
	path := strings.Split(id.Path, "/")
	if id.Scheme != "spiffe" || len(path) != 5 || path[1] != "ns" || path[3] != "sa" ||
		path[2] == "" || path[4] == "" || strings.Contains(id.Path, ":") {
		return api.Caller{}, fmt.Errorf("%q is not spiffe://DOMAIN/ns/NAMESPACE/sa/ACCOUNT", id)
	}
	if !slices.Contains(trustDomains, id.Host) {
		return api.Caller{}, fmt.Errorf("its trust domain %q is not among %q", id.Host, trustDomains)
	}
	namespace, account := path[2], path[4]
	groups := []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"}
	caller := callerOfUser(meshcert.AccountPrefix+namespace+":"+account, groups)
	caller.Credential = api.Credential{Kind: "certificate", Issued: leaf.NotBefore, Expires: leaf.NotAfter}
	if !options.CurrentTime.IsZero() {
		return api.Caller{}, outdatedError{caller}
	}
	return caller, nil
}

func callerOfUser(user string, groups []string) api.Caller {
	caller := api.Caller{User: user, Groups: groups}
	if name, ok := strings.CutPrefix(user, meshcert.AccountPrefix); ok {
		if parts := strings.Split(name, ":"); len(parts) == 2 {
			caller.Namespace, caller.ServiceAccount = parts[0], parts[1]
		}
	}
	return caller
}
