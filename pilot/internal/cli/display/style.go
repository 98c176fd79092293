// Package display prints tables, fields and objects.
//
// No control character from a cluster or a file reaches the output: text is cleaned
// here, and JSON and YAML escape it. Colour is used only on a terminal, never with
// NO_COLOR, and never carries meaning alone.
package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Tone is what a piece of text means, which decides its colour.
type Tone uint8

// The values of Tone.
const (
	Plain Tone = iota
	Good
	Bad
	Caution
)

// Cell is a piece of text with its tone.
type Cell struct {
	Text string
	Tone Tone
}

// Text returns a plain Cell.
func Text(text string) Cell { return Cell{Text: text} }

// Texts returns a plain Cell for each text.
func Texts(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i] = Text(text)
	}
	return cells
}

// Printer writes to one stream. After the first failed write it writes nothing more.
type Printer struct {
	out    io.Writer
	colour bool
	err    error
}

// New returns a Printer for a stream.
func New(out io.Writer) *Printer {
	file, ok := out.(*os.File)
	return &Printer{out: out, colour: wantsColour(ok && term.IsTerminal(int(file.Fd())))}
}

func wantsColour(terminal bool) bool {
	return terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Err returns the error of the first write that failed.
func (p *Printer) Err() error { return p.err }

// Linef prints one line, whatever the arguments hold.
func (p *Printer) Linef(format string, args ...any) {
	p.write(Clean(fmt.Sprintf(format, args...)) + "\n")
}

// Blank prints an empty line.
func (p *Printer) Blank() { p.write("\n") }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func (p *Printer) paint(text string, tone Tone) string {
	if !p.colour || tone == Plain {
		return text
	}
	return "\x1b[" + [...]string{Good: "32", Bad: "31", Caution: "33"}[tone] + "m" + text + "\x1b[0m"
}

// Age says how long ago something happened, as kubectl does. It is empty for the zero time,
// and for 1970, which Gateway API gives a condition that no controller has written yet.
func Age(at, now time.Time) string {
	if at.Unix() <= 0 {
		return ""
	}
	// The writer's clock may be ahead of ours.
	return duration.HumanDuration(max(0, now.Sub(at)))
}

// maxLine leaves room for our own words around a message of the longest kind.
const maxLine = 4 * api.MaxMessage

// Clean is api.Clean for a whole line, which may be longer than one message.
func Clean(line string) string {
	var cleaned []byte
	for word := range strings.FieldsSeq(line) {
		if len(cleaned) > maxLine {
			return string(cleaned) + "..."
		}
		if word = api.Clean(word); word != "" {
			cleaned = append(append(cleaned, word...), ' ')
		}
	}
	return strings.TrimSuffix(string(cleaned), " ")
}
