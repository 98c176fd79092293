package server

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/pilot-status/pilot-status/"

// dependencies returns all that each of the module's packages imports, directly or not.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"pkg/...", module+"pilot/...")
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		paths := strings.Fields(line)
		packages[paths[0]] = paths[1:]
	}
	return packages
}

// stageOf returns the stage that a package is part of, or "" for one that any stage may use.
func stageOf(path string) string {
	rest, internal := strings.CutPrefix(path, "pilot/internal/")
	stage, _, _ := strings.Cut(rest, "/")
	if !internal || slices.Contains([]string{"mesh", "inspect/explain", "decision/decide"}, rest) || slices.Contains([]string{"api", "kube", "cli"}, stage) {
		return ""
	}
	return stage
}

func TestImportRules(t *testing.T) {
	packages := dependencies(t)
	if len(packages["pilot/internal/decision/ledger"]) == 0 {
		t.Fatal("go list did not show the ledger")
	}
	under := strings.HasPrefix
	for from, imports := range packages {
		for _, to := range imports {
			for rule, broken := range map[string]bool{
				"istiod links this module, and Kubernetes is no library": under(to, "istio.io/istio") || under(to, "k8s.io/kubernetes"),
				"controller-runtime takes process-wide state on import":  under(to, "sigs.k8s.io/controller-runtime"),
				"libraries never import the control plane":               under(from, "pkg/") && under(to, "pilot/"),
				"hosts carry no Kubernetes client":                       (under(from, "pkg/") || under(from, "pilot/cmd/pilot-status-agent")) && under(to, "k8s.io/client-go"),
				"the write queue knows nothing of health or of any kind": from == "pilot/pkg/status" && (under(to, "pkg/") && to != "pkg/backoff" && to != "pkg/wake" || under(to, "pilot/") || under(to, "istio.io/")),
				"stages are joined by the server alone":                  stageOf(from) != "" && stageOf(to) != "" && stageOf(from) != stageOf(to),
				"the server has no flags":                                from == "pilot/pkg/server" && to == "github.com/spf13/cobra",
			} {
				if broken {
					t.Errorf("%s imports %s, but %s", from, to, rule)
				}
			}
		}
	}
}
