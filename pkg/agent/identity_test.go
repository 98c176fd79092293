package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connectTLS returns a Client that trusts a server whose certificate has the given name.
// The server takes the tokens that start with "good", and notes each as it hears it.
func connectTLS(t *testing.T, certified, expected string) (*Client, *fakeServer) {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{certified}}
	if id, err := url.Parse(certified); err == nil && id.Scheme != "" {
		template.DNSNames, template.URIs = nil, []*url.URL{id}
	}
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	must(t, err)
	options, dir := goodOptions(), t.TempDir()
	options.Credentials = Credentials{CAFile: filepath.Join(dir, "root"), TokenFile: filepath.Join(dir, "token"), ServerName: expected}
	must(t, os.WriteFile(options.Credentials.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	must(t, os.WriteFile(options.Credentials.TokenFile, []byte("good"), 0o600))

	fake, listener := &fakeServer{}, bufconn.Listen(1<<16)
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			token := strings.TrimPrefix(metadata.ValueFromIncomingContext(stream.Context(), "authorization")[0], "Bearer ")
			fake.mu.Lock()
			fake.heard = append(fake.heard, token)
			fake.mu.Unlock()
			if !strings.HasPrefix(token, "good") {
				return status.Error(codes.Unauthenticated, "a bad token")
			}
			return handle(service, stream)
		}))
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, fake)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	c, err := NewClient(options)
	must(t, err)
	c.dial = func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	return c, fake
}

func TestOnlyTheExpectedServerGetsTheToken(t *testing.T) {
	const chart, other = "spiffe://cluster.local/ns/istio-system/sa/pilot-status", "spiffe://cluster.local/ns/shop/sa/cart"
	for _, c := range []struct {
		certified, expected string
		trusted             bool
	}{
		{"memory", "", true},
		{chart, "", true},
		{other, other, true},
		{"named", "named", true},
		{other, "", false},
		{"named", "", false},
		{chart, other, false},
		{"memory", other, false},
		{chart, "named", false},
	} {
		t.Run(c.certified+" as "+c.expected, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				client, server := connectTLS(t, c.certified, c.expected)
				start(t, client)
				if c.trusted {
					server.wantHeard(t, "good", "open")
				} else {
					server.wantHeard(t)
				}
			})
		})
	}
}

func TestANewTokenIsPresentedAndABadOneCostsNoStream(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		client, server := connectTLS(t, "memory", "")
		start(t, client)
		server.wantHeard(t, "good", "open")
		for _, step := range [][]string{{"good-2", "open"}, {"bad", "good-2", "open"}, {"good-3", "open"}} {
			must(t, os.WriteFile(client.identity.given.TokenFile, []byte(step[0]), 0o600))
			time.Sleep(rereadEvery)
			server.wantHeard(t, step...)
		}
		must(t, os.Remove(client.identity.given.TokenFile))
		time.Sleep(2 * rereadEvery)
		server.wantHeard(t)
	})
}
