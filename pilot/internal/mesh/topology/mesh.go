// Package topology turns WorkloadEntries, with the services that they are members of,
// into Targets. A service is a ServiceEntry, a Kubernetes Service or a WorkloadGroup.
//
// A Mesh resolves entries against given services and does no I/O. A Tracker keeps a Mesh
// in step with the caches: a change recomputes only the entries that it touches, and
// nothing is concluded from a cache that is still loading. An entry that cannot be probed
// gets a Target whose Problem names the cause.
package topology

import (
	"fmt"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Mesh holds services of any number of namespaces. It is not safe for concurrent use.
type Mesh struct {
	services map[api.Key]*service
	byLabel  index[*service]
	// indexedBy is each selecting service's one label in byLabel.
	indexedBy map[api.Key]label
	// floors counts the ServiceEntries and Services of each namespace that have a floor, and
	// anyPrimary those that select the primary by its role alone.
	floors, anyPrimary map[string]int
	shared             *shared
}

// NewMesh returns a Mesh of the given services.
func NewMesh(groups []*istiov1.WorkloadGroup, serviceEntries []*istiov1.ServiceEntry, services []*corev1.Service) *Mesh {
	m := &Mesh{
		services:   map[api.Key]*service{},
		byLabel:    index[*service]{},
		indexedBy:  map[api.Key]label{},
		floors:     map[string]int{},
		anyPrimary: map[string]int{},
		shared:     newShared(8192),
	}
	for _, group := range groups {
		m.put(fromGroup(group))
	}
	for _, serviceEntry := range serviceEntries {
		m.put(fromServiceEntry(serviceEntry))
	}
	for _, service := range services {
		m.put(fromService(service))
	}
	return m
}

// Resolve returns the Target of an entry, checked or not.
func (m *Mesh) Resolve(entry *istiov1.WorkloadEntry) *api.Target { return m.subject(entry).target() }

// Members returns those of entries that are members of a service, checked or not.
func (m *Mesh) Members(service api.Key, entries []*istiov1.WorkloadEntry) []*istiov1.WorkloadEntry {
	return slices.DeleteFunc(slices.Clone(entries), func(entry *istiov1.WorkloadEntry) bool {
		return entry.Namespace != service.Namespace || !slices.Contains(m.subject(entry).keys(), service)
	})
}

func (m *Mesh) put(s *service) {
	m.remove(s.Key)
	m.services[s.Key] = s
	if s.Selector != nil {
		m.indexedBy[s.Key] = m.byLabel.rarest(s.Key.Namespace, s.Selector)
		m.byLabel.add(m.indexedBy[s.Key], s)
	}
	if s.hasFloor() {
		m.floors[s.Key.Namespace]++
	}
	if s.takesAnyPrimary() {
		m.anyPrimary[s.Key.Namespace]++
	}
}

func (m *Mesh) remove(key api.Key) {
	s := m.services[key]
	m.byLabel.remove(m.indexedBy[key], s)
	delete(m.services, key)
	delete(m.indexedBy, key)
	if s.hasFloor() {
		addCount(m.floors, key.Namespace, -1)
	}
	if s.takesAnyPrimary() {
		addCount(m.anyPrimary, key.Namespace, -1)
	}
}

func addCount[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

// subject finds the services of an entry.
func (m *Mesh) subject(entry *istiov1.WorkloadEntry) *subject {
	s := &subject{entry: entry, shared: m.shared, serviceFloors: m.floors[entry.Namespace] > 0, onePrimary: m.anyPrimary[entry.Namespace] > 0}
	var groups []*service
	for _, l := range labelsOf(entry) {
		for candidate := range m.byLabel[l] {
			switch {
			case !candidate.selects(entry):
			case candidate.Key.Kind == api.KindGroup:
				groups = append(groups, candidate)
			default:
				s.services = append(s.services, candidate)
			}
		}
	}
	slices.SortFunc(s.services, func(a, b *service) int { return api.CompareServices(a.Key, b.Key) })
	s.group, s.groupErr = m.groupOf(entry, groups)
	return s
}

// groupOf returns the group that an entry names, or else the only one whose labels it
// carries. It returns nil and no error if there is no such group.
func (m *Mesh) groupOf(entry *istiov1.WorkloadEntry, matching []*service) (*service, error) {
	if name := namedGroup(entry); name != "" {
		if group := m.services[api.Key{Kind: api.KindGroup, Namespace: entry.Namespace, Name: name}]; group != nil {
			return group, nil
		}
		return nil, fmt.Errorf("the entry's WorkloadGroup %.253q does not exist", name)
	}
	switch len(matching) {
	case 0:
		return nil, nil
	case 1:
		return matching[0], nil
	}
	names := make([]string, len(matching))
	for i, group := range matching {
		names[i] = group.Key.Name
	}
	slices.Sort(names)
	return nil, fmt.Errorf("set %s: the entry carries the labels of several WorkloadGroups (%s)", api.Group, strings.Join(names, ", "))
}
