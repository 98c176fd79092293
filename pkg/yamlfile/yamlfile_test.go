package yamlfile

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// firstError reads a file as the agent does.
func firstError(text string, maxMiB int) error {
	documents, err := Read("f", strings.NewReader(text), maxMiB)
	for _, d := range documents {
		err = cmp.Or(err, d.Duplicate, d.Err)
	}
	return err
}

func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func nested(depth int, inside string) string {
	return strings.Repeat("[", depth) + inside + strings.Repeat("]", depth)
}

func keys(n int) string { return lines(n, func(i int) string { return fmt.Sprintf("k%d: 1", i) }) }

func aliases(n, bytes int) string {
	return "a: &a " + strings.Repeat("x", bytes) + "\nb: [" + strings.Repeat("*a,", n) + "]\n"
}

func TestAFilePastALimitIsRefusedWithoutBeingExpanded(t *testing.T) {
	doubling := "a0: &a0 x\n" + lines(99, func(i int) string { return fmt.Sprintf("a%d: &a%d [*a%d, *a%d]", i+1, i+1, i, i) })
	deepening := "a0: &a0 x\n" + lines(3, func(i int) string { return fmt.Sprintf("a%d: &a%d %s", i+1, i+1, nested(90, fmt.Sprint("*a", i))) })
	for name, c := range map[string]struct{ text, want string }{
		"one key many times":       {strings.Repeat("a: 1\n", 10000), `key "a" is already defined at line 1`},
		"one merge many times":     {"a: &a {}\n" + strings.Repeat("<<: *a\n", 4000), `key "<<" is already defined`},
		"maps as keys":             {strings.Repeat("{}: 1\n", 4000), "already defined"},
		"many keys":                {keys(maxKeys + 1), "more than 5000 keys"},
		"nested lists":             {nested(5000, strings.Repeat("a,", 20000)), "more than 200 deep"},
		"nested lists in JSON":     {nested(5000, strings.Repeat("1,", 20000)+"1"), "more than 200 deep"},
		"nested through aliases":   {deepening, "more than 200 deep"},
		"aliases of a long string": {aliases(2000, 500_000), "aliases add more than 64 MiB"},
		"the same, in parts":       {strings.Repeat(aliases(1000, 10_000)+"---\n", 10), "aliases add more than 64 MiB"},
		"aliases of aliases":       {doubling, "aliases add more than 64 MiB"},
		"a loop":                   {"a: &a [*a]", "contains itself"},
		"millions of items":        {"[" + strings.Repeat("a,", maxItems) + "]", "more than 5000000 lines and items"},
		"a list of millions":       {"[" + strings.Repeat("a,", 4_900_000) + "]", "list items without a key"},
		"millions of dashes":       {strings.Repeat("-\n", 2_000_000), "list items without a key"},
		"millions of documents":    {strings.Repeat("--- #\n", 2_000_000), "more than 200000 documents"},
		"many documents":           {strings.Repeat("---\na: 1\n", 2_000_000), "more than 200000 documents"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := firstError(c.text, 64)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
		if used, most := after.TotalAlloc-before.TotalAlloc, uint64(32<<20+16*len(c.text)); used > most {
			t.Errorf("%s: allocated %d bytes, want at most %d", name, used, most)
		}
	}
}

func TestEmptyDocumentsAreNotKept(t *testing.T) {
	documents, err := Read("f", strings.NewReader(strings.Repeat("---\n", 3_000_000)+"a: 1\n"), 64)
	if err != nil || len(documents) != 1 || documents[0].Line != 3_000_000 {
		t.Errorf("got %d documents and %v, want the last alone", len(documents), err)
	}
}

func TestALongListIsRefused(t *testing.T) {
	if err := firstError(nested(1, strings.Repeat("a,", MaxObjects+1)), 1); err == nil || err.Error() != "a list has more than 200000 items" {
		t.Errorf("got %v", err)
	}
}

func TestAFileAtTheLimitsIsRead(t *testing.T) {
	for name, text := range map[string]string{
		"depth":                   nested(maxDepth, "a"),
		"keys":                    keys(maxKeys),
		"aliases":                 aliases(1024, 1024),
		"two merges":              "a: &a {x: 1}\nb: &b {y: 1}\nc: {<<: *a, <<: *b, x: 2}",
		"JSON's own escapes":      `{"a": "\/ \ud83d\ude00"}`,
		"no-break space in texts": "a: b\u00a0c\n\"\u00a0\": d",
	} {
		if err := firstError(text, 1); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnErrorHintsAtItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n// why\n\"a\": 1}":   "no comments",
		"a:\n\tb: 1":             "not tabs",
		"a:\n  b:\n  \tc: 1":     "not tabs",
		"a:\n\u00a0\u00a0b: 1":   "no-break spaces",
		"a: {b:\u00a01}":         "no-break spaces",
		"```yaml\na: 1\n```":     "Markdown fence",
		"a: {{ .Values.a }} b\n": "template",
		"a\x00:\x00":             "UTF-8",
	} {
		if err := firstError(text, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnEndlessInputIsRefused(t *testing.T) {
	if _, err := Read("stdin", endless{}, 1); err == nil || err.Error() != "stdin is larger than 1 MiB" {
		t.Errorf("got %v", err)
	}
}

func TestTextThatIsNoFileHasTheSameLimits(t *testing.T) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(aliases(17, 1024)), &root); err != nil {
		t.Fatal(err)
	}
	if err := CheckLimits(&root, 16<<10); err == nil || err.Error() != "aliases add more than 16 KiB to the text" {
		t.Errorf("got %v", err)
	}
}
