package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pilot/internal/report/certificates"
	"github.com/pilot-status/pilot-status/pilot/internal/report/gatewayapi"
	"github.com/pilot-status/pilot-status/pilot/internal/report/gateways"
)

// DefaultClusterDomain is the default of GatewayOptions.ClusterDomain.
const DefaultClusterDomain = "cluster.local"

// GatewayOptions configure what is written on gateways and routes.
type GatewayOptions struct {
	// All checks every Istio Gateway and every Gateway of Controllers, opted in or not.
	All bool
	// Status writes the Gateway API status that istiod otherwise would.
	Status bool
	// Controllers are the Gateway API controller names to act for. The default is Istio's.
	Controllers []string
	// Features, unless nil, replace the supportedFeatures that a GatewayClass is given.
	Features []string
	// ClusterDomain is the DNS suffix of Services, as istiod's --domain has it.
	ClusterDomain string
	// ScopeToNamespace matches istiod's PILOT_SCOPE_GATEWAY_TO_NAMESPACE.
	ScopeToNamespace bool
	// RemoteSecrets names the Secrets of remote clusters, in the Lease namespace, that may be switched off.
	RemoteSecrets []string
}

func (o GatewayOptions) withDefaults() GatewayOptions {
	if len(o.Controllers) == 0 {
		o.Controllers = api.IstioControllers()
	}
	o.Controllers = slices.Clone(o.Controllers)
	for i, name := range o.Controllers {
		o.Controllers[i] = strings.TrimSpace(name)
	}
	if o.Features == nil {
		o.Features = gatewayapi.DefaultFeatures()
	}
	o.ClusterDomain = cmp.Or(strings.Trim(o.ClusterDomain, "."), DefaultClusterDomain)
	return o
}

func (o GatewayOptions) validate() error {
	for _, name := range o.Controllers {
		if len(validation.IsDomainPrefixedPath(field.NewPath("controller"), name)) > 0 {
			return fmt.Errorf("%q is not the name of a gateway controller, such as %s", name, api.IngressController)
		}
	}
	if len(validation.IsDNS1123Subdomain(o.ClusterDomain)) > 0 {
		return fmt.Errorf("%q is not a cluster domain, such as %s", o.ClusterDomain, DefaultClusterDomain)
	}
	for _, name := range o.RemoteSecrets {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("%q is not the name of a remote cluster's Secret, such as istio-remote-secret-east", name)
		}
	}
	return nil
}

func (s *Server) wireGateways() error {
	o := s.options.Gateways.withDefaults()
	if err := o.validate(); err != nil {
		return err
	}
	// Its producer comes first, so that health sees how much room its conditions leave.
	if o.Status {
		if err := s.wireGatewayStatus(o); err != nil {
			return err
		}
	}
	secrets, err := kube.NewRemoteSecrets(s.cluster.Config)
	if err != nil {
		return err
	}
	s.gateways = gateways.New(gateways.Options{
		Cluster:          s.cluster,
		Queue:            s.queue,
		Core:             s.core,
		Share:            s.share,
		Owns:             s.revision.Owns,
		Transition:       s.transition,
		All:              o.All,
		Controllers:      o.Controllers,
		ScopeToNamespace: o.ScopeToNamespace,
		ClusterDomain:    o.ClusterDomain,
		RemoteSecrets:    o.RemoteSecrets,
		SecretNamespace:  s.options.LeaseNamespace,
		Secrets:          secrets,
	})
	s.consumers[api.KindGatewayPod] = s.gateways
	s.consumers[api.KindListener] = s.gateways
	s.runLoaded("gateway health", s.gateways.Run)
	s.runLoaded("remote clusters", s.gateways.RunSwitches)
	s.onSignal(s.onOwnershipChange, s.gateways.Resync)
	expiry := certificates.Collector{Seen: s.probes.Certificates, Target: s.ledger.Lookup, Gateways: s.gateways.Users}
	s.metrics.MustRegister(s.gateways.Collector(), expiry)
	return nil
}

func (s *Server) wireGatewayStatus(o GatewayOptions) error {
	reporter, err := gatewayapi.New(gatewayapi.Options{
		Cluster:       s.cluster,
		Queue:         s.queue,
		Share:         s.share,
		Owns:          s.revision.OwnsStrictly,
		Controllers:   o.Controllers,
		Features:      o.Features,
		ClusterDomain: o.ClusterDomain,
		Log:           s.log,
		Metrics:       s.metrics,
	})
	if err != nil {
		return err
	}
	s.runLoaded("gateway status", reporter.Run)
	s.onSignal(s.onOwnershipChange, reporter.Resync)
	return nil
}

// onOwnershipChange calls handler when an unchanged object may have changed hands.
func (s *Server) onOwnershipChange(handler func()) {
	s.share.OnChange(handler)
	s.revision.OnChange(handler)
}
