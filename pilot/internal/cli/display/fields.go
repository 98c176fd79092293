package display

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	labelWidth = 13
	// wrapWidth keeps prose within 100 columns.
	wrapWidth = 100 - labelWidth
)

// Field prints a label and its values, one under the other. Empty values are left
// out, and with them a label that has no other.
func (p *Printer) Field(label string, values ...string) {
	p.TonedField(label, Texts(values...)...)
}

// TonedField is Field with colour.
func (p *Printer) TonedField(label string, values ...Cell) {
	label += ":"
	for _, value := range values {
		if text := Clean(value.Text); text != "" {
			p.write(fmt.Sprintf("%-*s%s\n", labelWidth, label, p.paint(text, value.Tone)))
			label = ""
		}
	}
}

// Prose is Field for sentences, which it wraps. A command, which starts with "$ ",
// stays on one line so that it can be copied.
func (p *Printer) Prose(label string, paragraphs ...string) {
	var lines []string
	for _, paragraph := range paragraphs {
		if strings.HasPrefix(paragraph, "$ ") {
			lines = append(lines, paragraph)
			continue
		}
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if line != "" && utf8.RuneCountInString(line+word) > wrapWidth {
				lines, line = append(lines, line), ""
			}
			line += word + " "
		}
		lines = append(lines, line)
	}
	p.Field(label, lines...)
}

// Section prints a titled, indented table.
func (p *Printer) Section(title string, headings []string, rows [][]Cell) {
	p.write(title + ":\n")
	table := p.Table(headings...)
	table.indent = "  "
	table.Print(rows...)
}
