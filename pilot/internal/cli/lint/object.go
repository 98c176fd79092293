package lint

import (
	"cmp"
	"maps"
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
)

// The kinds that pilot-status reads.
const (
	kindEntry        = string(api.KindEntry)
	kindGroup        = string(api.KindGroup)
	kindServiceEntry = string(api.KindServiceEntry)
	kindService      = string(api.KindService)
	kindSecret       = "Secret"
	kindNamespace    = "Namespace"
	kindGateway      = "Gateway"
)

// object is a document of one of those kinds.
type object struct {
	*manifest.Document
	apiGroup, kind string
	meta           metav1.ObjectMeta
	// broken is set after an error, whose consequences are then not worth reporting.
	broken bool
	// enforces is set for a service of which a member is, or will be, enforced.
	enforces bool
	// unhideable is set for a service with a member that only the routable label can keep from ztunnel.
	unhideable bool

	entry        *istiov1.WorkloadEntry
	group        *istiov1.WorkloadGroup
	serviceEntry *istiov1.ServiceEntry
	service      *corev1.Service
}

func (o *object) String() string {
	return o.kind + " " + o.meta.Namespace + "/" + cmp.Or(o.meta.Name, o.meta.GenerateName)
}

func (l *linter) read(document *manifest.Document) {
	if document.Err != nil {
		l.addSyntax(document, document.Err)
		return
	}
	o := l.identify(document)
	if o == nil {
		return
	}
	l.report.Checked++
	if document.Duplicate != nil {
		l.addSyntax(document, document.Duplicate)
	}
	if o.kind != kindSecret {
		l.checkFields(o, nil, o.Fields, "apiVersion", "kind", "metadata", "spec", "status")
	}
	l.readMetadata(o)
	l.checkLabels(o, path{"metadata", "labels"}, o.meta.Labels)
	l.checkAnnotations(o, o.kind, path{"metadata", "annotations"}, o.meta.Annotations)
	switch o.kind {
	case kindEntry:
		o.entry = &istiov1.WorkloadEntry{ObjectMeta: o.meta}
		l.readSpec(o, &o.entry.Spec)
		if !o.broken {
			l.checkEndpoint(o)
		}
	case kindGroup:
		o.group = &istiov1.WorkloadGroup{ObjectMeta: o.meta}
		l.readSpec(o, &o.group.Spec)
		l.checkGroup(o)
	case kindServiceEntry:
		o.serviceEntry = &istiov1.ServiceEntry{ObjectMeta: o.meta}
		l.readSpec(o, &o.serviceEntry.Spec)
		l.checkLabels(o, path{"spec", "workloadSelector", "labels"}, o.serviceEntry.Spec.GetWorkloadSelector().GetLabels())
	case kindService, kindNamespace:
		if err := l.readCore(o); err != nil {
			l.note(Error, o, path{"spec"}, "%v", err)
		} else if o.service != nil {
			l.checkLabels(o, path{"spec", "selector"}, o.service.Spec.Selector)
		}
	}
	l.objects = append(l.objects, o)
}

func (l *linter) readMetadata(o *object) {
	at := path{"metadata"}
	metadata, _ := o.Fields["metadata"].(map[string]any)
	if o.meta.Name == "" && o.meta.GenerateName == "" {
		l.note(Error, o, at.to("name"), "the object needs a name, as a string")
	}
	if o.meta.Name != "" && len(validation.IsDNS1123Subdomain(o.meta.Name)) > 0 {
		l.note(Error, o, at.to("name"), "a name has lower-case letters, digits, dots and inner hyphens only")
	}
	l.checkFields(o, at, metadata,
		"name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers", "managedFields", "selfLink",
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
	o.meta.Labels = l.readStrings(o, at.to("labels"), metadata["labels"])
	o.meta.Annotations = l.readStrings(o, at.to("annotations"), metadata["annotations"])
	_ = recode(metadata["ownerReferences"], &o.meta.OwnerReferences) // Their faults are for the API server to name.
}

// checkFields finds what a slip of spelling or indentation leaves among known fields.
func (l *linter) checkFields(o *object, at path, fields map[string]any, known ...string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, name) {
			l.note(Error, o, at.to(name), "unknown field: check its spelling and indentation")
		}
	}
}

func (l *linter) readStrings(o *object, at path, raw any) map[string]string {
	fields, ok := raw.(map[string]any)
	if !ok && raw != nil {
		l.note(Error, o, at, "it has to be a map of names to strings")
	}
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name].(type) {
		case string:
			values[name] = value
		case nil:
			values[name] = ""
		case map[string]any, []any:
			l.note(Error, o, at.to(name), "the value has to be a string: put a | after the colon to make the block one")
		default:
			l.note(Error, o, at.to(name), "the value has to be a string, and YAML reads it as %v: put it in quotes", value)
		}
	}
	return values
}

func text(fields map[string]any, name string) string {
	value, _ := fields[name].(string)
	return value
}
