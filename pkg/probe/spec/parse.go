package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/pilot-status/pilot-status/pkg/yamlfile"
)

// maxAliasedBytes is the most that YAML aliases may add to a probe.
const maxAliasedBytes = 4 * MaxSpecBytes

// Parse reads a probe: a URL, or a ReadinessProbe in YAML or JSON with this
// package's further fields. An error names the field at fault, and is one short line.
func (known Protocols) Parse(text string) (*Spec, error) {
	if len(text) > MaxSpecBytes {
		return nil, fmt.Errorf("the probe is %d bytes long, over the limit of 16 KiB", len(text))
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the probe is not UTF-8 text")
	}
	text = strings.TrimPrefix(text, "\ufeff")
	if line := strings.TrimSpace(text); hasScheme(line) && !strings.ContainsFunc(line, unicode.IsSpace) {
		return known.parseURL(line)
	}
	root, err := onlyDocument(yamlfile.RespellJSON([]byte(text)))
	if err == nil {
		err = yamlfile.CheckLimits(root, maxAliasedBytes)
	}
	switch {
	case err != nil:
		return nil, err
	case root.Kind == yaml.MappingNode:
		return known.parseFields(Node{Node: root})
	case root.Kind == yaml.ScalarNode && hasScheme(root.Value):
		// A URL in quotes, or with a comment.
		return known.parseURL(strings.TrimSpace(root.Value))
	default:
		return nil, errors.New("the probe is neither a URL such as http://:8080/healthz nor fields such as httpGet: {port: 8080}")
	}
}

func onlyDocument(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the probe is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("the probe is not valid YAML or JSON: %s%s", clip(strings.TrimPrefix(err.Error(), "yaml: "), 120), yamlfile.Hint(text))
		case len(document.Content) == 0 || (Node{Node: document.Content[0]}).isNull():
		case root != nil:
			return nil, errors.New("the probe holds more than one YAML document")
		default:
			root = document.Content[0]
		}
	}
}
