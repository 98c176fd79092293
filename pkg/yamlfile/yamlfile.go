// Package yamlfile reads YAML and JSON files as people save them, within limits that make
// what it returns safe to decode. The agent and the command line both read through it,
// so they refuse the same files with the same hints.
package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Document is one YAML document or JSON value.
type Document struct {
	Text []byte
	// Line is where it starts in its file, counted from 1.
	Line int
	// Err is set if it does not parse or is past a limit. It must then not be decoded.
	Err error
	// Duplicate names the first key that is given twice, if there is one.
	Duplicate error

	root *yaml.Node
}

// Error is an error at a line of the file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Read returns the documents of a file in UTF-8 or, after a byte-order mark, UTF-16. The
// file may have maxMiB, and its aliases may add as much again. Errors call it by name.
func Read(name string, r io.Reader, maxMiB int) ([]*Document, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(maxMiB)<<20+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxMiB<<20 {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxMiB)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// YAML has three line breaks, and files that were joined with cat have a mark at the start of each part.
	for _, lineBreak := range []string{"\r\n", "\r", "\n\uFEFF"} {
		text = bytes.ReplaceAll(text, []byte(lineBreak), []byte("\n"))
	}
	if err := checkItems(name, text); err != nil {
		return nil, err
	}
	documents := split(text)
	if len(documents) > MaxObjects {
		return nil, fmt.Errorf("%s has more than %d documents: split it", name, MaxObjects)
	}
	c := checker{maxAdded: maxMiB << 20}
	for _, d := range documents {
		root, err := d.parse()
		if err != nil {
			// Version 2, which kubectl uses, names the line at fault, not the start of its block.
			d.Err = d.Locate(cmp.Or(yamlv2.Unmarshal(d.Text, new(undecoded)), err))
		} else if root != nil {
			d.Duplicate, d.Err = c.check(root, d.Line-1)
		}
	}
	return documents, nil
}

// undecoded has a document parsed and no more.
type undecoded struct{}

func (*undecoded) UnmarshalYAML(func(any) error) error { return nil }

// Root returns the document's tree, whose lines count from the document's start. It is
// nil if the document is empty or does not parse. A tree is many times the size of its
// text, so it is kept only once it has been asked for.
func (d *Document) Root() *yaml.Node {
	if d.root == nil {
		d.root, _ = d.parse() // Read has put the error in Err.
	}
	return d.root
}

func (d *Document) parse() (*yaml.Node, error) {
	var document yaml.Node
	err := yaml.Unmarshal(d.Text, &document)
	if err != nil && json.Valid(d.Text) {
		err = yaml.Unmarshal(RespellJSON(d.Text), &document)
	}
	if err != nil || len(document.Content) == 0 {
		return nil, err
	}
	return document.Content[0], nil
}

// RespellJSON writes the strings of valid JSON without the escapes that the YAML library
// refuses, such as \/ and surrogate pairs. Other text is returned as it is.
func RespellJSON(text []byte) []byte {
	if !bytes.ContainsRune(text, '\\') || !json.Valid(text) {
		return text
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllFunc(text, func(literal []byte) []byte {
		var value string
		_ = json.Unmarshal(literal, &value) // The whole is valid, so its strings are.
		return strconv.AppendQuote(nil, value)
	})
}

// Locate turns a YAML library's error about the document into one at a line of the
// file, with a hint at the likely cause.
func (d *Document) Locate(err error) error {
	located := &Error{Line: d.Line, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if match := regexp.MustCompile(`line (\d+): (.*)`).FindStringSubmatch(located.Message); match != nil {
		line, _ := strconv.Atoi(match[1]) // The pattern admits only digits.
		located.Line, located.Message = d.Line+line-1, match[2]
	}
	if regexp.MustCompile("!!str `[0-9]+` into u?int").MatchString(located.Message) {
		located.Message += " (write the number without quotes)"
	} else {
		located.Message += Hint(d.Text)
	}
	return located
}

// Hint returns the likely cause for which YAML does not parse, in brackets after a space, or "".
func Hint(text []byte) string {
	switch has := func(part string) bool { return bytes.Contains(text, []byte(part)) }; {
	case has("{{"):
		return " (a template has to be rendered first)"
	case has("```"):
		return " (remove the Markdown fence)"
	case has(noBreakSpace):
		return " (the text has no-break spaces)"
	case has("\x00"):
		return " (save the file as UTF-8)"
	case regexp.MustCompile(`(?m)^ *\t`).Match(text) && !json.Valid(text):
		return " (indent with spaces, not tabs)"
	case regexp.MustCompile(`(?m)^\s*/[/*]`).Match(text):
		return " (JSON has no comments, and those of YAML start with #)"
	default:
		return ""
	}
}
