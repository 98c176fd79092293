// Package install_test checks each way in which pilot-status reaches a user: the chart, the rendered manifests, the
// release archives, `go install` and `make run`.
package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
)

func TestMain(m *testing.M) { harness.Main(m) }

// everything turns on each feature that needs no further CRD.
const everything = `
image: {repository: registry.test/pilot-status, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: pull}]
revision: 1-32
allowCIDRs: [127.0.0.0/8, "::1/128"]
denyCIDRs: [127.0.0.9/32]
probeSecrets: [db]
secretNamespaces: [default]
writeQPS: 1000000
brakeThreshold: 0
gateways: {all: true, status: true, controllers: [istio.io/gateway-controller]}
agents: {insecure: true, autoRegistration: true}
tls: {secretName: serving, trustDomains: [cluster.local, example.test]}
service: {annotations: {a: b}}
serviceAccount: {annotations: {a: b}}
networkPolicy: {metricsFrom: [{podSelector: {}}], agentsFrom: [{ipBlock: {cidr: 10.0.0.0/8}}]}
extraArgs: [--max-streams=20000]
podLabels: {team: mesh}
podAnnotations: {a: b}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
`

func render(t *testing.T, release, namespace, values string, args ...string) string {
	t.Helper()
	result := harness.Render(t, release, namespace, values, args...)
	if result.Code != 0 {
		t.Fatal(result)
	}
	return result.Stdout
}

func decode(t *testing.T, manifest string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := sandbox.Decode(manifest)
	harness.Must(t, err)
	return objects
}

// ofKind returns a manifest's objects of a kind, and fails on a field that their type does not have.
func ofKind[T any](t *testing.T, manifest, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range decode(t, manifest) {
		if object.GetKind() == kind {
			var typed T
			harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
			found = append(found, typed)
		}
	}
	return found
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(t), path))
	harness.Must(t, err)
	return string(data)
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"{}", everything} {
		args := []string{"lint", "--strict", harness.Chart(t), "--values", harness.WriteFile(t, "values.yaml", values)}
		if result := harness.Run(t, harness.Command{Path: harness.Need(t, "helm"), Args: args}); result.Code != 0 {
			t.Error(result)
		}
	}
}

func TestTheUninstallKeepsToAScopeThatExtraArgsGive(t *testing.T) {
	t.Parallel()
	manifest := render(t, "pilot-status", "mesh", "extraArgs: [--revision, canary, --log-level, debug, --namespaces=shop]", "--no-hooks=false")
	var got []string
	for _, job := range ofKind[batchv1.Job](t, manifest, "Job") {
		got = append(got, strings.Join(job.Spec.Template.Spec.Containers[0].Args, " "))
	}
	const scope = "--lease-namespace=mesh --revision canary --namespaces=shop"
	if diff := cmp.Diff([]string{"cleanup --check " + scope, "cleanup " + scope}, got); diff != "" {
		t.Errorf("the Jobs' arguments (-want +got):\n%s", diff)
	}
}

func TestRenderedManifestsMatchTheChart(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"manifests/pilot-status.yaml": render(t, "pilot-status", "istio-system", "{}"),
		"manifests/istiod-sidecar/rbac.yaml": render(t, "pilot-status-sidecar", "istio-system",
			"{serviceAccount: {name: istiod}, revision: default, tls: {fromMesh: true}}", "--show-only", "templates/rbac.yaml"),
	} {
		// Objects are compared rather than text, which differs between versions of Helm.
		if diff := cmp.Diff(decode(t, want), decode(t, readFile(t, path))); diff != "" {
			t.Errorf("%s is stale; run `make manifests` (-chart +file):\n%s", path, diff)
		}
	}
	if readFile(t, "manifests/charts/pilot-status/files/alerts.yaml") != readFile(t, "manifests/monitoring/alerts.yaml") {
		t.Error("the chart's copy of the alerts is stale; run `make manifests`")
	}
}

func TestChartRefusesBadValuesByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 3":                          "replicaCount",
		"gateways: {statuss: true}":                "statuss",
		"replicas: 0":                              "replicas",
		"brakeThreshold: 80":                       "brakeThreshold",
		"brakeThreshold: '1.5'":                    "brakeThreshold",
		"podLabels: {app: istiod}":                 "app=istiod",
		"istioctl: {read: true}":                   "needs a TLS port",
		"tls: {fromMesh: true, secretName: s}":     "takes the place of",
		"writeQPS: 0":                              "writeQPS",
		"namespaces: prod":                         "namespaces",
		"namespaces: [Prod]":                       "namespaces",
		"namespaces: [a, a]":                       "namespaces",
		"allowCIDRs: [10.0.0.0]":                   "allowCIDRs",
		"denyCIDRs: [10.0.0.0/33]":                 "denyCIDRs",
		"image: {tag: 1.10}":                       "tag",
		"agents: {autoRegistration: true}":         "needs a port",
		"gateways: {controllers: [a/b]}":           "needs gateways.status",
		"gateways: {enabled: false, status: true}": "need gateways.enabled",
	} {
		if result := harness.Render(t, "x", "x", values); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("values %q: exit status %d and %q, want a refusal that names %q", values, result.Code, result.Stderr, want)
		}
	}
}

func TestChartTakesValuesAsHelmReadsThem(t *testing.T) {
	t.Parallel()
	const fromFile = "{image: {tag: 20260101}, revision: 132, brakeThreshold: 0.5, enabled: true, tls: {fromMesh: true}}"
	for _, manifest := range []string{
		render(t, "x", "x", fromFile),
		render(t, "x", "x", "{}", "--set", "image.tag=20260101,revision=132,brakeThreshold=0.5,enabled=true,tls.fromMesh=true"),
	} {
		template := ofKind[appsv1.Deployment](t, manifest, "Deployment")[0].Spec.Template
		container := template.Spec.Containers[0]
		for _, want := range []string{"--revision=132", "--brake-threshold=0.5", "--ca-address=istiod-132.istio-system.svc:15012"} {
			if !slices.Contains(container.Args, want) {
				t.Errorf("%s is not among %v", want, container.Args)
			}
		}
		if container.Image != "pilot-status:20260101" || template.Labels["istio.io/rev"] != "132" {
			t.Errorf("the image is %s, and the labels are %v", container.Image, template.Labels)
		}
	}
}

func TestChartShipsTheAlertsUnchanged(t *testing.T) {
	t.Parallel()
	rule := decode(t, render(t, "x", "x", "prometheusRule: {enabled: true, labels: {release: prometheus}}", "--show-only", "templates/prometheusrule.yaml"))[0]
	var alerts map[string]any
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, "manifests/monitoring/alerts.yaml")), &alerts))
	if diff := cmp.Diff(alerts, rule.Object["spec"]); diff != "" || rule.GetLabels()["release"] != "prometheus" {
		t.Errorf("the labels are %v, and (-file +chart):\n%s", rule.GetLabels(), diff)
	}
}

// grants lists a manifest's permissions, each as "where verb resource".
func grants(t *testing.T, manifest string) []string {
	t.Helper()
	var all []string
	for _, role := range slices.Concat(ofKind[rbacv1.Role](t, manifest, "Role"), ofKind[rbacv1.Role](t, manifest, "ClusterRole")) {
		where := role.Namespace
		if where == "" {
			where = "cluster"
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, fmt.Sprint(where, " ", verb, " ", resource))
				}
			}
		}
	}
	return all
}

func TestPermissionsFollowTheFeatures(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		values      string
		has, hasNot []string
	}{
		{"{}", []string{"cluster list pods", "cluster list nodes", "cluster list namespaces", "home create leases", "cluster patch workloadentries"}, []string{
			"secrets", "configmaps", "reviews", "routes", "cluster create leases",
		}},
		{"manageEntries: false", nil, []string{"create workloadentries", "delete workloadentries", "patch workloadentries;"}},
		{"gateways: {enabled: false}", []string{"cluster patch workloadentries/status"}, []string{"gateways"}},
		{"namespaces: [a, b]", []string{"a list pods", "b patch workloadentries/status"}, []string{"cluster", "home list pods"}},
		{"{namespaces: [a], gateways: {status: true}}", []string{"a list secrets", "cluster list gatewayclasses"}, []string{"cluster list secrets"}},
		{"{manageEntries: false, tls: {secretName: s}}", []string{"cluster create tokenreviews", "cluster patch workloadentries"}, []string{"delete workloadentries"}},
		{everything, []string{"cluster delete workloadentries"}, []string{"*"}},
	} {
		granted := grants(t, render(t, "x", "home", c.values))
		for _, want := range c.has {
			if !slices.Contains(granted, want) {
				t.Errorf("values %q do not grant %q", c.values, want)
			}
		}
		for _, unwanted := range c.hasNot {
			if strings.Contains(strings.Join(granted, ";")+";", unwanted) {
				t.Errorf("values %q grant %q", c.values, unwanted)
			}
		}
	}
}

func TestServiceMonitorSelectsTheMetricsServiceAlone(t *testing.T) {
	t.Parallel()
	manifest := render(t, "x", "x", everything+"serviceMonitor: {enabled: true, labels: {release: prometheus}}")
	objects := decode(t, manifest)
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "ServiceMonitor" })
	if i < 0 || objects[i].GetLabels()["release"] != "prometheus" {
		t.Fatalf("no ServiceMonitor with the given label in:\n%s", manifest)
	}
	selector, _, err := unstructured.NestedStringMap(objects[i].Object, "spec", "selector", "matchLabels")
	harness.Must(t, err)
	var selected []string
	for _, service := range ofKind[corev1.Service](t, manifest, "Service") {
		if labels.SelectorFromSet(selector).Matches(labels.Set(service.Labels)) {
			selected = append(selected, service.Name+":"+service.Spec.Ports[0].Name)
		}
	}
	if want := []string{"x-metrics:http-monitoring"}; !slices.Equal(selected, want) {
		t.Errorf("it selects %v, want %v", selected, want)
	}
}

func TestHelmInstallsUpgradesAndUninstallsARestrictedPod(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full}) // The uninstall changes entries in every namespace.
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch(`metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	r := newRelease(env, "reporter")
	role := env.ClusterObject("rbac.authorization.k8s.io/v1", "clusterroles", "reporter-"+env.Namespace)

	const unpublished = "published nowhere"
	if notes := r.mustHelm("install", harness.Chart(t)); !strings.Contains(notes, unpublished) {
		t.Errorf("the default image gets no warning:\n%s", notes)
	}
	r.deployed()
	r.mustHelm("upgrade", harness.Chart(t), "--set", "tls.fromMesh=true,istioctl.read=true")
	r.deployed()
	if notes := r.mustHelm("upgrade", harness.Chart(t), "--values", harness.WriteFile(t, "values.yaml", everything)); strings.Contains(notes, unpublished) {
		t.Errorf("a pushed image gets the warning:\n%s", notes)
	}
	r.deployed()
	role.Get()

	// The uninstall leaves another revision's entries alone.
	for _, revision := range []string{"1-32", "1-33"} {
		env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, spec: {address: 127.0.0.1},
  metadata: {name: vm-%[1]s, labels: {istio.io/rev: %[1]s}, annotations: {%[2]s: "true"}}}`, revision, optIn)
	}
	r.mustHelm("uninstall")
	harness.Must(t, env.Entry("vm-1-32").Is(harness.Healthy, "True", "Unproven"))
	env.Entry("vm-1-33").WaitAbsent(harness.Healthy)
	if role.Exists() {
		t.Error("the ClusterRole outlived the release")
	}
}

func podOf(t *testing.T, manifest string) corev1.PodSpec {
	t.Helper()
	return ofKind[appsv1.Deployment](t, manifest, "Deployment")[0].Spec.Template.Spec
}
