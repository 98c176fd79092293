package dial

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

func TestAFileIsReadForEveryAttemptAsEditorsSaveIt(t *testing.T) {
	dir := t.TempDir()
	a := Attempt{Prober: New(Options{})}
	ref := spec.SecretRef{File: filepath.Join(dir, "password")}
	if _, err := a.readValue(ref); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("a missing file gives %v", err)
	}
	for content, want := range map[string]string{"one": "one", "two\n": "two", "\ufeff th ree \r\n": " th ree "} {
		if err := os.WriteFile(ref.File, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := a.readValue(ref); got != want || err != nil {
			t.Errorf("%q gives %q, %v", content, got, err)
		}
	}
}
