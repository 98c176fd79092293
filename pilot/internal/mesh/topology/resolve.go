package topology

import (
	"fmt"
	"slices"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// subject is an entry with its services.
type subject struct {
	entry *istiov1.WorkloadEntry
	of    mesh.Membership
	mesh  *Mesh
	// services are the ServiceEntries and Services whose annotations apply, in order.
	services []*mesh.Service
	// routes are the services for which istiod takes the entry.
	routes []*mesh.Service
}

func (m *Mesh) subject(entry *istiov1.WorkloadEntry) *subject {
	of := m.Of(entry)
	return &subject{entry: entry, of: of, mesh: m, services: of.Configuring(), routes: of.Routes()}
}

// outline returns what the Target of any entry has, checked or not.
func (s *subject) outline() *api.Target {
	entry := s.entry
	t := &api.Target{
		Key:         api.KeyOf(api.KindEntry, entry),
		UID:         entry.UID,
		Generation:  entry.Generation,
		Annotations: entry.Annotations,
		Overridden:  entry.Labels[api.Routable] == "false",
		Draining:    mesh.IsDraining(entry),
		Hidden:      mesh.IsHidden(entry),
		Stored:      api.ReadIstio(entry.Status.GetConditions()),
		Services:    keysOf(s.all()),
		DrainOrder:  s.drain(time.Now()),
	}
	t.RoleServices = shared(s.roleServices(), t.Services)
	if t.DrainOrder != nil {
		t.Drain = t.DrainOrder.String()
	}
	t.DrainInDoubt = t.DrainOrder == nil && entry.Labels[mesh.DrainingLabel] != "" && s.misspells(api.Drain)
	return t
}

func (s *subject) uncheckedTarget() *api.Target {
	t := s.outline()
	t.Placement = api.Placement{Key: t.Key}
	s.steerAmbient(t)
	return t
}

func (s *subject) target() *api.Target {
	entry := s.entry
	given, err := s.writtenProbe()
	t := s.outline()
	t.Address = entry.Spec.GetAddress()
	t.Enforced = api.Enforced(entry)
	t.Routable = api.WantsRoutable(entry)
	t.Owner = s.owner(given.text)
	t.Zone = api.Zone{Network: entry.Spec.GetNetwork(), Locality: mesh.Locality(entry)}
	t.Floors = s.floors()
	t.Unbraked = s.unbraked()
	if s.of.Group != nil {
		t.Group = s.of.Group.Key.Name
	}
	t.Checked, t.OptedInBy, t.Enforce = s.optIn()
	// Where another writes the health, we cannot vouch that it will go on.
	t.Enforce = t.Enforce && (t.Owner == api.OwnerProber || t.Owner == api.OwnerAgent)
	t.FailureEnforces = t.Enforce && s.failureEnforces()
	t.OptInInDoubt = s.optInInDoubt()
	switch typo := s.typo(); {
	case t.Owner != api.OwnerProber && t.Owner != api.OwnerAgent:
	case typo != nil:
		// Going on without the setting could let a failing or a drained member back in.
		t.Problem = api.Invalid(typo)
	case t.Owner == api.OwnerProber:
		if err == nil {
			err = s.bindProbes(t, given)
		}
		if err != nil {
			t.Probe, t.Startup = nil, nil
			t.Problem = api.Invalid(err)
		}
		s.followGateway(t)
	}
	routes, protected := s.routeKeys()
	t.Routes = shared(routes, t.Services)
	t.Protected = shared(protected, t.Routes)
	t.Serves = shared(s.servedKeys(), t.Services)
	if t.Probe.HasRole() {
		t.RoleRecord = s.roleRecord()
	}
	s.steerAmbient(t)
	t.Placement = s.placement(t)
	return t
}

// all returns the entry's group, then its other services.
func (s *subject) all() []*mesh.Service {
	if s.of.Group == nil {
		return s.services
	}
	return append([]*mesh.Service{s.of.Group}, s.services...)
}

func keysOf(services []*mesh.Service) []api.Key {
	var keys []api.Key
	for _, service := range services {
		keys = append(keys, service.Key)
	}
	return keys
}

// shared returns the end of kept in place of keys, if the two are equal. Most of an entry's lists
// are its services, with or without the group at their start, and so take no memory of their own.
func shared(keys, kept []api.Key) []api.Key {
	end := kept[max(len(kept)-len(keys), 0):]
	if len(keys) > 0 && slices.Equal(keys, end) {
		return slices.Clip(end)
	}
	return keys
}

// countsIn reports whether the entry's pass says anything of a service's traffic. Under Istio's own
// drain it gets none, whatever its health.
func (s *subject) countsIn(service *mesh.Service) bool {
	dropped := len(s.routes) == 0 && len(s.of.Selecting) > 0
	return !dropped && !mesh.IsDraining(s.entry) && service.Drops(s.entry) == ""
}

// routeKeys returns the entry's routed services, and those of them that its failure must not empty.
func (s *subject) routeKeys() (all, protected []api.Key) {
	for _, service := range s.routes {
		if !s.countsIn(service) {
			continue
		}
		all = append(all, service.Key)
		if service.Checked() {
			protected = append(protected, service.Key)
		}
	}
	if protected == nil {
		return all, all
	}
	return all, protected
}

// servedKeys returns the entry's group, and the services that have it as an endpoint.
func (s *subject) servedKeys() []api.Key {
	var keys []api.Key
	for _, service := range s.all() {
		if service.Drops(s.entry) == "" && service.HasRole(s.entry) {
			keys = append(keys, service.Key)
		}
	}
	return keys
}

func (s *subject) workloadGroup() *istiov1.WorkloadGroup {
	if s.of.Group == nil {
		return nil
	}
	return s.of.Group.Object.(*istiov1.WorkloadGroup)
}

// annotation returns the entry's value of an annotation, or else its group's.
func (s *subject) annotation(name string) written {
	if value, ok := s.entry.Annotations[name]; ok {
		return written{value, "annotation " + name}
	}
	if s.of.Group != nil {
		if value, ok := s.of.Group.Annotation(name); ok {
			return written{value, "annotation " + name + " of " + s.of.Group.String()}
		}
	}
	return written{}
}

func (s *subject) owner(probe string) api.Owner {
	annotations := s.entry.Annotations
	_, registered := annotations[api.AutoRegistered]
	switch {
	case annotations[api.IstioController] != "":
		return api.OwnerIstiod
	case api.IsWord(probe, api.ProbeNone):
		return api.OwnerOther
	case api.IsWord(probe, api.ProbeAgent), annotations[api.AgentReplica] != "", registered:
		return api.OwnerAgent
	default:
		return api.OwnerProber
	}
}

func (s *subject) unbraked() bool {
	if own := s.annotation(api.Brake); own.source != "" {
		return api.IsWord(own.text, api.BrakeOff)
	}
	return slices.ContainsFunc(s.services, func(service *mesh.Service) bool {
		text, _ := service.Annotation(api.Brake)
		return api.IsWord(text, api.BrakeOff)
	})
}

func (s *subject) floors() []api.Floor {
	var floors []api.Floor
	for _, service := range s.all() {
		text, ok := service.Annotation(api.MinHealthy)
		if !ok || !s.countsIn(service) {
			continue
		}
		floor := api.Floor{Of: string(service.Key.Kind) + " " + service.Key.NamespacedName().String()}
		var err error
		floor.Floor, err = health.ParseFloor(text)
		if err != nil {
			// Whoever wrote it wanted some members kept, so keep them all.
			floor.Floor, floor.Problem = health.Floor{Amount: 100, Percent: true}, fmt.Sprintf("%s: %v", api.MinHealthy, err)
		}
		floors = append(floors, floor)
	}
	return floors
}

// placement keeps all entries under one floor on one replica, which can then count
// them without asking another. Groups never overlap, but other services overlap groups
// and each other, so with a floor on one of those the unit is the namespace. So it is for
// servers that compete for a role.
func (s *subject) placement(t *api.Target) api.Placement {
	switch {
	case t.Owner == api.OwnerIstiod:
		return api.Placement{Key: t.Key, Replica: t.Annotations[api.IstioController]}
	case t.Probe.HasRole():
		return api.Placement{Key: api.Key{Namespace: t.Key.Namespace}}
	case t.Owner != api.OwnerProber || len(t.Floors) == 0:
		return api.Placement{Key: t.Key, Replica: t.Annotations[api.AgentReplica]}
	case s.mesh.floors[t.Key.Namespace] > 0:
		return api.Placement{Key: api.Key{Namespace: t.Key.Namespace}}
	default:
		return api.Placement{Key: s.of.Group.Key}
	}
}
