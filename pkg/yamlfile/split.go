package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// split cuts a file into its documents before any is parsed, so that a broken one hides no other.
func split(text []byte) []*Document {
	if documents, ok := splitJSON(text); ok {
		return documents
	}
	documents := []*Document{{Line: 1}}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		switch last := documents[len(documents)-1]; {
		case isMarker(line, "---"):
			documents = append(documents, &Document{Line: number, Text: append([]byte("   "), line[3:]...)})
		case isMarker(line, "..."):
			documents = append(documents, &Document{Line: number + 1})
		case bytes.HasPrefix(line, []byte("%YAML")):
			last.Text = append(last.Text, '\n')
		default:
			last.Text = append(last.Text, line...)
		}
	}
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
	for {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		documents = append(documents, &Document{Text: value, Line: line})
	}
}
