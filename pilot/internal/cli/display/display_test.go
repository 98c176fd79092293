package display

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"
)

func hostileText() *rapid.Generator[string] {
	return rapid.StringOf(rapid.OneOf(rapid.RuneFrom([]rune("\x1b\x07\r\n\t\x7f\u009b\u202e\U000e0001 [")), rapid.Rune()))
}

func TestNoControlCharacterReachesTheOutput(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text")
		var out strings.Builder
		p := New(&out)
		p.Linef("%s", text)
		p.Field("Label", "x"+text)
		p.Table().Print([]Cell{{Text: text, Tone: Bad}})
		if lines := strings.Count(out.String(), "\n"); lines != 3 {
			t.Fatalf("got %d lines, want 3: %q", lines, out.String())
		}
		p.Prose("Label", text)
		p.Data(JSON, text)
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Fatalf("a control character got through: %q", out.String())
		}
	})
}

func TestJSONLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText().Draw(t, "text")
		var out strings.Builder
		New(&out).Data(JSON, text)
		var got string
		if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got != text {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestLaterRowsLineUpAndColourTakesNoWidth(t *testing.T) {
	var out strings.Builder
	p := &Printer{out: &out, colour: true}
	table := p.Table("A", "B")
	table.Widths[0] = 4
	table.Print()
	table.Print([]Cell{{Text: "ok", Tone: Good}, {}})
	table.Print([]Cell{Text("four"), Text("é")})
	if want := "A      B\n\x1b[32mok\x1b[0m     -\nfour   é\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestColourNeedsATerminalAndConsent(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if !wantsColour(true) || wantsColour(false) {
		t.Error("colour should be on exactly on a terminal")
	}
	t.Setenv("NO_COLOR", "1")
	if wantsColour(true) {
		t.Error("colour is on in spite of NO_COLOR")
	}
}

func TestATimeThatWasNeverSetHasNoAge(t *testing.T) {
	for _, at := range []time.Time{{}, time.Unix(0, 0)} {
		if got := Age(at, time.Now()); got != "" {
			t.Errorf("%v is %s old", at, got)
		}
	}
}
