// Package convert rewrites a ServiceEntry whose endpoints istiod cannot route by health
// as manifests by which it can, and back. It does no I/O.
//
// A conversion has two steps. The first adds objects that nothing selects yet. The second
// changes the ServiceEntry in place, so that it keeps its virtual addresses.
package convert

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
)

// Istio's names that a conversion has to set.
const (
	// workloadNameLabel is an entry's name in telemetry.
	workloadNameLabel = "service.istio.io/workload-name"
	// Either of these makes ztunnel use mutual TLS. istiod reads them on the ServiceEntry for
	// its own endpoints, and on the entry for one that is selected.
	tunnelLabel           = "networking.istio.io/tunnel"
	redirectionAnnotation = "ambient.istio.io/redirection"
)

// ErrNotNeeded is the cause for a ServiceEntry that is as it should be already.
var ErrNotNeeded = errors.New("there is nothing to do")

// Plan is the conversion of one ServiceEntry, or its reverse.
type Plan struct {
	// Members is the first step, and Service the second.
	Members []Manifest
	Service Manifest
	// Wait is a command that succeeds once the second step is safe, if it is not at once.
	Wait string
	// Cleanup is a command that deletes what Service no longer selects.
	Cleanup string
	// Notes are what the operator should know before applying it.
	Notes []string
}

// Options choose what a conversion adds.
type Options struct {
	// Ambient adds the label by which ztunnel follows health.
	Ambient bool
	// Cluster, unless it is empty, goes into the selector, which then matches no other cluster's entries.
	Cluster string
}

// origin is the value of api.ConvertedFrom.
type origin struct {
	Resolution string  `json:"resolution"`
	OptIn      *string `json:"optIn,omitempty"`
}

// Convert returns the plan for a ServiceEntry, or why there is none.
func (o *Objects) Convert(manifest Manifest, options Options) (*Plan, error) {
	r, err := newRewrite(manifest)
	if err != nil {
		return nil, err
	}
	if r.typed.Spec.GetWorkloadSelector() != nil {
		return nil, fmt.Errorf("%w: it has a workloadSelector already, so the annotation %s is all that it needs", ErrNotNeeded, api.OptIn)
	}
	hosts, err := topology.OwnEndpoints(r.typed)
	if err != nil && !errors.Is(err, topology.ErrTooManyInline) {
		return nil, err
	}
	if err := o.checkHosts(r); err != nil {
		return nil, err
	}
	if _, probed := r.annotations[api.Probe]; !probed && len(topology.TCPPorts(r.typed)) == 0 {
		return nil, errors.New("it has no TCP port to connect to: give it a " + api.Probe)
	}
	selector := options.selector(r.typed.Name)
	switch {
	case len(r.typed.Spec.GetEndpoints()) > 0:
		err = r.toEntries(selector)
	case len(hosts) != 1:
		err = fmt.Errorf("its %d hosts each have their own addresses, which one selector would mix: split it into a ServiceEntry for each host", len(r.typed.Spec.GetHosts()))
	case o.hasOtherGroup(r):
		err = errors.New("step 1 would overwrite the WorkloadGroup of the same name: rename one of them")
	default:
		r.toGroup(hosts[0].GetAddress(), selector)
	}
	if err != nil {
		return nil, err
	}
	r.noteLabels()
	r.optIn()
	r.spec["workloadSelector"] = Manifest{"labels": selector}
	delete(r.spec, "endpoints")
	return r.finish(), nil
}

func (o Options) selector(name string) map[string]string {
	if o.Cluster != "" {
		name += "_" + o.Cluster // No object's name has an underscore.
	}
	selector := map[string]string{api.ServiceLabel: shorten(name, validation.LabelValueMaxLength)}
	if o.Ambient {
		selector[api.Routable] = "true"
	}
	return selector
}

// checkHosts refuses a host that another ServiceEntry of the namespace defines too. istiod joins
// the ports of two only while their selectors are equal, and otherwise drops those of the newer.
func (o *Objects) checkHosts(r *rewrite) error {
	for _, name := range r.typed.Spec.GetHosts() {
		for _, other := range o.byHost[host{r.typed.Namespace, strings.ToLower(name)}] {
			if other != r.typed.Name {
				return fmt.Errorf("ServiceEntry %s has the host %.80q too, and with a selector istiod would drop the ports of one: merge them first", other, name)
			}
		}
	}
	return nil
}

// hasOtherGroup reports whether a group has the ServiceEntry's name, and is not from an earlier step 1.
func (o *Objects) hasOtherGroup(r *rewrite) bool {
	group := o.groups[api.NameOf(r.typed)]
	return group != nil && group.Spec.GetMetadata().GetLabels()[api.ServiceLabel] == ""
}

// optIn sets the opt-in, and records what Revert cannot tell from the members.
func (r *rewrite) optIn() {
	was := origin{Resolution: r.typed.Spec.GetResolution().String()}
	if value, set := r.annotations[api.OptIn]; set {
		was.OptIn = &value
	}
	encoded, _ := json.Marshal(was) // Strings always encode.
	r.annotations[api.ConvertedFrom] = string(encoded)
	if !api.Enforced(r.typed) {
		r.annotations[api.OptIn] = "true"
	}
}

// noteLabels names the ServiceEntry's labels by which a policy may select its endpoints. They are
// not copied, since any other service that selects them would take the entries too.
func (r *rewrite) noteLabels() {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.typed.Labels)), func(name string) bool { return strings.Contains(name, "istio.io/") })
	if len(names) > 0 {
		r.note("in ambient mode, a policy that selects its labels (%s) applies to the new entries only if you give them those labels", strings.Join(names, ", "))
	}
}

// only returns a new map with one key of values, if that has it.
func only(values map[string]string, name string) map[string]string {
	kept := map[string]string{}
	if value, set := values[name]; set {
		kept[name] = value
	}
	return kept
}

// addMember adds a new object beside the ServiceEntry, and of its revision.
func (r *rewrite) addMember(kind api.Kind, name string, labels, annotations map[string]string, spec Manifest) {
	metadata := Manifest{"name": name}
	if r.typed.Namespace != "" {
		metadata["namespace"] = r.typed.Namespace
	}
	allLabels := only(r.typed.Labels, mesh.RevisionLabel)
	maps.Copy(allLabels, labels)
	setOrDelete(metadata, "labels", allLabels)
	setOrDelete(metadata, "annotations", annotations)
	r.Members = append(r.Members, Manifest{"apiVersion": r.Service["apiVersion"], "kind": string(kind), "metadata": metadata, "spec": spec})
}

// toEntries makes an entry of each inline endpoint. They are not enforced yet, so istiod
// routes to them from the moment that they are selected.
func (r *rewrite) toEntries(selector map[string]string) error {
	raw, _ := r.spec["endpoints"].([]any)
	taken := map[string]int{}
	var named, labelled bool
	for i, endpoint := range r.typed.Spec.GetEndpoints() {
		address := endpoint.GetAddress()
		if err := r.checkAddress(address); err != nil {
			return fmt.Errorf("endpoints[%d] %w", i, err)
		}
		named = named || topology.IsName(address)
		labelled = labelled || len(endpoint.GetLabels()) > 0
		labels := only(r.typed.Labels, tunnelLabel)
		maps.Copy(labels, endpoint.GetLabels())
		maps.Copy(labels, selector)
		spec := maps.Clone(raw[i].(Manifest))
		spec["labels"] = labels
		name := r.typed.Name + "-" + nameOf(address)
		taken[name]++
		if taken[name] > 1 {
			name = fmt.Sprintf("%s.%d", name, taken[name]) // nameOf gives no dots, so this is free.
		}
		telemetry := map[string]string{workloadNameLabel: workloadName(r.typed.Name, i)}
		r.addMember(api.KindEntry, shorten(name, validation.DNS1123SubdomainMaxLength), telemetry, only(r.annotations, redirectionAnnotation), spec)
	}
	r.note("in telemetry the workloads are named %s and so on. Sidecars have always used those names, but ztunnel used %s", workloadName(r.typed.Name, 0), r.typed.Name)
	if labelled {
		r.note("the endpoints' labels go on the entries, so any other service of the namespace that selects those labels will take them too")
	}
	if named {
		r.note("an entry with a DNS name is healthy while any of its addresses is, and istiod goes on routing to the last such entry when it fails")
	} else {
		r.spec["resolution"] = networking.ServiceEntry_STATIC.String()
	}
	return nil
}

func (r *rewrite) checkAddress(address string) error {
	wildcard := slices.ContainsFunc(r.typed.Spec.GetHosts(), func(name string) bool { return strings.Contains(name, "*") })
	switch {
	case address == "" || strings.HasPrefix(address, "unix://"):
		return errors.New("has no address that can be probed from another host")
	case !topology.IsName(address):
		return nil
	case r.typed.Spec.GetResolution() == networking.ServiceEntry_STATIC:
		return fmt.Errorf("is %.80q, but with resolution STATIC it has to be an IP address", address)
	case wildcard:
		return fmt.Errorf("is the name %.80q, which needs resolution DNS, and there istiod takes a wildcard host only with inline endpoints", address)
	default:
		return nil
	}
}

// workloadName is what sidecars call an inline endpoint, as far as a label can hold it.
func workloadName(serviceEntry string, index int) string {
	const longestIndex = "-4095"
	return fmt.Sprintf("%s-%d", shorten(serviceEntry, validation.LabelValueMaxLength-len(longestIndex)), index)
}

// toGroup makes a group that discovers the addresses of the one host.
func (r *rewrite) toGroup(name string, selector map[string]string) {
	labels := only(r.typed.Labels, tunnelLabel)
	maps.Copy(labels, selector)
	ofEntries := Manifest{"labels": labels}
	setOrDelete(ofEntries, "annotations", only(r.annotations, redirectionAnnotation))
	// The entries are probed before the ServiceEntry selects them, so the probe moves.
	annotations := only(r.annotations, api.Probe)
	delete(r.annotations, api.Probe)
	annotations[api.Discover] = "dns://" + name
	r.addMember(api.KindGroup, r.typed.Name, nil, annotations, Manifest{"metadata": ofEntries, "template": Manifest{"ports": topology.TCPPorts(r.typed)}})
	r.spec["resolution"] = networking.ServiceEntry_STATIC.String()
	r.Wait = "pilot-status wait" + r.inNamespace() + " group/" + r.typed.Name
	r.note("it does not suit a name whose addresses change within minutes or depend on who asks, such as a CDN's")
	r.note("in telemetry each address becomes a workload of its own, named like %s-10-0-0-1 in place of %[1]s", r.typed.Name)
}

// nameOf turns an address into a part of an object's name.
func nameOf(address string) string {
	words := strings.FieldsFunc(strings.ToLower(address), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.Join(words, "-")
}

// shorten cuts a name to a limit, and keeps it apart from others that start alike.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	suffix := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(name)))
	return strings.TrimRight(name[:limit-len(suffix)], ".-") + suffix
}
