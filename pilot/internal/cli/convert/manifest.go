package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Manifest is an object as JSON has it. It keeps the fields that Istio's types do not know.
type Manifest = map[string]any

// Objects are the ServiceEntries, groups and entries of the files or of the namespace.
type Objects struct {
	// byHost holds the names of the ServiceEntries that define a host.
	byHost map[host][]string
	groups map[types.NamespacedName]*istiov1.WorkloadGroup
	// entries has those that were not discovered, and samples one for each group that discovers, under its name.
	entries, samples *mesh.Mesh
	// specs has the spec of each of both, as it was written.
	specs map[*istiov1.WorkloadEntry]Manifest
}

type host struct{ namespace, name string }

// Among takes in manifests of any kind. A ServiceEntry that is not valid is refused when its turn comes.
func Among(manifests []Manifest) (*Objects, error) {
	o := &Objects{
		byHost: map[host][]string{}, groups: map[types.NamespacedName]*istiov1.WorkloadGroup{},
		entries: mesh.New(nil, nil, nil), samples: mesh.New(nil, nil, nil), specs: map[*istiov1.WorkloadEntry]Manifest{},
	}
	for _, manifest := range manifests {
		var err error
		switch manifest["kind"] {
		case string(api.KindServiceEntry):
			o.addHosts(manifest)
		case string(api.KindGroup):
			err = o.addGroup(manifest)
		case string(api.KindEntry):
			err = o.addEntry(manifest)
		}
		if err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *Objects) addHosts(manifest Manifest) {
	serviceEntry, err := decode[istiov1.ServiceEntry](manifest)
	if err != nil {
		return
	}
	for _, name := range serviceEntry.Spec.GetHosts() {
		key := host{serviceEntry.Namespace, strings.ToLower(name)}
		o.byHost[key] = append(o.byHost[key], serviceEntry.Name)
	}
}

func (o *Objects) addGroup(manifest Manifest) error {
	group, err := decode[istiov1.WorkloadGroup](manifest)
	if err != nil {
		return err
	}
	o.groups[api.NameOf(group)] = group
	if _, discovers := group.Annotations[api.Discover]; discovers {
		labels := mesh.Overlay(group.Spec.GetTemplate().GetLabels(), group.Spec.GetMetadata().GetLabels())
		sample := &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{Namespace: group.Namespace, Name: group.Name, Labels: labels}}
		o.samples.PutEntry(sample)
		o.specs[sample] = field(field(manifest, "spec"), "template")
	}
	return nil
}

func (o *Objects) addEntry(manifest Manifest) error {
	entry, err := decode[istiov1.WorkloadEntry](manifest)
	if err == nil && entry.Labels[api.Discovered] != "true" {
		entry.Name = cmp.Or(entry.Name, entry.GenerateName+strconv.Itoa(len(o.specs)))
		o.entries.PutEntry(entry)
		o.specs[entry] = field(manifest, "spec")
	}
	return err
}

func decode[T any](manifest Manifest) (*T, error) {
	typed := new(T)
	encoded, err := json.Marshal(Manifest{"metadata": manifest["metadata"], "spec": manifest["spec"]})
	if err == nil {
		err = json.Unmarshal(encoded, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("%v is not a valid %s: %w", field(manifest, "metadata")["name"], manifest["kind"], err)
	}
	return typed, nil
}

// field returns a copy of a map within a manifest, which is empty if there is none.
func field(manifest Manifest, name string) Manifest {
	copied := Manifest{}
	value, _ := manifest[name].(Manifest)
	maps.Copy(copied, value)
	return copied
}

// setOrDelete leaves an empty map out.
func setOrDelete(manifest Manifest, name string, values map[string]string) {
	manifest[name] = values
	if len(values) == 0 {
		delete(manifest, name)
	}
}

// rewrite is one ServiceEntry on its way to a Plan.
type rewrite struct {
	Plan
	typed *istiov1.ServiceEntry
	// metadata, annotations and spec are those of Plan.Service.
	metadata, spec Manifest
	annotations    map[string]string
}

// newRewrite copies what belongs in Git, and leaves out what the API server has added.
func newRewrite(manifest Manifest) (*rewrite, error) {
	typed, err := decode[istiov1.ServiceEntry](manifest)
	if err != nil {
		return nil, err
	}
	if len(validation.IsDNS1123Subdomain(typed.Name)) > 0 {
		return nil, errors.New("metadata.name is missing or not a valid name")
	}
	r := &rewrite{typed: typed, metadata: field(manifest, "metadata"), spec: field(manifest, "spec"), annotations: map[string]string{}}
	maps.DeleteFunc(r.metadata, func(name string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels"}, name)
	})
	maps.Copy(r.annotations, typed.Annotations)
	delete(r.annotations, corev1.LastAppliedConfigAnnotation)
	r.Service = Manifest{"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": r.metadata, "spec": r.spec}
	return r, nil
}

func (r *rewrite) finish() *Plan {
	setOrDelete(r.metadata, "annotations", r.annotations)
	return &r.Plan
}

func (r *rewrite) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *rewrite) inNamespace() string {
	if r.typed.Namespace == "" {
		return ""
	}
	return " -n " + r.typed.Namespace
}
