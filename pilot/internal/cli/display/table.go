package display

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

const gutter = 3

// Table prints rows in batches. Its columns only ever grow, so that the rows of a
// watch line up under the first ones.
type Table struct {
	// Headings come with the first row, and are nil from then on.
	Headings []string
	// Widths has the least width of each column. It may be set to keep room for later rows.
	Widths map[int]int

	printer *Printer
	indent  string
}

// Table starts a table.
func (p *Printer) Table(headings ...string) *Table {
	return &Table{Headings: headings, Widths: map[int]int{}, printer: p}
}

// Print prints rows. An empty cell shows as a dash, so that columns can be counted.
func (t *Table) Print(rows ...[]Cell) {
	if len(rows) == 0 {
		return
	}
	if t.Headings != nil {
		rows, t.Headings = append([][]Cell{Texts(t.Headings...)}, rows...), nil
	}
	texts := make([][]string, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			text := cmp.Or(Clean(cell.Text), "-")
			texts[r] = append(texts[r], text)
			t.Widths[i] = max(t.Widths[i], utf8.RuneCountInString(text))
		}
	}
	var out strings.Builder
	for r, row := range rows {
		out.WriteString(t.indent)
		for i, text := range texts[r] {
			out.WriteString(t.printer.paint(text, row[i].Tone))
			if i < len(row)-1 {
				out.WriteString(strings.Repeat(" ", t.Widths[i]-utf8.RuneCountInString(text)+gutter))
			}
		}
		out.WriteByte('\n')
	}
	t.printer.write(out.String())
}
