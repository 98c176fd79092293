package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func readValues(t *testing.T, path string) map[string]any {
	t.Helper()
	var values map[string]any
	harness.Must(t, yaml.Unmarshal([]byte(read(t, path)), &values))
	return values
}

// addValues adds the name of each value, whatever its default.
func (s surface) addValues(prefix string, values map[string]any) {
	for name, value := range values {
		s.add("", "%s%s", prefix, name)
		if nested, ok := value.(map[string]any); ok {
			s.addValues(prefix+name+".", nested)
		}
	}
}

func TestNoChartValueIsLost(t *testing.T) {
	t.Parallel()
	found := surface{}
	found.addValues("", readValues(t, filepath.Join(harness.Chart(t), "values.yaml")))
	harness.Must(t, found.covers(t, "chart"))
}

// `helm upgrade --reuse-values` gives the new templates the old chart's values, and none of the new defaults.
func TestStoredChartValuesStillTakeEffect(t *testing.T) {
	t.Parallel()
	forEachFormat(t, func(t *testing.T, folder string) {
		chart := t.TempDir()
		defaults := read(t, filepath.Join(folder, "default-values.yaml"))
		harness.Must(t, os.CopyFS(chart, os.DirFS(harness.Chart(t))))
		harness.Must(t, os.WriteFile(filepath.Join(chart, "values.yaml"), []byte(defaults), 0o600))
		helm := harness.Need(t, "helm")
		output(t, helm, "template", "status", chart)

		values := filepath.Join(folder, "every-value.yaml")
		rendered := output(t, helm, "template", "status", chart, "--values", values)
		eachLeaf("", readValues(t, values), func(path string, leaf any) {
			_, isSwitch := leaf.(bool)
			if !isSwitch && !strings.Contains(rendered, fmt.Sprint(leaf)) {
				t.Errorf("%s is %v, which the manifests do not show", path, leaf)
			}
		})
	})
}
