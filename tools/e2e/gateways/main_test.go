package gateways

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainWithRace(m) }

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	nameLabel  = "gateway.networking.k8s.io/gateway-name"
	optIn      = "proxy.istio.io/health-checks-enabled"
	probeKey   = "pilot-status/probe"
)

// checked returns annotations that opt in with a probe that follows each result at once.
func checked(port int) string {
	return fmt.Sprintf(`{%s: "true", %s: '{periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 1, damping: false, httpGet: {port: %d}}'}`, optIn, probeKey, port)
}

// subject is a Gateway of either kind.
type subject struct {
	harness.Object
	// healthy is the type of its health condition.
	healthy string
}

// istioGateway selects the pods that proxyPod makes for the name app.
func istioGateway(env *harness.Env, name, annotations, app string) subject {
	env.T.Helper()
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: %s, annotations: %s}
spec:
  selector: {app: %s}
  servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]
`, name, annotations, app)
	return subject{env.IstioGateway(name), harness.Healthy}
}

const httpListener = "listeners: [{name: http, port: 80, protocol: HTTP}]"

// unprobedListener is for tests of health that have no server behind a listener.
const unprobedListener = "listeners: [{name: udp, port: 53, protocol: UDP}]"

func gateway(env *harness.Env, name, annotations, class, spec string) subject {
	env.T.Helper()
	env.Apply(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %s, annotations: %s}
spec: {gatewayClassName: %s, %s}
`, name, annotations, class, spec)
	return subject{env.Gateway(name), harness.GatewayHealthy}
}

// wait waits for a health condition whose message has the given text.
func (s subject) wait(status, reason, text string) {
	s.WaitUntil(func(object *unstructured.Unstructured) error {
		for _, c := range harness.ConditionsOf(object) {
			if c.Type == s.healthy && c.Status == status && c.Reason == reason && strings.Contains(c.Message, text) {
				return harness.CheckStatus(object)
			}
		}
		return fmt.Errorf("want %s=%s %s with %q", s.healthy, status, reason, text)
	})
}

const proxyReady = `containerStatuses: [{name: istio-proxy, image: none, imageID: none, restartCount: 0, ready: true, state: {running: {}}}]`

// proxyPod creates a ready pod that serves the Gateway named app, of either kind.
func proxyPod(env *harness.Env, name, app string, ips ...string) harness.Object {
	env.T.Helper()
	_, err := env.Kube.CoreV1().Pods(env.Namespace).Create(env.T.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": app, nameLabel: app}},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "istio-proxy", Image: "none"}}},
	}, metav1.CreateOptions{})
	harness.Must(env.T, err)
	pod := env.Object("v1", "pods", name)
	pod.PatchStatus(`status: {phase: Running, podIP: %q, podIPs: [{ip: "%s"}], conditions: [{type: Ready, status: "True"}], %s}`,
		ips[0], strings.Join(ips, `"}, {ip: "`), proxyReady)
	return pod
}

// endpoints gives a Service the named pods as its endpoints, on the port named http. An
// EndpointSlice may not hold loopback addresses, but it is the pods' that are probed.
func endpoints(env *harness.Env, service string, pods ...string) {
	env.T.Helper()
	var list []string
	for i, pod := range pods {
		list = append(list, fmt.Sprintf(`{addresses: [192.0.2.%d], targetRef: {kind: Pod, name: %s}}`, i+1, pod))
	}
	env.Apply(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: 80}]
endpoints: [%[2]s]
`, service, strings.Join(list, ", "))
}
