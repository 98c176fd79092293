package server

import (
	"cmp"
	"net"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/discovery"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pilot/internal/report/drains"
	"github.com/pilot-status/pilot-status/pilot/internal/report/entries"
	"github.com/pilot-status/pilot-status/pilot/internal/report/labels"
	"github.com/pilot-status/pilot-status/pilot/internal/report/services"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// entrySink is a producer that follows every entry of this revision, checked or not.
type entrySink interface {
	Put(*api.Target)
	Delete(api.Key)
	NotChecked(*istiov1.WorkloadEntry)
}

func (s *Server) wireWorkloads() {
	conditions := entries.New(entries.Options{Cluster: s.cluster, Queue: s.queue, Share: s.share})
	s.consumers[api.KindEntry] = conditions
	permission := labels.NewPermission(!s.options.DisableManageEntries, s.cluster.API.SelfAccessReviews(), s.log)
	permission.Unreadable = s.unreadable
	s.runLoaded("permissions", permission.Run)
	s.metrics.MustRegister(permission)
	writes := s.cluster.Entries().Writes(s.queue)
	keeper := &labels.Keeper{
		Share:       s.share,
		Annotations: writes.NewProducer(),
		Labels:      writes.NewProducer(),
		Hiding:      writes.NewProducer(),
		Reach:       writes.NewProducer(),
		CannotPatch: permission.CannotPatch,
	}
	sinks := []entrySink{conditions, keeper}
	s.onSignal(permission.OnChange, func() { s.tracker.Resync() })
	s.wireRoles(permission)
	rollUps := s.wireRollUps(permission)
	followers := s.wireAddresses(rollUps, permission)
	drainKeeper := s.wireDrains(permission)
	s.tracker = topology.NewTracker(s.cluster, topology.Options{
		Ours: s.revision.Owns,
		Put: func(target *api.Target) {
			for _, sink := range sinks {
				sink.Put(target)
			}
			s.roles.Put(target)
			s.core.Put(target)
			rollUps.Put(target)
		},
		Delete: func(key api.Key) {
			for _, sink := range sinks {
				sink.Delete(key)
			}
			s.roles.Delete(key)
			s.core.Delete(key)
			rollUps.Delete(key)
		},
		NotChecked: func(entry *istiov1.WorkloadEntry, services, roleServices []api.Key) {
			for _, sink := range sinks {
				sink.NotChecked(entry)
			}
			s.roles.NotChecked(entry, roleServices)
			rollUps.Touch(services...)
		},
		PodsChanged: func(service api.Key) { rollUps.Touch(service) },
		Drain:       drainKeeper.PutEntry,
		Hide:        keeper.Hide,
		Ambient:     s.options.Ambient,
		Networks:    s.options.Networks,
		Home:        s.options.LeaseNamespace,
		Service: func(key api.Key, service *api.Service) {
			drainKeeper.PutService(key, service)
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

func (s *Server) wireDrains(permission *labels.Permission) *drains.Keeper {
	entryWrites := s.cluster.Entries().Writes(s.queue)
	return drains.New(drains.Options{
		Share: s.share,
		Annotations: map[api.Kind]status.Writer{
			api.KindEntry:        entryWrites.NewProducer(),
			api.KindGroup:        s.cluster.Groups().Writes(s.queue).NewProducer(),
			api.KindServiceEntry: s.cluster.ServiceEntries().Writes(s.queue).NewProducer(),
			api.KindService:      s.cluster.Services().Writes(s.queue).NewProducer(),
		},
		Labels:  entryWrites.NewProducer(),
		Refused: permission.PatchRefused,
	})
}

func (s *Server) wireRollUps(permission *labels.Permission) *services.Reporter {
	rollUps := services.New(services.Options{
		Producers: map[api.Kind]status.Writer{
			api.KindGroup:        s.cluster.Groups().Writes(s.queue).NewProducer(),
			api.KindServiceEntry: s.cluster.ServiceEntries().Writes(s.queue).NewProducer(),
			api.KindService:      s.cluster.Services().Writes(s.queue).NewProducer(),
		},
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
