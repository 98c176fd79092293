package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Node is a YAML value that knows its place, so that an error can name the field.
// Values are read from their text: 8080 and "8080" are the same, and 010 is ten.
type Node struct {
	*yaml.Node
	Path string
}

// Reader takes in the value of one field.
type Reader func(Node) error

// Fields lists the keys that a mapping may have.
type Fields map[string]Reader

func (n Node) child(value *yaml.Node, step string) Node {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return Node{value, strings.TrimPrefix(n.Path+step, ".")}
}

func (n Node) isNull() bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Blame puts the node's place before err, which may be nil.
func (n Node) Blame(err error) error {
	if err == nil || n.Path == "" {
		return err
	}
	return fmt.Errorf("%s: %w", n.Path, err)
}

// Read hands each field of a mapping to its reader. A null field is an absent one.
func (f Fields) Read(n Node) error {
	if n.Kind != yaml.MappingNode {
		return n.Blame(fmt.Errorf("expected fields (%s)", f.names()))
	}
	seen := make(map[string]bool, len(f))
	for pair := range slices.Chunk(n.Content, 2) {
		key := n.child(pair[0], "").Value
		read, known := f[key]
		if !known {
			return n.Blame(f.unknown(key))
		}
		if seen[key] {
			return n.Blame(fmt.Errorf("field %s is given twice", key))
		}
		seen[key] = true
		if value := n.child(pair[1], "."+key); !value.isNull() {
			if err := read(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f Fields) names() string { return strings.Join(slices.Sorted(maps.Keys(f)), ", ") }

func (f Fields) unknown(key string) error {
	if name, _, glued := strings.Cut(key, ":"); glued {
		return fmt.Errorf("unknown field %s: put a plain space after the colon", Quote(name+":..."))
	}
	if strings.ContainsRune(key, '\u00a0') {
		return fmt.Errorf("unknown field %s: replace the no-break spaces with plain ones", Quote(key))
	}
	loose := strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if lower := strings.ToLower(name); len(loose) > 2 && (strings.HasPrefix(lower, loose) || lower+"s" == loose) {
			return fmt.Errorf("unknown field %s: did you mean %s?", Quote(key), name)
		}
	}
	return fmt.Errorf("unknown field %s: the fields are %s", Quote(key), f.names())
}

// List reads each item of a sequence.
func List(read Reader) Reader {
	return func(n Node) error {
		if n.Kind != yaml.SequenceNode {
			return n.Blame(errors.New("expected a list"))
		}
		for i, item := range n.Content {
			if err := read(n.child(item, fmt.Sprintf("[%d]", i))); err != nil {
				return err
			}
		}
		return nil
	}
}

// Scalar hands the text of a single value to set.
func Scalar(set func(string) error) Reader {
	return func(n Node) error {
		if n.Kind != yaml.ScalarNode {
			return n.Blame(errors.New("expected a single value (put text with braces or brackets in quotes)"))
		}
		if n.ShortTag() != "!!binary" {
			return n.Blame(set(n.Value))
		}
		var decoded string
		if n.Decode(&decoded) != nil {
			return n.Blame(errors.New("the !!binary value is not base64"))
		}
		return n.Blame(set(decoded))
	}
}

// Verbatim reads text as it is.
func Verbatim(to *string) Reader {
	return Scalar(func(text string) error {
		*to = text
		return nil
	})
}

func integer(set func(int) error) Reader {
	return Scalar(func(text string) error {
		n, err := parseWhole(text)
		if errors.Is(err, strconv.ErrRange) {
			return fmt.Errorf("%s is out of range", Quote(text))
		}
		if err != nil {
			return fmt.Errorf("%s is not a whole number", Quote(text))
		}
		return set(int(n))
	})
}

// Boolean reads true or false, in any of their usual spellings.
func Boolean(set func(bool)) Reader {
	return Scalar(func(text string) error {
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "yes", "on":
			set(true)
		case "false", "no", "off":
			set(false)
		default:
			return fmt.Errorf("%s is neither true nor false", Quote(text))
		}
		return nil
	})
}

// toggle reads a feature that is given as true, as false, or by its fields.
func toggle(set func(bool), f Fields) Reader {
	return func(n Node) error {
		if n.Kind == yaml.ScalarNode {
			return Boolean(set)(n)
		}
		set(true)
		return f.Read(n)
	}
}

// InField puts a field's name before err, which may be nil.
func InField(path string, err error) error { return Node{Path: path}.Blame(err) }
