package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const (
	maxJSONValues = 32
	maxJSONDepth  = 16
)

// jsonValue is one value that a JSON reply must hold.
type jsonValue struct {
	path []string // keys and list positions
	text string
	null bool
}

// readJSON takes paths with their values. A mapping as a value continues the path.
func (e *expectation) readJSON(n Node) error { return e.readJSONBelow(nil, n) }

func (e *expectation) readJSONBelow(above []string, n Node) error {
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		return n.Blame(errors.New("expected paths with their values, as in {status: UP, components.db.status: UP}"))
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.child(pair[0], "").Value
		steps, err := parseJSONPath(key)
		if err != nil {
			return n.Blame(fmt.Errorf("%s is not a path: %w", Quote(key), err))
		}
		path := slices.Concat(above, steps)
		value := n.child(pair[1], "."+Printable(key))
		switch {
		case len(path) > maxJSONDepth:
			err = InField("expect.json", fmt.Errorf("a path has more than %d steps", maxJSONDepth))
		case value.Kind == yaml.MappingNode:
			err = e.readJSONBelow(path, value)
		default:
			err = value.Blame(e.addJSON(path, value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *expectation) addJSON(path []string, n Node) error {
	switch {
	case n.Kind != yaml.ScalarNode:
		return errors.New("expected a single value (reach into a list by position, as in checks[0].status)")
	case n.isNull() && n.Value == "":
		return errors.New("the value is missing (put a space after the colon; write null to expect null)")
	case len(e.json) == maxJSONValues:
		return fmt.Errorf("there are more than %d values", maxJSONValues)
	case slices.ContainsFunc(e.json, func(v jsonValue) bool { return slices.Equal(v.path, path) }):
		return errors.New("the path is given twice")
	case n.isNull():
		e.json = append(e.json, jsonValue{path: path, null: true})
	default:
		e.json = append(e.json, jsonValue{path: path, text: n.Value})
	}
	return nil
}

// parseJSONPath takes a.b, a[0], a.0 and a["b.c"], after an optional $ or dot.
func parseJSONPath(text string) (steps []string, err error) {
	if strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		text = text[1:]
	}
	for text = strings.TrimPrefix(text, "."); ; {
		var step string
		step, text, err = cutJSONStep(text)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
		if text == "" {
			return steps, nil
		}
		if text[0] != '.' && text[0] != '[' {
			return nil, errors.New("a dot is missing after a bracket")
		}
		text = strings.TrimPrefix(text, ".")
	}
}

func cutJSONStep(text string) (step, rest string, err error) {
	inside, bracketed := strings.CutPrefix(text, "[")
	if !bracketed {
		end := strings.IndexAny(text+".", ".[")
		step = text[:end]
		switch {
		case step == "":
			return "", "", errors.New("a key is empty")
		case strings.ContainsAny(step, "*]") || strings.ContainsFunc(step, func(r rune) bool { return !unicode.IsPrint(r) }):
			return "", "", errors.New(`there are no wildcards, and a key with odd characters goes in brackets, as in a["b*"]`)
		}
		return step, text[end:], nil
	}
	for _, mark := range []string{`"`, `'`} {
		if key, quoted := strings.CutPrefix(inside, mark); quoted {
			if step, rest, closed := strings.Cut(key, mark+"]"); closed {
				return step, rest, nil
			}
		}
	}
	step, rest, closed := strings.Cut(inside, "]")
	if _, notNumber := strconv.ParseUint(step, 10, 31); !closed || notNumber != nil {
		return "", "", errors.New(`brackets hold a position or a key in quotes, as in [0] or ["a.b"]`)
	}
	return step, rest, nil
}

// judgeJSON returns what is wrong with a document, in words that hold none of it.
func (e *expectation) judgeJSON(content []byte) string {
	document := json.RawMessage(bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff"))))
	if !json.Valid(document) {
		return "the reply is not JSON"
	}
	for _, want := range e.json {
		value := document
		for _, step := range want.path {
			value = jsonChild(value, step)
		}
		switch {
		case want.matches(value):
		case value == nil:
			return "the reply's JSON has nothing at " + Quote(strings.Join(want.path, "."))
		default:
			return "the reply's JSON has another value at " + Quote(strings.Join(want.path, "."))
		}
	}
	return ""
}

// jsonChild returns nil if there is none.
func jsonChild(parent json.RawMessage, step string) json.RawMessage {
	var (
		object map[string]json.RawMessage
		items  []json.RawMessage
	)
	if json.Unmarshal(parent, &object) == nil {
		return object[step]
	}
	if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(parent, &items) == nil && i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}

// matches compares by text, as all of a probe is read, so that quotes in YAML change nothing.
func (v jsonValue) matches(got json.RawMessage) bool {
	var text string
	switch {
	case got == nil || string(got) == "null":
		return v.null
	case v.null || got[0] == '{' || got[0] == '[':
		return false
	case json.Unmarshal(got, &text) == nil:
		return text == v.text
	case got[0] == 't' || got[0] == 'f':
		return strings.EqualFold(string(got), v.text)
	}
	const precision, longest = 256, 100
	if len(got) > longest {
		return false
	}
	have, _, errHave := big.ParseFloat(string(got), 10, precision, big.ToNearestEven)
	want, _, errWant := big.ParseFloat(v.text, 10, precision, big.ToNearestEven)
	return errHave == nil && errWant == nil && have.Cmp(want) == 0
}
