package manifest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/pilot-status/pilot-status/pkg/yamlfile"
)

const twoObjects = "# pay\nkind: A\nspec: 1\n--- # next\nkind: B\nspec: 2\n"

// outline gives each document's kind and the line of its spec, or its error.
func outline(t *testing.T, text string) []string {
	documents, err := Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, d := range documents {
		if syntax, ok := errors.AsType[*yamlfile.Error](errors.Join(d.Err, d.Duplicate)); ok {
			lines = append(lines, fmt.Sprintf("error:%d", syntax.Line))
		} else {
			lines = append(lines, fmt.Sprintf("%v:%d", d.Fields["kind"], d.Line("spec")))
		}
	}
	return lines
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(twoObjects)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ text, want string }{
		"documents":        {twoObjects, "A:3 B:6"},
		"CRLF":             {strings.ReplaceAll(twoObjects, "\n", "\r\n"), "A:3 B:6"},
		"CR":               {strings.ReplaceAll(twoObjects, "\n", "\r"), "A:3 B:6"},
		"byte-order marks": {"\uFEFF" + twoObjects + "\uFEFF---\nkind: C\n", "A:3 B:6 C:8"},
		"UTF-16":           {utf16, "A:3 B:6"},
		"empty documents":  {"%YAML 1.1\n---\n---\nkind: A\n...\n# end\n---", "A:4"},
		"dashes in a text": {"kind: A\nnote: |\n  ---\nspec: 1\n", "A:4"},
		"list":             {"kind: List\nitems:\n- kind: A\n  spec: 1\n- kind: B\n  spec: 2\n", "A:4 B:6"},
		"empty list":       {"kind: List\nitems: []\n", ""},
		"JSON stream":      {"{\n\t\"kind\": \"A\",\n\t\"spec\": 1\n}\n\n{\"kind\": \"B\", \"spec\": \"\\ud83d\\ude00\"}", "A:3 B:6"},
		"JSON array":       {"[{\"kind\": \"A\"},\n{\"kind\": \"B\"}]", "A:1 B:2"},
		"merged keys":      {"base: &base {kind: A}\n<<: *base\nkind: B\nspec: 1\n", "B:4"},
		"a broken one":     {twoObjects + "---\nkind: C\n\tspec: 3\n---\nkind: D\n", "A:3 B:6 error:9 D:11"},
		"forgotten dashes": {"---\nkind: A\nkind: B\n", "error:3"},
	} {
		if diff := cmp.Diff(c.want, strings.Join(outline(t, c.text), " ")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
