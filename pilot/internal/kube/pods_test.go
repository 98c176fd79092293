package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestAPodIsUpOnlyWithAReadyProxyAndOtherwiseNamesTheCause(t *testing.T) {
	const (
		container = "spec: {containers: [{name: istio-proxy}]}\n"
		sidecar   = "spec: {initContainers: [{name: setup}, {name: istio-proxy}], containers: [{name: app}]}\n"
		ready     = `podIPs: [{ip: 10.0.0.1}], conditions: [{type: Ready, status: "True"}]`
		proxyUp   = "containerStatuses: [{name: istio-proxy, ready: true}]"
		setUp     = "{name: setup, state: {terminated: {exitCode: 0}}}"
	)
	for manifest, want := range map[string]string{
		container + "status: {" + ready + ", " + proxyUp + "}":                                                                  "",
		sidecar + "status: {" + ready + ", initContainerStatuses: [" + setUp + ", {name: istio-proxy, ready: true}]}":           "",
		sidecar + "status: {" + ready + ", initContainerStatuses: [" + setUp + ", {name: istio-proxy}]}":                        "has container istio-proxy not ready",
		sidecar + "status: {initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 2, reason: Error}}}]}":         "has container setup terminated (Error) with exit code 2",
		container + "status: {" + ready + "}":                                                                                   "has container istio-proxy not ready",
		container + "status: {" + proxyUp + "}":                                                                                 "is not Ready",
		container + `status: {conditions: [{type: Ready, status: "True"}], ` + proxyUp + "}":                                    "has no IP address",
		container + "metadata: {deletionTimestamp: 2026-01-01T00:00:00Z}\nstatus: {" + ready + ", " + proxyUp + "}":             "is terminating",
		container + `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`:                      "is not scheduled (Unschedulable)",
		container + "status: {containerStatuses: [{name: istio-proxy, state: {waiting: {reason: ErrImagePull, message: x}}}]}":  "has container istio-proxy waiting (ErrImagePull)",
		container + "status: {containerStatuses: [{name: istio-proxy, state: {terminated: {exitCode: 0, reason: Completed}}}]}": "has container istio-proxy terminated (Completed) with exit code 0",
		"spec: {containers: [{name: app}]}\nstatus: {" + ready + "}":                                                            "has no istio-proxy container",
	} {
		var p corev1.Pod
		if err := yaml.UnmarshalStrict([]byte(manifest), &p); err != nil {
			t.Fatal(err)
		}
		if got := trimPod(&p).Trouble.Value(); got != want {
			t.Errorf("%s\ngives %q, want %q", manifest, got, want)
		}
	}
}

func TestOnlyAProxyThatRunsAsARouterServesAGatewayWithoutSelector(t *testing.T) {
	for mode, want := range map[string]bool{"router": true, "sidecar": false} {
		p := trimPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "istio-proxy", Args: []string{"proxy", mode}}}}})
		if got := p.Carries(RouterLabel()); got != want {
			t.Errorf("a %s is a router: %t", mode, got)
		}
	}
}
