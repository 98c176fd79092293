package lint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
)

// identify returns nil for a document of a kind that has no bearing on health.
func (l *linter) identify(document *manifest.Document) *object {
	kind, apiVersion := text(document.Fields, "kind"), text(document.Fields, "apiVersion")
	apiGroup, version, _ := strings.Cut(apiVersion, "/")
	if kind == "" {
		l.add(&Finding{Severity: Error, File: document.File, Line: document.Line(), Message: "this is not a Kubernetes object: it has no kind"})
		return nil
	}
	kinds := []string{kindEntry, kindGroup, kindServiceEntry}
	switch {
	case apiVersion == "v1":
		kinds = append(kinds, kindService, kindSecret, kindNamespace)
	case apiGroup == istiov1.GroupName, apiGroup == gatewayv1.GroupName: // Other projects have Gateways too.
		kinds = append(kinds, kindGateway)
	}
	i := slices.IndexFunc(kinds, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(kind)) })
	if i < 0 {
		l.checkOtherKind(document, apiGroup, kind)
		return nil
	}
	metadata, _ := document.Fields["metadata"].(map[string]any)
	o := &object{Document: document, apiGroup: apiGroup, kind: kinds[i], meta: metav1.ObjectMeta{
		Name: text(metadata, "name"), GenerateName: text(metadata, "generateName"), Namespace: cmp.Or(text(metadata, "namespace"), l.Namespace),
	}}
	if o.isCore() && !mentionsUs(document.Fields) {
		l.readQuietly(o)
		return nil
	}
	if kind != o.kind {
		l.note(Error, o, path{"kind"}, "write it as %s", o.kind)
	}
	if o.kind != kindGateway && !o.isCore() && (apiGroup != istiov1.GroupName || !slices.Contains([]string{"v1", "v1beta1", "v1alpha3"}, version)) {
		l.note(Error, o, path{"apiVersion"}, "it has to be %s", istiov1.SchemeGroupVersion)
	}
	return o
}

func (o *object) isCore() bool {
	return o.kind == kindService || o.kind == kindSecret || o.kind == kindNamespace
}

// checkOtherKind finds a slip for one of our kinds. Gateway API gains kinds often, so there
// a kind is taken for a slip only if the object has a Gateway's own field.
func (l *linter) checkOtherKind(document *manifest.Document, apiGroup, kind string) {
	spec, _ := document.Fields["spec"].(map[string]any)
	istioKinds := []string{"DestinationRule", "EnvoyFilter", "ProxyConfig", "Sidecar", "VirtualService"}
	if apiGroup == istiov1.GroupName && !slices.Contains(istioKinds, kind) || apiGroup == gatewayv1.GroupName && spec["gatewayClassName"] != nil {
		l.add(&Finding{
			Severity: Error, File: document.File, Line: document.Line("kind"), Field: "kind",
			Message: fmt.Sprintf("%s has no kind %+q", apiGroup, kind),
		})
		return
	}
	l.report.Ignored++
}

// mentionsUs reports whether a core object has an annotation, a label or a selector like ours.
func mentionsUs(fields map[string]any) bool {
	metadata, _ := fields["metadata"].(map[string]any)
	spec, _ := fields["spec"].(map[string]any)
	return slices.ContainsFunc([]any{metadata["annotations"], metadata["labels"], spec["selector"]}, func(raw any) bool {
		names, _ := raw.(map[string]any)
		return slices.ContainsFunc(slices.Collect(maps.Keys(names)), resembles)
	})
}

// readQuietly takes in a core object that is none of our business, but may shape entries.
func (l *linter) readQuietly(o *object) {
	l.report.Ignored++
	metadata, _ := o.Fields["metadata"].(map[string]any)
	_ = recode(metadata["labels"], &o.meta.Labels) // Its faults are for the API server to name.
	_ = l.readCore(o)
	if o.service != nil {
		l.objects = append(l.objects, o)
	}
}

func (l *linter) readCore(o *object) error {
	if o.kind == kindNamespace {
		l.namespaceLabels[o.meta.Name] = o.meta.Labels
	}
	if o.kind != kindService {
		return nil
	}
	o.service = &corev1.Service{ObjectMeta: o.meta}
	return recode(o.Fields["spec"], &o.service.Spec)
}

func recode[T any](value any, into *T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
