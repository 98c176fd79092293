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
	samples, entries := o.selectedBy(r.typed)
	converted := r.typed.Spec.GetWorkloadSelector().GetLabels()[api.ServiceLabel] != ""
	switch {
	case !converted && len(samples) == 0:
		return nil, fmt.Errorf("%w: it was not converted, and selects no discovered entries", ErrNotNeeded)
	case len(samples)+len(entries) == 0:
		return nil, errors.New("found no entry or discovering group that it selects; with -f, pass the manifests of step 1 too")
	}
	var endpoints []Manifest
	var unused []string
	for _, sample := range samples {
		endpoint := r.endpoint(o.specs[sample], sample.Labels)
		err := r.fromGroup(o.groups[api.NameOf(sample)], endpoint)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, endpoint)
		unused = append(unused, "workloadgroup/"+sample.Name)
	}
	for _, entry := range entries {
		endpoints = append(endpoints, r.endpoint(o.specs[entry], entry.Spec.GetLabels()))
		unused = append(unused, "workloadentry/"+entry.Name)
		if _, drained := entry.Annotations[api.Drain]; drained {
			r.note("%s is drained, and gets traffic again as an inline endpoint", entry.Name)
		}
	}
	r.restore(endpoints)
	if converted {
		r.Cleanup = "kubectl delete" + r.inNamespace() + " " + strings.Join(unused, " ")
	}
	return r.finish(), nil
}

// selectedBy returns the samples of the discovering groups that a ServiceEntry selects, and its other
// entries in the order of the endpoints that they came from.
func (o *Objects) selectedBy(serviceEntry *istiov1.ServiceEntry) (samples, entries []*istiov1.WorkloadEntry) {
	service := mesh.FromServiceEntry(serviceEntry)
	inOrder := func(a, b *istiov1.WorkloadEntry) int {
		first, second := a.Labels[workloadNameLabel], b.Labels[workloadNameLabel]
		return cmp.Or(cmp.Compare(len(first), len(second)), cmp.Compare(first, second), cmp.Compare(a.Name, b.Name))
	}
	entries = slices.DeleteFunc(slices.SortedFunc(o.entries.Candidates(service), inOrder), func(entry *istiov1.WorkloadEntry) bool {
		return service.Drops(entry) != "" || !service.HasRole(entry)
	})
	return slices.SortedFunc(o.samples.Candidates(service), inOrder), entries
}

// fromGroup makes an endpoint one by which istiod resolves a group's name itself, and takes the probe back.
func (r *rewrite) fromGroup(group *istiov1.WorkloadGroup, endpoint Manifest) error {
	query, err := names.Parse(group.Annotations[api.Discover])
	if err != nil {
		return fmt.Errorf("WorkloadGroup %s: %w", group.Name, err)
	}
	if query.SRV {
		return fmt.Errorf("WorkloadGroup %s follows SRV records, which istiod cannot do: list the endpoints by hand", group.Name)
	}
	endpoint["address"] = strings.TrimSuffix(query.Name, ".")
	if maps.Equal(group.Spec.GetTemplate().GetPorts(), topology.TCPPorts(r.typed)) {
		delete(endpoint, "ports")
	}
	maps.Copy(r.annotations, only(group.Annotations, api.Probe))
	return nil
}

// endpoint takes out of an entry's spec the labels that it had only to be selected.
func (r *rewrite) endpoint(spec Manifest, labels map[string]string) Manifest {
	spec = maps.Clone(spec)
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
