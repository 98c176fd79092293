package server

import (
	"cmp"
	"net"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/discovery"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pilot/internal/report/entries"
	"github.com/pilot-status/pilot-status/pilot/internal/report/labels"
	"github.com/pilot-status/pilot-status/pilot/internal/report/services"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func (s *Server) wireWorkloads() {
	conditions := entries.New(s.share, s.newWriter)
	s.consumers[api.KindEntry] = conditions
	permission := labels.NewPermission(!s.options.DisableManageEntries, s.cluster.API.SelfAccessReviews(), s.log)
	permission.Unreadable = s.unreadable
	s.runLoaded("permissions", permission.Run)
	s.metrics.MustRegister(permission)
	keeper := labels.New(s.share, s.newWriter, permission.PatchRefused)
	s.onSignal(permission.OnChange, func() { s.tracker.Resync() })
	s.wireRoles(permission)
	rollUps := s.wireRollUps(permission)
	followers := s.wireAddresses(rollUps, permission)
	s.tracker = topology.NewTracker(s.cluster, topology.Options{
		Ours: s.revision.Owns,
		Put: func(entry *istiov1.WorkloadEntry, target *api.Target) {
			conditions.Put(entry, target)
			keeper.Put(entry, target)
			s.roles.Put(target)
			if target.Checked {
				s.core.Put(target)
				rollUps.Put(target)
			} else {
				rollUps.Touch(target.Services...)
			}
		},
		Delete: func(key api.Key) {
			keeper.Delete(key)
			s.roles.Delete(key)
			s.core.Delete(key)
			rollUps.Delete(key)
		},
		PodsChanged: func(service api.Key) { rollUps.Touch(service) },
		Ambient:     s.options.Ambient,
		Networks:    s.options.Networks,
		Home:        s.options.LeaseNamespace,
		Service: func(key api.Key, service *api.Service) {
			keeper.PutService(key, service)
			rollUps.PutService(key, service)
			for _, f := range followers {
				f.Put(key, service)
			}
		},
	})
	s.runLoaded("topology", s.tracker.Run)
	s.onSignal(s.revision.OnChange, s.tracker.Resync)
}

// unreadable returns what features may not read. Withholding the permission is how the chart switches
// gateway health off and does without a ClusterRole, so those resources count only if an option needs them.
func (s *Server) unreadable() map[string]sets.Set[string] {
	forbidden := s.cluster.Forbidden()
	gateways := s.options.Gateways
	if gateways.Status {
		return forbidden
	}
	delete(forbidden, "gatewayclasses.gateway.networking.k8s.io")
	if !gateways.All && len(gateways.RemoteSecrets) == 0 {
		delete(forbidden, "gateways.networking.istio.io")
		delete(forbidden, "gateways.gateway.networking.k8s.io")
	}
	return forbidden
}

// newWriter adds a producer for entries, or for a kind of service.
func (s *Server) newWriter(kind api.Kind) status.Writer {
	writes := map[api.Kind]func(*status.Queue) *status.Kind{
		api.KindEntry:        s.cluster.Entries().Writes,
		api.KindGroup:        s.cluster.Groups().Writes,
		api.KindServiceEntry: s.cluster.ServiceEntries().Writes,
		api.KindService:      s.cluster.Services().Writes,
	}
	return writes[kind](s.queue).NewProducer()
}

func (s *Server) wireRollUps(permission *labels.Permission) *services.Reporter {
	rollUps := services.New(services.Options{
		NewProducer:   s.newWriter,
		Share:         s.share,
		Unchecked:     func(service api.Key) int { return s.tracker.Unchecked(service) },
		Pods:          func(service api.Key) (mesh.Pods, bool) { return s.tracker.Pods(service) },
		CannotPatch:   permission.CannotPatch,
		StatusRefused: permission.StatusRefused,
	})
	s.consumers[api.KindEndpoint] = rollUps
	permission.OnChange(rollUps.Resync)
	s.onSignal(s.share.OnChange, rollUps.Resync)
	s.runLoaded("roll-ups", rollUps.Run)
	s.metrics.MustRegister(rollUps.Metrics())
	return rollUps
}

// wireAddresses starts what turns a service's own addresses into Targets or entries.
func (s *Server) wireAddresses(rollUps *services.Reporter, permission *labels.Permission) []*topology.Followers {
	o := s.options
	resolver := names.DNS{Resolver: cmp.Or(o.Resolver, net.DefaultResolver)}
	endpoints := topology.NewEndpoints(topology.EndpointOptions{
		Share: s.share, Resolver: resolver, Put: s.core.Put, Delete: s.core.Delete, Listed: rollUps.Listed,
		Gateway: func(endpoint *networking.WorkloadEntry) health.Verdict { return s.tracker.GatewayVerdict(endpoint) },
	})
	discovered := discovery.New(discovery.Options{
		Cluster:     s.cluster,
		Share:       s.share,
		Resolver:    resolver,
		Policy:      s.dialPolicy(),
		CannotPatch: permission.CannotPatch,
		Log:         s.log,
		Status:      rollUps.Discovered,
	})
	s.runLoaded("inline endpoints", endpoints.Run)
	s.runLoaded("discovery", discovered.Run)
	s.onSignal(s.share.OnChange, endpoints.Reshare)
	s.onSignal(s.share.OnChange, discovered.Reshare)
	return []*topology.Followers{endpoints, discovered}
}
