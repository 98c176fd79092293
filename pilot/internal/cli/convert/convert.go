// Package convert rewrites a ServiceEntry whose endpoints istiod cannot route by health
// as manifests by which it can. It does no I/O.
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
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
)

// serviceLabel ties the new entries to their ServiceEntry. A label of its own keeps the
// selector from taking any other entry or pod.
const serviceLabel = "pilot-status/service"

// ErrHasSelector is the cause for a ServiceEntry that needs no conversion.
var ErrHasSelector = errors.New("it has a workloadSelector already, so the annotation " + api.OptIn + " is all that it needs")

// Manifest is an object as JSON has it. It keeps the fields that Istio's types do not know.
type Manifest = map[string]any

// Plan is the conversion of one ServiceEntry.
type Plan struct {
	// Members is the first step, and Service the second.
	Members []Manifest
	Service Manifest
	// Wait is a command that succeeds once the second step is safe, if it is not at once.
	Wait string
	// Notes are what the operator should know before applying it.
	Notes []string
}

// Options choose what a conversion adds.
type Options struct {
	// Ambient adds the label by which ztunnel follows health.
	Ambient bool
}

// conversion is one ServiceEntry on its way to a Plan.
type conversion struct {
	Plan
	typed *istiov1.ServiceEntry
	// metadata and spec are those of Plan.Service.
	metadata, spec Manifest
	annotations    map[string]string
	selector       map[string]string
}

// Convert returns the plan for a ServiceEntry, or why there is none.
func Convert(manifest Manifest, options Options) (*Plan, error) {
	c, err := read(manifest)
	if err != nil {
		return nil, err
	}
	if c.typed.Spec.GetWorkloadSelector() != nil {
		return nil, ErrHasSelector
	}
	endpoints, err := topology.OwnEndpoints(c.typed)
	if err != nil && len(c.typed.Spec.GetEndpoints()) <= topology.MaxInline {
		return nil, err
	}
	if _, probed := c.annotations[api.Probe]; !probed && len(topology.TCPPorts(c.typed)) == 0 {
		return nil, errors.New("it has no TCP port to connect to: give it a " + api.Probe)
	}
	c.selector = map[string]string{serviceLabel: shorten(c.typed.Name, validation.LabelValueMaxLength)}
	if options.Ambient {
		c.selector[api.Routable] = "true"
	}
	if len(c.typed.Spec.GetEndpoints()) > 0 {
		err = c.toEntries()
	} else {
		err = c.toGroup(endpoints)
	}
	if err != nil {
		return nil, err
	}
	if !api.Enforced(c.typed) {
		c.annotations[api.OptIn] = "true"
	}
	c.metadata["annotations"], c.spec["workloadSelector"] = c.annotations, Manifest{"labels": c.selector}
	delete(c.spec, "endpoints")
	return &c.Plan, nil
}

// read copies what belongs in Git, and leaves out what the API server has added.
func read(manifest Manifest) (*conversion, error) {
	metadata, _ := manifest["metadata"].(Manifest)
	spec, _ := manifest["spec"].(Manifest)
	c := &conversion{typed: &istiov1.ServiceEntry{}, metadata: maps.Clone(metadata), spec: maps.Clone(spec), annotations: map[string]string{}}
	maps.DeleteFunc(c.metadata, func(field string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels"}, field)
	})
	c.Service = Manifest{"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": c.metadata, "spec": c.spec}
	encoded, err := json.Marshal(Manifest{"metadata": metadata, "spec": spec})
	if err == nil {
		err = json.Unmarshal(encoded, c.typed)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not a valid ServiceEntry: %w", err)
	case len(validation.IsDNS1123Subdomain(c.typed.Name)) > 0:
		return nil, errors.New("metadata.name is missing or not a valid name")
	}
	maps.Copy(c.annotations, c.typed.Annotations)
	delete(c.annotations, corev1.LastAppliedConfigAnnotation)
	return c, nil
}

// member returns a new object beside the ServiceEntry, and of its revision.
func (c *conversion) member(kind api.Kind, name string, spec Manifest) (manifest, metadata Manifest) {
	metadata = Manifest{"name": name}
	if c.typed.Namespace != "" {
		metadata["namespace"] = c.typed.Namespace
	}
	if revision, ok := c.typed.Labels["istio.io/rev"]; ok {
		metadata["labels"] = map[string]string{"istio.io/rev": revision}
	}
	return Manifest{"apiVersion": c.Service["apiVersion"], "kind": string(kind), "metadata": metadata, "spec": spec}, metadata
}

// toEntries makes an entry of each inline endpoint. They are not enforced yet, so istiod
// routes to them from the moment that they are selected.
func (c *conversion) toEntries() error {
	raw, _ := c.spec["endpoints"].([]any)
	taken := map[string]int{}
	var named, labelled bool
	for i, endpoint := range c.typed.Spec.GetEndpoints() {
		address := endpoint.GetAddress()
		switch {
		case address == "" || strings.HasPrefix(address, "unix://"):
			return fmt.Errorf("endpoints[%d] has no address that can be probed from another host", i)
		case topology.IsName(address) && c.typed.Spec.GetResolution() == networking.ServiceEntry_STATIC:
			return fmt.Errorf("endpoints[%d] is %.80q, but with resolution STATIC it has to be an IP address", i, address)
		}
		named, labelled = named || topology.IsName(address), labelled || len(endpoint.GetLabels()) > 0
		labels := map[string]string{}
		maps.Copy(labels, endpoint.GetLabels())
		maps.Copy(labels, c.selector)
		spec := maps.Clone(raw[i].(Manifest))
		spec["labels"] = labels
		name := c.typed.Name + "-" + nameOf(address)
		if taken[name]++; taken[name] > 1 {
			name = fmt.Sprintf("%s.%d", name, taken[name]) // nameOf gives no dots, so this is free.
		}
		entry, _ := c.member(api.KindEntry, shorten(name, validation.DNS1123SubdomainMaxLength), spec)
		c.Members = append(c.Members, entry)
	}
	c.Notes = append(c.Notes, "with --manage-entries, each entry is enforced after its first pass. Without it, run `pilot-status enable"+
		c.inNamespace()+" -l "+serviceLabel+"="+c.selector[serviceLabel]+"` after step 2")
	if labelled {
		c.Notes = append(c.Notes, "the endpoints' labels go on the entries, so any other service of the namespace that selects those labels will take them too")
	}
	if named {
		c.Notes = append(c.Notes, "an entry with a DNS name is healthy while any of its addresses is, and istiod goes on routing to the last such entry when it fails")
	} else {
		c.spec["resolution"] = networking.ServiceEntry_STATIC.String()
	}
	return nil
}

// toGroup makes a group that discovers the addresses of the one host.
func (c *conversion) toGroup(hosts []*networking.WorkloadEntry) error {
	if len(hosts) > 1 {
		return fmt.Errorf("its %d hosts each have their own addresses, which one selector would mix: split it into a ServiceEntry for each host", len(hosts))
	}
	group, metadata := c.member(api.KindGroup, c.typed.Name, Manifest{
		"metadata": Manifest{"labels": c.selector},
		"template": Manifest{"ports": topology.TCPPorts(c.typed)},
	})
	annotations := map[string]string{api.Discover: "dns://" + hosts[0].GetAddress()}
	// The entries are probed before the ServiceEntry selects them, so the probe moves.
	if text, ok := c.annotations[api.Probe]; ok {
		annotations[api.Probe] = text
		delete(c.annotations, api.Probe)
	}
	metadata["annotations"], c.spec["resolution"] = annotations, networking.ServiceEntry_STATIC.String()
	c.Members, c.Wait = []Manifest{group}, "pilot-status wait"+c.inNamespace()+" group/"+c.typed.Name
	c.Notes = append(c.Notes, "it needs --manage-entries. It does not suit a name whose addresses change within minutes or depend on who asks, such as a CDN's")
	return nil
}

func (c *conversion) inNamespace() string {
	if c.typed.Namespace == "" {
		return ""
	}
	return " -n " + c.typed.Namespace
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
