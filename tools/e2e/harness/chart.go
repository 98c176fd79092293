package harness

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pilot-status/pilot-status/tools/sandbox"
)

// Chart returns the folder of the Helm chart.
func Chart(t testing.TB) string {
	t.Helper()
	return filepath.Join(Root(t), "manifests", "charts", "pilot-status")
}

// Render runs `helm template` on the chart without its hooks, with values in YAML or JSON and any further arguments.
func Render(t testing.TB, release, namespace, values string, args ...string) Result {
	t.Helper()
	return Run(t, Command{
		Path:  Need(t, "helm"),
		Args:  append([]string{"template", release, Chart(t), "--namespace", namespace, "--values", "-", "--no-hooks"}, args...),
		Stdin: strings.NewReader(values),
	})
}

// chartToken installs the RBAC that the chart renders for the features that args turn on, and returns a token for it.
func (e *Env) chartToken(args []string) string {
	e.T.Helper()
	last := func(flag string) string {
		values := append([]string{""}, sandbox.FlagValues(args, flag)...)
		return values[len(values)-1]
	}
	home := e.In(last("--lease-namespace"))
	namespaces := strings.FieldsFunc(strings.Join(sandbox.FlagValues(args, "--namespaces"), ","), func(r rune) bool { return r == ',' })
	for _, namespace := range namespaces {
		Must(e.T, e.Cluster.CreateNamespace(e.T.Context(), namespace))
	}
	insecure, secret := last("--insecure-agents") == "true", ""
	if last("--tls-cert-file") != "" || last("--ca-address") != "" {
		secret = "tls"
	}
	values, err := json.Marshal(map[string]any{
		"namespaces":       append([]string{}, slices.Compact(slices.Sorted(slices.Values(namespaces)))...),
		"manageEntries":    last("--manage-entries") != "false",
		"secretNamespaces": append([]string{}, sandbox.FlagValues(args, "--secret-namespaces")...),
		"remoteSecrets":    strings.FieldsFunc(last("--remote-secrets"), func(r rune) bool { return r == ',' }),
		"revision":         last("--revision"),
		"gateways":         map[string]bool{"status": last("--gateway-status") == "true", "readClasses": true},
		"agents":           map[string]bool{"insecure": insecure, "autoRegistration": insecure || secret != ""},
		"tls":              map[string]string{"secretName": secret},
	})
	Must(e.T, err)

	release := unique("pilot-status")
	rendered := Render(e.T, release, home.Namespace, string(values), "--show-only", "templates/rbac.yaml")
	if rendered.Code != 0 {
		e.T.Fatalf("render the chart with %s: %v", values, rendered)
	}
	home.Apply(rendered.Stdout)
	home.WaitGranted(release, rendered.Stdout)
	return home.Token(release)
}

// WaitGranted waits until each Role and ClusterRole in a manifest is in force for an account of this namespace. The API
// server authorizes from a cache, so a process started at once could be refused.
func (e *Env) WaitGranted(account, manifest string) {
	e.T.Helper()
	objects, err := sandbox.Decode(manifest)
	Must(e.T, err)
	for _, object := range objects {
		if !strings.HasSuffix(object.GetKind(), "Role") {
			continue
		}
		var role rbacv1.Role
		Must(e.T, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		rule := role.Rules[0]
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + e.Namespace + ":" + account,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: role.Namespace, Group: rule.APIGroups[0], Resource: rule.Resources[0], Verb: rule.Verbs[0],
			},
		}}
		if len(rule.ResourceNames) > 0 {
			review.Spec.ResourceAttributes.Name = rule.ResourceNames[0]
		}
		Eventually(e.T, func() error {
			answer, err := e.Kube.AuthorizationV1().SubjectAccessReviews().Create(e.T.Context(), review, metav1.CreateOptions{})
			if err == nil && !answer.Status.Allowed {
				return fmt.Errorf("%s %s is not in force for %s", object.GetKind(), role.Name, account)
			}
			return err
		})
	}
}
