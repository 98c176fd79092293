package grpcserver

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// selfSigned returns a configuration for either side.
func selfSigned(t *testing.T) *tls.Config {
	key, template := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), &x509.Certificate{DNSNames: []string{"vm.test"}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequestClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true,
	}
}

func TestAQuietCallerOverTLSStaysAndIsKnownByItsCertificate(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		listener := newPipes()
		serve(t, listener, selfSigned(t), keepalive, func(s *Stream) error {
			if chain := s.Certificates(); len(chain) != 1 || chain[0].DNSNames[0] != "vm.test" {
				return errors.New("the certificate is lost")
			}
			return echo(s)
		})
		conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(credentials.NewTLS(selfSigned(t))),
			grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.dial(), nil }))
		must(t, err)
		defer conn.Close()
		stream := call(t.Context(), t, conn)
		time.Sleep(time.Hour + time.Second)
		must(t, stream.CloseSend())
		if err := stream.RecvMsg(&wrapperspb.BytesValue{}); !errors.Is(err, io.EOF) {
			t.Errorf("the stream ended with %v", err)
		}
	})
}

func TestOnlyTheCipherSuitesOfHTTP2AreOffered(t *testing.T) {
	for suite, allowed := range map[uint16]bool{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256: true, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA: false} {
		faketime.Test(t, func(t *testing.T) {
			listener, config := newPipes(), selfSigned(t)
			serve(t, listener, selfSigned(t), keepalive, echo)
			config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{suite}
			if err := tls.Client(listener.dial(), config).Handshake(); (err == nil) != allowed {
				t.Errorf("%s: %v", tls.CipherSuiteName(suite), err)
			}
		})
	}
}

// failing is a listener that fails in each of some ways in turn.
type failing struct {
	pipes
	errs []error
}

func (f *failing) Accept() (net.Conn, error) {
	err := f.errs[0]
	f.errs = f.errs[1:]
	return nil, &net.OpError{Op: "accept", Err: err}
}

func TestOnlyABrokenListenerEndsTheServer(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		listener := &failing{newPipes(), []error{syscall.EMFILE, syscall.ENOBUFS, syscall.EPROTO, net.ErrClosed}}
		var log strings.Builder
		err := Serve(t.Context(), listener, Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
		if !errors.Is(err, net.ErrClosed) || strings.Count(log.String(), "cannot accept") != 1 {
			t.Errorf("Serve returned %v, and logged %q", err, log.String())
		}
	})
}
