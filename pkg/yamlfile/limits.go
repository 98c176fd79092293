package yamlfile

import (
	"bytes"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxDepth is the deepest nesting of lists and maps. The schemas of large CRDs reach about 40.
	maxDepth = 200
	// maxKeys bounds one map, since the library compares each of its keys with every other.
	maxKeys = 5000
	// maxItems bounds a file before it is parsed, since a value of two bytes takes 160 in a tree.
	maxItems = 5_000_000
	// maxBareItems bounds those of them that no key goes with. Manifests have few, and they are
	// what makes a small file a large tree.
	maxBareItems = 1_000_000
	// MaxObjects bounds the items of one list, and the documents of a file that are not empty.
	MaxObjects = 200_000
	// minValueBytes is the least that a value counts for when an alias repeats it.
	minValueBytes = 16
	// maxMerges is how often one map may have the key <<, which kubectl lets repeat.
	maxMerges = 16

	noBreakSpace = "\u00a0"
)

// checkItems counts what can begin a value, without parsing.
func checkItems(name string, text []byte) error {
	count := func(marks ...string) (sum int) {
		for _, mark := range marks {
			sum += bytes.Count(text, []byte(mark))
		}
		return sum
	}
	listed := count(",", "- ", "-\n", "? ") - count("---\n", "--- ")
	switch {
	case listed+count("\n", "[", "{") > maxItems:
		return fmt.Errorf("%s has more than %d lines and items: split it", name, maxItems)
	case listed-count(":") > maxBareItems:
		return fmt.Errorf("%s has more than %d list items without a key: split it", name, maxBareItems)
	default:
		return nil
	}
}

// CheckLimits refuses a tree that is nested too deeply, has a map with too many keys, or
// whose aliases loop or add more than maxAdded bytes. It is for text that is no file.
func CheckLimits(root *yaml.Node, maxAdded int) error {
	_, err := (&checker{maxAdded: maxAdded}).check(root, 0)
	return err
}

// extent is the size of a value with its aliases expanded.
type extent struct{ bytes, depth int }

// checker measures the documents of one file. It visits each node once and expands nothing.
type checker struct {
	added, maxAdded int

	// The rest is about the current document.
	linesBefore int
	// anchored has the extents of the anchored values that have been measured to their end.
	anchored  map[*yaml.Node]extent
	duplicate error
}

func (c *checker) check(root *yaml.Node, linesBefore int) (duplicate, err error) {
	c.linesBefore = linesBefore
	c.anchored = map[*yaml.Node]extent{}
	c.duplicate = nil
	_, err = c.measure(root, 0)
	return c.duplicate, err
}

func (c *checker) errorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{Line: c.linesBefore + node.Line, Message: fmt.Sprintf(format, args...)}
}

// measure returns the extent of a node that lies within the given number of lists and maps.
func (c *checker) measure(node *yaml.Node, within int) (extent, error) {
	e := extent{bytes: max(len(node.Value), minValueBytes)}
	if node.Kind == yaml.AliasNode {
		var ended bool
		e, ended = c.anchored[node.Alias]
		if !ended {
			return e, c.errorAt(node, "the anchor %.80q contains itself", node.Value)
		}
		if c.added+e.bytes > c.maxAdded {
			return e, c.errorAt(node, "aliases add more than %s to the text", size(c.maxAdded))
		}
		c.added += e.bytes
	} else if node.Kind != yaml.ScalarNode {
		e.depth = 1
	}
	if within+e.depth > maxDepth {
		return e, c.errorAt(node, "lists and maps are nested more than %d deep", maxDepth)
	}
	if node.Kind == yaml.SequenceNode && len(node.Content) > MaxObjects {
		return e, c.errorAt(node, "a list has more than %d items", MaxObjects)
	}
	if node.Kind == yaml.MappingNode {
		if err := c.checkKeys(node); err != nil {
			return e, err
		}
	}
	for _, child := range node.Content {
		part, err := c.measure(child, within+1)
		if err != nil {
			return e, err
		}
		e = extent{bytes: e.bytes + part.bytes, depth: max(e.depth, part.depth+1)}
	}
	if node.Anchor != "" {
		c.anchored[node] = e
	}
	return e, nil
}

func (c *checker) checkKeys(mapping *yaml.Node) error {
	lines, merges := map[string]int{}, 0
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if i == 2*maxKeys {
			return c.errorAt(key, "a map has more than %d keys", maxKeys)
		}
		// Indented with these, a field parses as another one, further out.
		if key.Style == 0 && (strings.HasPrefix(key.Value, noBreakSpace) || strings.Contains(key.Value, ":"+noBreakSpace)) {
			return c.errorAt(key, "the text has no-break spaces: replace them with plain ones")
		}
		if key.Tag == "!!merge" && merges < maxMerges {
			merges++
			continue
		}
		if line, seen := lines[key.Value]; !seen {
			lines[key.Value] = key.Line
		} else if c.duplicate == nil {
			c.duplicate = c.errorAt(key, "key %.80q is already defined at line %d", key.Value, c.linesBefore+line)
		}
	}
	return nil
}

func size(bytes int) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
