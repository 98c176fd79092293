package gateways

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/gateway-api/conformance"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// fixture is all the conformance manifests for the covered kinds at once. The suite
// applies them one after another, so a manifest that would disturb others, by a grant or
// by reusing a name, gets namespaces of its own.
type fixture struct {
	env     *harness.Env
	objects []*unstructured.Unstructured
	// origins has the manifest that each object is from, by idOf.
	origins map[string]string
}

func idOf(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetNamespace() + "/" + object.GetName()
}

func newFixture(env *harness.Env) *fixture {
	f := &fixture{env: env, origins: map[string]string{}}
	base := f.read("base/manifests.yaml") + "\n---\n" + f.read("mesh/manifests.yaml") + f.credentials()
	files, err := fs.Glob(conformance.Manifests, "tests/*.yaml")
	harness.Must(env.T, err)
	mesh, err := fs.Glob(conformance.Manifests, "tests/mesh/*.yaml")
	harness.Must(env.T, err)

	for i, file := range slices.Concat(files, mesh) {
		name := strings.TrimSuffix(strings.TrimPrefix(file, "tests/"), ".yaml")
		if strings.HasPrefix(name, "udproute") {
			continue
		}
		text, baseOrigin, prefix := f.read(file), "base", "c0-"
		taken := func(object *unstructured.Unstructured) bool { return f.origins[idOf(object)] != "" }
		// The tests of bad parents want no route at all on the shared Gateways.
		if strings.Contains(text, "kind: ReferenceGrant") || strings.Contains(name, "parent") || slices.ContainsFunc(f.decode(text, prefix), taken) {
			baseOrigin, prefix = name, fmt.Sprintf("c%d-", i+1)
		}
		f.add(name, f.decode(text, prefix)...)
		f.addMentioned(baseOrigin, strings.ReplaceAll(text, namespacePrefix, prefix), f.decode(base, prefix))
	}
	f.add("base", f.decode("{apiVersion: "+gatewayAPI+", kind: GatewayClass, metadata: {name: istio}, spec: {controllerName: "+istioController+"}}", "")...)
	f.add("own", f.decode(ownCases, "")...)
	for _, object := range f.objects {
		if object.GetKind() == "Gateway" {
			f.addFront(object)
		}
	}
	return f
}

const namespacePrefix = "gateway-conformance-"

func (f *fixture) read(file string) string {
	content, err := conformance.Manifests.ReadFile(file)
	harness.Must(f.env.T, err)
	return string(content)
}

func (f *fixture) decode(text, prefix string) []*unstructured.Unstructured {
	objects, err := sandbox.Decode("---\n" + strings.NewReplacer(
		namespacePrefix+"infra-test", namespacePrefix+"infra-test", // This one is a route.
		namespacePrefix, prefix,
		"{GATEWAY_CLASS_NAME}", "istio",
		"{GATEWAY_CONTROLLER_NAME}", istioController,
		`value: "PLACEHOLDER_UNUSABLE_ADDRS"`, "{type: Hostname, value: missing}",
		`value: "PLACEHOLDER_USABLE_ADDRS"`, "{type: Hostname, value: gateway-static-addresses-istio}",
	).Replace(text))
	harness.Must(f.env.T, err)
	return objects
}

// credentials stands in for those that the suite generates.
func (f *fixture) credentials() string {
	var text strings.Builder
	certificate, key := keyPair(f.env.T)
	for _, secret := range []string{
		"web-backend/certificate", "infra/tls-validity-checks-certificate", "infra/tls-checks-client-certificate",
		"infra/tls-terminate-checks-certificate",
	} {
		namespace, name, _ := strings.Cut(secret, "/")
		fmt.Fprintf(&text, "\n---\n{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, data: {tls.crt: %s, tls.key: %s}}",
			namespacePrefix+namespace, name, certificate, key)
	}
	authority, err := base64.StdEncoding.DecodeString(certificate)
	harness.Must(f.env.T, err)
	for _, configMap := range []string{
		"web-backend/web-backend-cm", "infra/tls-validity-checks-ca-certificate", "infra/tls-validity-checks-per-port-ca-certificate",
		"infra/tls-checks-ca-certificate", "infra/mismatch-ca-certificate",
	} {
		namespace, name, _ := strings.Cut(configMap, "/")
		fmt.Fprintf(&text, "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {ca.crt: %q}}", namespacePrefix+namespace, name, authority)
	}
	return text.String()
}

func (f *fixture) add(origin string, objects ...*unstructured.Unstructured) {
	for _, object := range objects {
		if object.GetKind() != "Deployment" && f.origins[idOf(object)] == "" {
			f.origins[idOf(object)] = origin
			f.objects = append(f.objects, object)
		}
	}
}

// addMentioned adds the base objects that a manifest names, and those that these name.
func (f *fixture) addMentioned(origin, text string, base []*unstructured.Unstructured) {
	for _, object := range base {
		if object.GetKind() == "Gateway" && strings.Contains(text, object.GetName()) {
			text += fmt.Sprint(object.Object)
		}
	}
	for _, object := range base {
		if strings.Contains(text, object.GetName()) && strings.Contains(text, object.GetNamespace()) {
			f.add(origin, object)
		}
	}
}

// addFront adds the Service and the endpoint that istiod and Kubernetes would make for a Gateway.
func (f *fixture) addFront(gateway *unstructured.Unstructured) {
	if gateway.GetLabels()["front"] == "none" {
		return
	}
	listeners, _, _ := unstructured.NestedSlice(gateway.Object, "spec", "listeners")
	for _, set := range f.objects {
		if parent, _, _ := unstructured.NestedString(set.Object, "spec", "parentRef", "name"); parent == gateway.GetName() {
			more, _, _ := unstructured.NestedSlice(set.Object, "spec", "listeners")
			listeners = append(listeners, more...)
		}
	}
	var ports []string
	for _, listener := range listeners {
		if port := fmt.Sprintf("{name: p%[1]d, port: %[1]d}", listener.(map[string]any)["port"]); !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	f.add("base", f.decode(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {namespace: %[1]s, name: %[2]s}, spec: {ports: [%[3]s]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: %[1]s, name: %[2]s, labels: {kubernetes.io/service-name: %[2]s}},
 addressType: IPv4, ports: [%[3]s], endpoints: [{addresses: [192.0.2.1]}]}
`, gateway.GetNamespace(), cmp.Or(gateway.GetLabels()["front"], gateway.GetName()+"-istio"), strings.Join(ports, ", ")), namespacePrefix)...)
}

func (f *fixture) client(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if object.GetKind() == "Gateway" {
		resource.Resource = "gateways"
	}
	return f.env.Dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// each acts on the objects that match, several at a time.
func (f *fixture) each(matches func(kind string) bool, act func(*unstructured.Unstructured) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, object := range f.objects {
		if matches(object.GetKind()) {
			group.Go(func() error {
				if err := act(object); err != nil {
					return fmt.Errorf("%s of %s: %w", idOf(object), f.origins[idOf(object)], err)
				}
				return nil
			})
		}
	}
	harness.Must(f.env.T, group.Wait())
}

func (f *fixture) create() {
	create := func(object *unstructured.Unstructured) error {
		_, err := f.client(object).Create(f.env.T.Context(), object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationIgnore})
		return err
	}
	f.each(func(kind string) bool { return kind == "Namespace" }, create)
	// The older one wins a conflict, so these are created in the order of their manifests.
	ordered := func(kind string) bool { return kind == "ListenerSet" || kind == "BackendTLSPolicy" }
	f.each(func(kind string) bool { return kind != "Namespace" && !ordered(kind) }, create)
	for _, object := range f.objects {
		if ordered(object.GetKind()) {
			harness.Must(f.env.T, create(object))
		}
	}
}

func hasStatus(kind string) bool {
	return strings.HasPrefix(kind, "Gateway") || strings.HasSuffix(kind, "Route") || kind == "ListenerSet" || kind == "BackendTLSPolicy"
}

// facts returns the facts of every object with status, by "manifest Kind name".
func (f *fixture) facts() map[string]facts {
	all, listed := map[string]facts{}, map[string]bool{}
	for _, object := range f.objects {
		if !hasStatus(object.GetKind()) || listed[object.GetKind()] {
			continue
		}
		listed[object.GetKind()] = true
		everywhere := object.DeepCopy()
		everywhere.SetNamespace("")
		list, err := f.client(everywhere).List(f.env.T.Context(), metav1.ListOptions{})
		harness.Must(f.env.T, err)
		for _, item := range list.Items {
			if origin := f.origins[idOf(&item)]; origin != "" {
				all[origin+" "+item.GetKind()+" "+item.GetName()], err = factsOf(&item)
				harness.Must(f.env.T, err)
			}
		}
	}
	return all
}
