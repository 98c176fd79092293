// Package topology turns WorkloadEntries, with the services that package mesh finds for them,
// into Targets.
//
// A Mesh resolves entries against given services and does no I/O. A Tracker keeps a Mesh
// in step with the caches: a change recomputes only the entries that it touches, and
// nothing is concluded from a cache that is still loading. An entry that cannot be probed
// gets a Target whose Problem names the cause.
package topology

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Mesh is a mesh.Mesh that can also resolve entries. It is not safe for concurrent use.
type Mesh struct {
	*mesh.Mesh
	// Ambient is set if the mesh has ambient callers. NewMesh assumes that it has.
	Ambient bool
	// namespaces has the labels of each, if they are known.
	namespaces map[string]map[string]string
	networks   networks
	// floors counts the ServiceEntries and Services of each namespace that have a floor, and
	// anyPrimary those that select the primary by its role alone.
	floors, anyPrimary map[string]int
	specs              *specs
}

// NewMesh returns a Mesh of the given objects.
func NewMesh(groups []*istiov1.WorkloadGroup, serviceEntries []*istiov1.ServiceEntry, services []*corev1.Service, entries ...*istiov1.WorkloadEntry) *Mesh {
	m := &Mesh{
		Mesh:       mesh.New(groups, serviceEntries, services, entries...),
		Ambient:    true,
		namespaces: map[string]map[string]string{},
		networks:   networks{gateways: map[mesh.NetworkGateway]int{}},
		floors:     map[string]int{},
		anyPrimary: map[string]int{},
		specs:      newSpecs(),
	}
	for s := range m.Services() {
		m.count(s, +1)
	}
	return m
}

// Resolve returns the Target of an entry, checked or not.
func (m *Mesh) Resolve(entry *istiov1.WorkloadEntry) *api.Target { return m.subject(entry).target() }

// Put adds or replaces a service.
func (m *Mesh) Put(s *mesh.Service) {
	m.Remove(s.Key)
	m.Mesh.Put(s)
	m.count(s, +1)
}

// Remove forgets a service.
func (m *Mesh) Remove(key api.Key) {
	m.count(m.Service(key), -1)
	m.Mesh.Remove(key)
}

func (m *Mesh) count(s *mesh.Service, n int) {
	if hasFloor(s) {
		nested.Add(m.floors, s.Key.Namespace, n)
	}
	if takesAnyPrimary(s) {
		nested.Add(m.anyPrimary, s.Key.Namespace, n)
	}
}
