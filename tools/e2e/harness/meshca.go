package harness

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pilot-status/pilot-status/pkg/meshcert"
	"github.com/pilot-status/pilot-status/pkg/meshcert/meshcerttest"
)

// MeshCA is where certificates of the mesh come from: a stand-in, or a stock istiod.
type MeshCA struct {
	Addr, RootFile string
	// Mock is nil for a stock istiod.
	Mock *meshcerttest.CA
}

// MeshCA starts a stand-in for istiod's CA, whose certificates last a day unless they are asked for otherwise.
func (e *Env) MeshCA() MeshCA {
	e.T.Helper()
	listener, err := new(net.ListenConfig).Listen(e.T.Context(), "tcp", "127.0.0.1:0")
	Must(e.T, err)
	mock := meshcerttest.Serve(e.T, listener, 24*time.Hour)
	return MeshCA{Addr: listener.Addr().String(), RootFile: WriteFile(e.T, "root-cert.pem", mock.Roots()), Mock: mock}
}

// MeshCA returns istiod's own CA.
func (d *Istiod) MeshCA() MeshCA {
	return MeshCA{Addr: d.SecureXDSAddr, RootFile: d.RootCertFile()}
}

// TokenFile returns a file with a token that the CA takes for an account, which it creates if need be.
func (ca MeshCA) TokenFile(e *Env, account string) string {
	e.T.Helper()
	token := e.Token(account, "istio-ca")
	if ca.Mock != nil {
		ca.Mock.Accept(token, "spiffe://cluster.local/ns/"+e.Namespace+"/sa/"+account)
	}
	return WriteFile(e.T, "token", token)
}

// ServerFlags make a replica take its certificate from the CA, as the account that agents expect.
func (ca MeshCA) ServerFlags(e *Env) []string {
	e.T.Helper()
	return []string{"--ca-address=" + ca.Addr, "--client-ca-file=" + ca.RootFile, "--ca-token-file=" + ca.TokenFile(e.In(IstioNamespace), "pilot-status")}
}

// ProberFlags make a replica probe over mesh TLS, as the chart's account.
func (ca MeshCA) ProberFlags(e *Env) []string {
	e.T.Helper()
	return []string{"--mesh-ca-address=" + ca.Addr, "--mesh-root-file=" + ca.RootFile, "--mesh-token-file=" + ca.TokenFile(e.In(IstioNamespace), "pilot-status")}
}

// MeshIdentity is a workload's certificate.
type MeshIdentity struct {
	// File holds the key and the chain.
	File string

	certificate *tls.Certificate
	roots       *x509.CertPool
}

// Issue gets the certificate of an account.
func (ca MeshCA) Issue(e *Env, account string) MeshIdentity {
	e.T.Helper()
	dir := e.T.TempDir()
	source, err := meshcert.New(meshcert.Options{
		Address: ca.Addr, RootsFile: ca.RootFile, TokenFile: ca.TokenFile(e, account), StateDir: dir, Log: slog.New(slog.NewTextHandler(e.T.Output(), nil)),
	})
	Must(e.T, err)
	ctx, cancel := context.WithCancel(e.T.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { source.Run(ctx) })
	file := filepath.Join(dir, "identity.pem")
	Eventually(e.T, func() error {
		_, err := os.Stat(file)
		return err
	})
	roots, err := source.Roots()
	Must(e.T, err)
	return MeshIdentity{File: file, certificate: source.Certificate(), roots: roots}
}

// SidecarConfig is that of a server which takes nothing but mesh TLS.
func (id MeshIdentity) SidecarConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{*id.certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: id.roots}
}
