package mesh

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/api/nested"
)

// Mesh holds services and entries of any number of namespaces. Any number of goroutines may
// ask it, while none changes it.
type Mesh struct {
	services        map[api.Key]*Service
	servicesByLabel index[*Service]
	// indexedBy is each selecting service's one label in servicesByLabel.
	indexedBy map[api.Key]label

	entries        map[types.NamespacedName]*slot
	entriesByLabel index[*slot]
}

// slot holds the latest version of an entry, so that a change of its status leaves the index alone.
type slot struct{ entry *istiov1.WorkloadEntry }

// New returns a Mesh of the given objects. Only View, Candidates and Entries need the entries.
func New(groups []*istiov1.WorkloadGroup, serviceEntries []*istiov1.ServiceEntry, services []*corev1.Service, entries ...*istiov1.WorkloadEntry) *Mesh {
	m := &Mesh{
		services:        map[api.Key]*Service{},
		servicesByLabel: index[*Service]{},
		indexedBy:       map[api.Key]label{},
		entries:         map[types.NamespacedName]*slot{},
		entriesByLabel:  index[*slot]{},
	}
	for _, group := range groups {
		m.Put(FromGroup(group))
	}
	for _, serviceEntry := range serviceEntries {
		m.Put(FromServiceEntry(serviceEntry))
	}
	for _, service := range services {
		m.Put(FromService(service))
	}
	for _, entry := range entries {
		m.PutEntry(entry)
	}
	return m
}

// Put adds or replaces a service.
func (m *Mesh) Put(s *Service) {
	m.Remove(s.Key)
	m.services[s.Key] = s
	if s.Selector != nil {
		m.indexedBy[s.Key] = m.servicesByLabel.rarest(s.Key.Namespace, s.Selector)
		nested.Put(m.servicesByLabel, m.indexedBy[s.Key], s, struct{}{})
	}
}

// Remove forgets a service.
func (m *Mesh) Remove(key api.Key) {
	nested.Delete(m.servicesByLabel, m.indexedBy[key], m.services[key])
	delete(m.services, key)
	delete(m.indexedBy, key)
}

// PutEntry adds or replaces an entry.
func (m *Mesh) PutEntry(entry *istiov1.WorkloadEntry) {
	name := api.NameOf(entry)
	if known := m.entries[name]; known != nil && selectedAlike(known.entry, entry) {
		known.entry = entry
		return
	}
	m.RemoveEntry(name)
	m.entries[name] = &slot{entry}
	for _, l := range labelsOf(entry) {
		nested.Put(m.entriesByLabel, l, m.entries[name], struct{}{})
	}
}

func selectedAlike(a, b *istiov1.WorkloadEntry) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Spec.GetLabels(), b.Spec.GetLabels()) && NamedGroup(a) == NamedGroup(b) &&
		a.Spec.GetLocality() == b.Spec.GetLocality() && a.Spec.GetNetwork() == b.Spec.GetNetwork()
}

// RemoveEntry forgets an entry.
func (m *Mesh) RemoveEntry(name types.NamespacedName) {
	known := m.entries[name]
	if known == nil {
		return
	}
	for _, l := range labelsOf(known.entry) {
		nested.Delete(m.entriesByLabel, l, known)
	}
	delete(m.entries, name)
}

// Service returns a service, or nil if there is none with that key.
func (m *Mesh) Service(key api.Key) *Service { return m.services[key] }

// Services gives all services, in no order.
func (m *Mesh) Services() iter.Seq[*Service] { return maps.Values(m.services) }

// Entries gives the entries of a namespace, in no order.
func (m *Mesh) Entries(namespace string) iter.Seq[*istiov1.WorkloadEntry] {
	return func(yield func(*istiov1.WorkloadEntry) bool) {
		for known := range m.entriesByLabel[label{namespace: namespace}] {
			if !yield(known.entry) {
				return
			}
		}
	}
}

// Candidates gives the entries that a service selects and, for a group, those that name it, in
// no order. The service need not be in the Mesh. Of says which of them a group really has.
func (m *Mesh) Candidates(s *Service) iter.Seq[*istiov1.WorkloadEntry] {
	return func(yield func(*istiov1.WorkloadEntry) bool) {
		if s.Selector != nil {
			for known := range m.entriesByLabel[m.entriesByLabel.rarest(s.Key.Namespace, s.Selector)] {
				if s.Selects(known.entry) && !yield(known.entry) {
					return
				}
			}
		}
		if s.Routed() {
			return
		}
		for known := range m.entriesByLabel[label{s.Key.Namespace, "", s.Key.Name}] {
			if !s.Selects(known.entry) && !yield(known.entry) {
				return
			}
		}
	}
}

// Membership is an entry with its services.
type Membership struct {
	Entry *istiov1.WorkloadEntry
	// Group is nil if it has none, or if GroupErr says why it cannot be told.
	Group    *Service
	GroupErr error
	// Selecting are the routed services that select it, in the order of api.CompareServices.
	// Service.Drops tells those that do not take it.
	Selecting []*Service
}

// Of finds the services of an entry, which need not be in the Mesh.
func (m *Mesh) Of(entry *istiov1.WorkloadEntry) Membership {
	of := Membership{Entry: entry}
	var groups []*Service
	for _, l := range labelsOf(entry) {
		for candidate := range m.servicesByLabel[l] {
			switch {
			case !candidate.Selects(entry):
			case candidate.Routed():
				of.Selecting = append(of.Selecting, candidate)
			default:
				groups = append(groups, candidate)
			}
		}
	}
	slices.SortFunc(of.Selecting, func(a, b *Service) int { return api.CompareServices(a.Key, b.Key) })
	of.Group, of.GroupErr = m.groupOf(entry, groups)
	return of
}

// groupOf returns the group that an entry names, or else the only one whose labels it
// carries. It returns nil and no error if there is no such group.
func (m *Mesh) groupOf(entry *istiov1.WorkloadEntry, matching []*Service) (*Service, error) {
	if name := NamedGroup(entry); name != "" {
		if group := m.services[api.Key{Kind: api.KindGroup, Namespace: entry.Namespace, Name: name}]; group != nil {
			return group, nil
		}
		return nil, fmt.Errorf("the entry's WorkloadGroup %.253q does not exist", name)
	}
	if live := slices.DeleteFunc(slices.Clone(matching), func(group *Service) bool { return group.Deleted }); len(live) > 0 {
		matching = live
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

// Configuring returns the routed services whose annotations apply to the entry: all that select
// it, but for a Kubernetes Service that is headless or cannot use its address.
func (of Membership) Configuring() []*Service {
	return slices.DeleteFunc(slices.Clone(of.Selecting), func(s *Service) bool {
		return s.Key.Kind == api.KindService && (s.Headless || !hasIP(of.Entry))
	})
}

// Routes returns the routed services for which istiod takes the entry, as an endpoint or as a standby.
func (of Membership) Routes() []*Service {
	return slices.DeleteFunc(slices.Clone(of.Selecting), func(s *Service) bool { return s.Drops(of.Entry) != "" })
}

// Checked reports whether the entry has opted in, by itself or through a service.
func (of Membership) Checked() bool {
	byService := of.Group != nil && of.Group.Checked() || slices.ContainsFunc(of.Configuring(), (*Service).Checked)
	return api.Checked(of.Entry) || byService && api.TakesOptIn(of.Entry)
}
