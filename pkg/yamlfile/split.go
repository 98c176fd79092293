package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// split cuts a file into its documents before any is parsed, so that a broken one hides no other.
// It leaves out the empty ones, and stops once there are too many.
func split(text []byte) []*Document {
	if documents, ok := splitJSON(text); ok {
		return documents
	}
	var documents []*Document
	current := Document{Line: 1}
	begin := func(line int) {
		if len(bytes.TrimSpace(current.Text)) > 0 {
			documents = append(documents, &Document{Line: current.Line, Text: bytes.Clone(current.Text)})
		}
		current = Document{Line: line, Text: current.Text[:0]}
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		switch {
		case len(documents) > MaxObjects:
			return documents
		case isMarker(line, "---"):
			begin(number)
			current.Text = append(append(current.Text, "   "...), line[3:]...)
		case isMarker(line, "..."):
			begin(number + 1)
		case bytes.HasPrefix(line, []byte("%YAML")):
			current.Text = append(current.Text, '\n')
		default:
			current.Text = append(current.Text, line...)
		}
	}
	begin(number)
	return documents
}

func isMarker(line []byte, marker string) bool {
	rest, found := bytes.CutPrefix(line, []byte(marker))
	return found && (len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\r\n"))
}

// splitJSON reads values that follow each other with nothing between, as jq prints them.
func splitJSON(text []byte) (documents []*Document, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	line, counted := 1, 0
	for len(documents) <= MaxObjects {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line += bytes.Count(text[counted:start], []byte("\n"))
		counted = start
		documents = append(documents, &Document{Text: value, Line: line})
	}
	return documents, true
}
