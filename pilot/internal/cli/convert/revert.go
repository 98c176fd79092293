package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
)

// Revert returns the ServiceEntry as it was before its conversion, with the members that it has
// now as its endpoints. It also takes one that was written by hand to select a discovering group,
// since that too depends on pilot-status for its addresses.
func (o *Objects) Revert(manifest Manifest) (*Plan, error) {
	r, err := newRewrite(manifest)
	if err != nil {
		return nil, err
	}
	groups, entries := o.selectedBy(r.typed)
	converted := r.typed.Spec.GetWorkloadSelector().GetLabels()[api.ServiceLabel] != ""
	switch {
	case !converted && len(groups) == 0:
		return nil, fmt.Errorf("%w: it was not converted, and selects no discovered entries", ErrNotNeeded)
	case len(groups)+len(entries) == 0:
		return nil, errors.New("found no entry or discovering group that it selects; with -f, pass the manifests of step 1 too")
	}
	var endpoints []Manifest
	var unused []string
	for _, group := range groups {
		endpoint, err := r.fromGroup(group)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, endpoint)
		unused = append(unused, "workloadgroup/"+group.typed.Name)
	}
	for _, entry := range entries {
		endpoints = append(endpoints, r.endpoint(field(entry.manifest, "spec"), entry.typed.Spec.GetLabels()))
		unused = append(unused, "workloadentry/"+entry.typed.Name)
		if _, drained := entry.typed.Annotations[api.Drain]; drained {
			r.note("%s is drained, and gets traffic again as an inline endpoint", entry.typed.Name)
		}
	}
	r.restore(endpoints)
	if converted {
		r.Cleanup = "kubectl delete" + r.inNamespace() + " " + strings.Join(unused, " ")
	}
	return r.finish(), nil
}

// selectedBy returns the discovering groups whose entries a ServiceEntry selects, and its other
// entries in the order of the endpoints that they came from.
func (o *Objects) selectedBy(serviceEntry *istiov1.ServiceEntry) (groups []decoded[istiov1.WorkloadGroup], entries []decoded[istiov1.WorkloadEntry]) {
	service := mesh.FromServiceEntry(serviceEntry)
	for _, group := range o.groups {
		_, discovers := group.typed.Annotations[api.Discover]
		sample := &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Namespace: group.typed.Namespace, Labels: labelsOfEntries(group.typed)}}
		if discovers && service.Selects(sample) {
			groups = append(groups, group)
		}
	}
	for _, entry := range o.entries {
		if entry.typed.Labels[api.Discovered] != "true" && service.Selects(entry.typed) && service.Drops(entry.typed) == "" && service.HasRole(entry.typed) {
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b decoded[istiov1.WorkloadEntry]) int {
		first, second := a.typed.Labels[workloadNameLabel], b.typed.Labels[workloadNameLabel]
		return cmp.Or(cmp.Compare(len(first), len(second)), cmp.Compare(first, second))
	})
	return groups, entries
}

func labelsOfEntries(group *istiov1.WorkloadGroup) map[string]string {
	return mesh.Overlay(group.Spec.GetTemplate().GetLabels(), group.Spec.GetMetadata().GetLabels())
}

// fromGroup returns the endpoint by which istiod resolves a group's name itself, and takes the probe back.
func (r *rewrite) fromGroup(group decoded[istiov1.WorkloadGroup]) (Manifest, error) {
	query, err := names.Parse(group.typed.Annotations[api.Discover])
	if err != nil {
		return nil, fmt.Errorf("WorkloadGroup %s: %w", group.typed.Name, err)
	}
	if query.SRV {
		return nil, fmt.Errorf("WorkloadGroup %s follows SRV records, which istiod cannot do: list the endpoints by hand", group.typed.Name)
	}
	endpoint := r.endpoint(field(field(group.manifest, "spec"), "template"), labelsOfEntries(group.typed))
	endpoint["address"] = strings.TrimSuffix(query.Name, ".")
	if maps.Equal(group.typed.Spec.GetTemplate().GetPorts(), topology.TCPPorts(r.typed)) {
		delete(endpoint, "ports")
	}
	maps.Copy(r.annotations, only(group.typed.Annotations, api.Probe))
	return endpoint, nil
}

// endpoint takes out of an entry's spec the labels that it had only to be selected.
func (r *rewrite) endpoint(spec Manifest, labels map[string]string) Manifest {
	labels = maps.Clone(labels)
	delete(labels, api.ServiceLabel)
	delete(labels, api.Routable)
	if labels[tunnelLabel] == r.typed.Labels[tunnelLabel] {
		delete(labels, tunnelLabel)
	}
	setOrDelete(spec, "labels", labels)
	return spec
}

// restore puts the endpoints in place of the selector, with the resolution and opt-in of old.
func (r *rewrite) restore(endpoints []Manifest) {
	delete(r.spec, "workloadSelector")
	hosts := r.typed.Spec.GetHosts()
	isTheHost := len(hosts) == 1 && len(endpoints) == 1 && len(endpoints[0]) == 1 && endpoints[0]["address"] == hosts[0]
	if !isTheHost {
		r.spec["endpoints"] = endpoints
	}
	resolution := r.typed.Spec.GetResolution().String()
	var was origin
	if json.Unmarshal([]byte(r.annotations[api.ConvertedFrom]), &was) == nil {
		resolution = cmp.Or(was.Resolution, resolution)
		delete(r.annotations, api.OptIn)
		if was.OptIn != nil {
			r.annotations[api.OptIn] = *was.OptIn
		}
	} else {
		r.note("it has no record of its earlier resolution and opt-in, so check those two")
	}
	delete(r.annotations, api.ConvertedFrom)
	named := slices.ContainsFunc(endpoints, func(endpoint Manifest) bool {
		address, _ := endpoint["address"].(string)
		return topology.IsName(address)
	})
	// The members may have changed since, and istiod rejects both of these.
	if named && resolution == networking.ServiceEntry_STATIC.String() || len(endpoints) > 1 && resolution == networking.ServiceEntry_DNS_ROUND_ROBIN.String() {
		resolution = networking.ServiceEntry_DNS.String()
	}
	r.spec["resolution"] = resolution
}
