package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/pilot-status/pilot-status/pkg/meshcert"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// MeshOptions say where probes get their certificate for mesh TLS. It is asked for when a probe
// first meets a sidecar, and opens no port. Without them, what only mesh TLS could probe is held.
type MeshOptions struct {
	// CAAddress is the host and port of istiod. AgentOptions.CAServerName is the name in its certificate.
	CAAddress string
	// TokenFile holds a token for the audience istio-ca, and RootFile the mesh's root.
	TokenFile, RootFile string
}

// wireMeshIdentity returns nil if no CA is given.
func (s *Server) wireMeshIdentity() (dial.IdentityFunc, error) {
	o := s.options.Mesh
	if o == (MeshOptions{}) {
		return nil, nil
	}
	if o.CAAddress == "" || o.TokenFile == "" || o.RootFile == "" {
		return nil, errors.New("mesh TLS needs a CA address, a token file and a root file together")
	}
	source, err := meshcert.New(meshcert.Options{
		Address: o.CAAddress, ServerName: s.options.Agents.CAServerName, RootsFile: o.RootFile, TokenFile: o.TokenFile, Log: s.log.With("for", "mesh TLS"),
	})
	if err != nil {
		return nil, fmt.Errorf("mesh TLS: %w", err)
	}
	s.run("mesh certificate", func(ctx context.Context) error {
		source.RunOnDemand(ctx)
		return nil
	})
	return source.Identity, nil
}
