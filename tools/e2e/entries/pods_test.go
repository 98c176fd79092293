package entries

import (
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestReadyPodsAreEndpointsOfBothKindsOfService(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	app := harness.HTTP(t)
	app.Down()
	env.Apply(plainEntry, "vm", app.Host, "app: pay")
	env.Apply(anyServiceEntry, "pay", checkedWith(app.Port), app.Port, "resolution: STATIC, workloadSelector: {labels: {app: pay}}")
	env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: pay, annotations: {%s}}, spec: {selector: {app: pay}, ports: [{port: 80}]}}`, checkedWith(app.Port))
	env.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: pay, labels: {kubernetes.io/service-name: pay}}, addressType: IPv4,
  endpoints: [{addresses: [192.0.2.1]}, {addresses: [192.0.2.2]}, {addresses: [192.0.2.3], conditions: {ready: false}}]}`)
	env.CreatePod(harness.Pod{Name: "pay", Labels: map[string]string{"app": "pay"}, IP: "192.0.2.1"})
	env.CreatePod(harness.Pod{Name: "cart", Labels: map[string]string{"app": "cart"}, IP: "192.0.2.4"})
	service, serviceEntry := env.Object("v1", "services", "pay"), env.ServiceEntry("pay")
	server := env.Serve()

	waitSays(service, harness.GatewayHealthy, "True Degraded", "0 of 1 healthy", "2 ready pods")
	waitSays(serviceEntry, harness.Healthy, "True Degraded", "0 of 1 healthy", "1 ready pod")
	server.WaitMetric(2, "pilot_status_service_endpoints", "kind=Service", "state=passing")

	env.SetPodReady("pay", false)
	env.Object("discovery.k8s.io/v1", "endpointslices", "pay").Delete()
	waitSays(service, harness.GatewayHealthy, "False NoReadyReplicas")
	waitSays(serviceEntry, harness.Healthy, "False NoReadyReplicas")
}
