package install_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

// doesTheMainJob starts a prepared server, and has it follow an entry through a failure and a recovery.
func doesTheMainJob(t *testing.T, env *harness.Env, server *harness.Server) {
	t.Helper()
	server.Start()
	target := harness.HTTP(t)
	entry := env.ProbedEntry("db", target)
	entry.WaitHealthy()
	target.Down()
	entry.WaitUnhealthy("ConnectionRefused")
	target.Up()
	entry.WaitHealthy()
	if refused := server.Proxy.Requests(faultproxy.Code(http.StatusForbidden)); len(refused) > 0 {
		t.Errorf("the API server refused %v", refused)
	}
}

// flagsOf returns a container's flags as its kubelet would pass them, less a listener that is not on loopback.
func flagsOf(t *testing.T, container corev1.Container, replacements ...string) []string {
	t.Helper()
	if container.Args[0] != "serve" {
		t.Fatalf("the container runs %v, want serve", container.Args)
	}
	replacer := strings.NewReplacer(append(replacements, "$(POD_NAME)", "pod-0", "=:15110", "="+harness.FreeAddr(t),
		"127.0.0.1:15012", harness.FreeAddr(t), "127.0.0.1:15113", harness.FreeAddr(t))...)
	var flags []string
	for _, arg := range container.Args[1:] {
		flags = append(flags, replacer.Replace(arg))
	}
	return flags
}

func TestRenderedManifestDoesTheMainJob(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	home := env.In("istio-system")
	manifest := readFile(t, "manifests/pilot-status.yaml")
	home.Kubectl("apply", "--filename", harness.WriteFile(t, "pilot-status.yaml", manifest))
	pod := podOf(t, manifest)
	home.WaitGranted(pod.ServiceAccountName, manifest)

	server := env.NewServerAs(home.Token(pod.ServiceAccountName), flagsOf(t, pod.Containers[0])...)
	server.Command.Env = append(server.Command.Env, "POD_NAME=pod-0", "POD_UID=1234", "POD_NAMESPACE=istio-system")
	doesTheMainJob(t, env, server)
	// An uninstall takes the permission to delete the Lease away, so the pod has to own it.
	owners := home.Kubectl("get", "leases", `--output=jsonpath={.items[?(@.spec.holderIdentity=="pod-0")].metadata.ownerReferences[*]['kind','name','uid']}`)
	if !strings.Contains(owners, "Pod pod-0 1234") {
		t.Errorf("the Lease is owned by %q", owners)
	}
	for _, probe := range []*corev1.Probe{pod.Containers[0].ReadinessProbe, pod.Containers[0].LivenessProbe} {
		_, err := sandbox.Get(t.Context(), "http://"+server.MonitoringAddr+probe.HTTPGet.Path)
		harness.Must(t, err)
	}
}

func TestEveryFeatureRunsOnTheChartsFlagsAndUsesItsGrants(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	env.ClusterObject("v1", "namespaces", env.Namespace).Patch(`metadata: {labels: {istio.io/rev: 1-32}}`)
	manifest := render(t, "reporter", env.Namespace, everything+"namespaces: ["+env.Namespace+"]")
	env.Apply(manifest)
	pod := podOf(t, manifest)
	env.WaitGranted(pod.ServiceAccountName, manifest)

	cert := harness.NewCA(t).Issue("127.0.0.1")
	mounts := pod.Containers[0].VolumeMounts
	server := env.NewServerAs(env.Token(pod.ServiceAccountName), flagsOf(t, pod.Containers[0],
		mounts[0].MountPath+"/tls.crt", cert.CertFile, mounts[0].MountPath+"/tls.key", cert.KeyFile, mounts[1].MountPath, cert.Dir,
		path.Dir(mounts[2].MountPath), cert.Dir)...)
	doesTheMainJob(t, env, server)

	// These are watched only once a Gateway needs them, which the gateway tests show under the same rules.
	lazy := []string{"endpointslices", "secrets", "configmaps"}
	for _, grant := range grants(t, manifest) {
		words := strings.Fields(grant)
		if words[1] == "watch" && !slices.Contains(lazy, words[2]) && server.Proxy.Count(faultproxy.Resource(words[2])) == 0 {
			t.Errorf("the chart grants %q, which is never used", grant)
		}
	}
}

func TestSidecarDoesTheMainJobOnItsOwnRBAC(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	home := env.In("istio-system")
	rbac := readFile(t, "manifests/istiod-sidecar/rbac.yaml")
	home.Apply(rbac)
	home.WaitGranted("istiod", rbac)

	var values struct {
		InitContainers []corev1.Container `json:"initContainers"`
	}
	harness.Must(t, yaml.UnmarshalStrict([]byte(readFile(t, "manifests/istiod-sidecar/values.yaml")), &values))
	sidecar := values.InitContainers[0]
	if sidecar.RestartPolicy == nil || sidecar.ReadinessProbe != nil || sidecar.StartupProbe != nil {
		t.Errorf("istiod would wait for this container: %v", sidecar)
	}
	if want := podOf(t, readFile(t, "manifests/pilot-status.yaml")).Containers[0].Image; sidecar.Image != want {
		t.Errorf("the sidecar's image is %s, and the chart's %s", sidecar.Image, want)
	}
	istiod := home.MeshCA()
	flags := flagsOf(t, sidecar, "localhost:15012", istiod.Addr, sidecar.VolumeMounts[0].MountPath+"/istio-token", istiod.TokenFile(home, "istiod"),
		sidecar.VolumeMounts[1].MountPath+"/root-cert.pem", istiod.RootFile, "{{ .Release.Namespace }}", home.Namespace, `{{ .Values.revision | default "default" }}`, "default",
		"$(POD_NAME)", "istiod-0")
	if slices.ContainsFunc(flags, func(flag string) bool { return strings.Contains(flag, "{{") }) {
		t.Fatalf("this test cannot expand %v", flags)
	}
	doesTheMainJob(t, env, env.NewServerAs(home.Token("istiod"), flags...))
}
