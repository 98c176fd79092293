package gatewayapi

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestHostnamesIntersectByWholeLabels(t *testing.T) {
	for pair, want := range map[[2]gatewayv1.Hostname]bool{
		{"a.example.com", "a.example.com"}:   true,
		{"*.example.com", "a.b.example.com"}: true,
		{"*.example.com", "*.b.example.com"}: true,
		{anyHost, "*.example.com"}:           true,
		{"*.example.com", "example.com"}:     false,
		{"*.example.com", "badexample.com"}:  false,
		{"*.a.com", "*.b.com"}:               false,
	} {
		if intersect(pair[0], pair[1]) != want || intersect(pair[1], pair[0]) != want {
			t.Errorf("%v intersect: want %t", pair, want)
		}
	}
}

func TestNothingOfASecretsContentIsKept(t *testing.T) {
	const secret = "hunter2"
	pem := []byte("-----BEGIN " + secret + "-----\nAAAA\n-----END " + secret + "-----\n")
	kept := trimSecret(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "site", Annotations: map[string]string{"copy": secret}},
		Data:       map[string][]byte{"tls.crt": pem, "tls.key": pem, "ca.crt": pem, secret: pem},
	})
	if text := fmt.Sprintf("%#v", *kept); strings.Contains(text, secret) || kept.keyPairFault == "" || kept.authorityFault == "" {
		t.Errorf("want two faults and no content: %s", text)
	}
}

func TestExternalAddressesComeFirstAndAreBounded(t *testing.T) {
	balancer := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, ClusterIPs: []string{"10.0.0.1"}, Ports: []corev1.ServicePort{{Port: 80}}}}
	evaluate := func() (reach, []address) {
		var r reach
		f := frontOfService(balancer, nil)
		f.backed[80], f.hasEndpoints = true, true
		r.add(f, "web.ns.svc.cluster.local", 80)
		return r, r.addresses(&gatewayv1.Gateway{}, api.IngressController)
	}
	if r, addresses := evaluate(); r.unassigned.reason != "AddressNotAssigned" || len(addresses) > 0 {
		t.Errorf("a pending load balancer gives %v and %v", r.unassigned, addresses)
	}
	for i := range maxAddresses + 1 {
		balancer.Spec.ExternalIPs = append(balancer.Spec.ExternalIPs, fmt.Sprint("192.0.2.", i))
	}
	if r, addresses := evaluate(); r.unassigned.found() || len(addresses) != maxAddresses || addresses[0] != (address{gatewayv1.IPAddressType, "192.0.2.0"}) {
		t.Errorf("a load balancer with addresses gives %v and %v", r.unassigned, addresses)
	}
}

func TestFeaturesAreSortedAndBadOnesRefused(t *testing.T) {
	got, err := tidyFeatures([]string{" Mesh", "", "HTTPRoute", "Mesh"})
	if err != nil || !slices.Equal(got, []string{"HTTPRoute", "Mesh"}) {
		t.Errorf("got %v, %v", got, err)
	}
	var many []string
	for i := range maxFeatures + 1 {
		many = append(many, fmt.Sprint("F", i))
	}
	for _, names := range [][]string{{"HTTP Route"}, many} {
		if _, err := tidyFeatures(names); err == nil {
			t.Errorf("%v is accepted", names)
		}
	}
}

func TestTheDocumentedFeaturesAreTheDefaultOnes(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/gateways.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range features.SetsToNamesSet(features.AllFeatures) {
		if !slices.Contains(DefaultFeatures(), string(name)) && !strings.Contains(string(page), "`"+string(name)+"`") {
			t.Errorf("docs/gateways.md should say that %s is left out", name)
		}
	}
}

func TestEveryKindOfRouteGivesItsParentsAndBackends(t *testing.T) {
	const manifest = `{metadata: {namespace: shop}, status: {parents: [{controllerName: other}]}, spec: {parentRefs: [{name: web}], rules: [{%s
  backendRefs: [{name: pay}, {name: idle, weight: 0}]}]}}`
	for object, more := range map[metav1.Object]string{
		&gatewayv1.HTTPRoute{}: "matches: [{method: GET}],", &gatewayv1.GRPCRoute{}: "matches: [{method: {service: pay}}],",
		&gatewayv1.TLSRoute{}: "", &gatewayv1.TCPRoute{}: "",
	} {
		if err := yaml.Unmarshal(fmt.Appendf(nil, manifest, more), object); err != nil {
			t.Fatal(err)
		}
		if r := trimRoute("", object); len(r.parents) != 1 || len(r.status.Parents) != 1 || fmt.Sprint(r.backends) != "[Service shop/pay]" {
			t.Errorf("%T gives %+v", object, r)
		}
	}
}
