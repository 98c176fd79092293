// Package compat tests that what the last release's user docs show keeps working, and that what any release stored is
// taken over.
package compat

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestMain(m *testing.M) {
	flag.Bool("record", false, "remake the lists in testdata, at a release")
	harness.Main(m)
}

func recording() bool { return flag.Lookup("record").Value.String() == "true" }

// surface holds facts that users can depend on, each in one line. Each has the name by which the docs would show it.
type surface map[string]string

func (s surface) add(name, format string, args ...any) { s[fmt.Sprintf(format, args...)] = name }

// eachLeaf visits the leaves of decoded JSON. All the items of a list have one path.
func eachLeaf(path string, node any, visit func(path string, leaf any)) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			eachLeaf(path+"."+key, child, visit)
		}
	case []any:
		for _, child := range node {
			eachLeaf(path+"[]", child, visit)
		}
	case nil:
	default:
		visit(path, node)
	}
}

// covers returns an error that lists the lines of testdata/NAME.txt that are missing. With -record it writes that file.
func (s surface) covers(t *testing.T, name string) error {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if recording() {
		return os.WriteFile(path, []byte(strings.Join(s.documented(t), "\n")+"\n"), 0o600)
	}
	var lost []string
	for line := range strings.SplitSeq(strings.TrimSpace(read(t, path)), "\n") {
		if _, found := s[line]; !found {
			lost = append(lost, line)
		}
	}
	if len(lost) > 0 {
		return fmt.Errorf("the release had these, by %s:\n%s", path, strings.Join(lost, "\n"))
	}
	return nil
}

// documented returns the facts whose names occur as code in the user docs, in order.
func (s surface) documented(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(harness.Root(t), "docs", "*.md"))
	harness.Must(t, err)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	word := regexp.MustCompile(`[\w-]+`)
	shown := map[string]bool{"": true}
	for _, page := range append(pages, filepath.Join(harness.Root(t), "README.md")) {
		if slices.Contains([]string{"architecture.md", "development.md", "internals.md"}, filepath.Base(page)) {
			continue
		}
		for _, name := range word.FindAllString(strings.Join(code.FindAllString(read(t, page), -1), " "), -1) {
			shown[name] = true
		}
	}
	var lines []string
	for line, name := range s {
		if shown[name] {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}

// output runs a program, which must succeed.
func output(t *testing.T, path string, args ...string) string {
	t.Helper()
	result := harness.Run(t, harness.Command{Path: path, Args: args})
	if result.Code != 0 {
		t.Fatalf("%s %s: %v", filepath.Base(path), strings.Join(args, " "), result)
	}
	return result.Stdout
}

// forEachFormat runs a test on the folder of each format version.
func forEachFormat(t *testing.T, test func(t *testing.T, folder string)) {
	t.Helper()
	for _, format := range []string{"format-1", "format-2"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			test(t, filepath.Join("testdata", format))
		})
	}
}
