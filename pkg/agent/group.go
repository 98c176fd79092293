package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pilot-status/pilot-status/pkg/probe"
	"github.com/pilot-status/pilot-status/pkg/yamlfile"
)

const (
	maxGroupMiB       = 1
	probeAnnotation   = "pilot-status/probe"
	startupAnnotation = "pilot-status/startup-probe"
)

// Group is what an agent takes from a WorkloadGroup manifest.
type Group struct {
	Namespace, Name string
	// Network and Ports are those of the group's template.
	Network string
	Ports   map[string]uint32
	// Probe is that of the pilot-status/probe annotation, or else spec.probe. Either probe may be nil.
	Probe, Startup *probe.Spec
}

type groupManifest struct {
	Metadata struct {
		Name, Namespace string
		Annotations     map[string]string
	}
	Spec struct {
		Probe    yaml.Node
		Template struct {
			Network string
			Ports   map[string]uint32
		}
	}
}

// ReadGroup reads the one WorkloadGroup in a YAML or JSON manifest of up to 1 MiB, and
// passes over objects of other kinds.
func ReadGroup(manifest io.Reader) (Group, error) {
	documents, err := yamlfile.Read("the manifest", manifest, maxGroupMiB)
	if err != nil {
		return Group{}, err
	}
	var found []*yaml.Node
	var source *yamlfile.Document
	for _, document := range documents {
		if err := cmp.Or(document.Duplicate, document.Err); err != nil {
			return Group{}, withLine(err)
		}
		if groups := groupsIn(document.Root()); len(groups) > 0 {
			found, source = append(found, groups...), document
		}
	}
	if len(found) != 1 {
		return Group{}, fmt.Errorf(`the manifest must hold one object with exactly "kind: WorkloadGroup", and holds %d`, len(found))
	}
	var m groupManifest
	if err := found[0].Decode(&m); err != nil {
		return Group{}, withLine(source.Locate(err))
	}
	return m.group()
}

func withLine(err error) error {
	if located, ok := errors.AsType[*yamlfile.Error](err); ok {
		return fmt.Errorf("line %d: %w", located.Line, err)
	}
	return err
}

// groupsIn returns an object if it is a group, and the groups among its items if it is a list.
func groupsIn(object *yaml.Node) []*yaml.Node {
	var header struct {
		Kind  string
		Items []yaml.Node
	}
	if object == nil || object.Decode(&header) != nil {
		return nil
	}
	if header.Kind == "WorkloadGroup" {
		return []*yaml.Node{object}
	}
	var groups []*yaml.Node
	for i := range header.Items {
		groups = append(groups, groupsIn(&header.Items[i])...)
	}
	return groups
}

func (m *groupManifest) group() (Group, error) {
	g := Group{Namespace: m.Metadata.Namespace, Name: m.Metadata.Name, Network: m.Spec.Template.Network, Ports: m.Spec.Template.Ports}
	if g.Name == "" {
		return Group{}, errors.New("the WorkloadGroup has no metadata.name")
	}
	var err error
	if text := m.Metadata.Annotations[startupAnnotation]; text != "" {
		if g.Startup, err = probe.Parse(text); err != nil {
			return Group{}, fmt.Errorf("%s: %w", startupAnnotation, err)
		}
	}
	source, text := probeAnnotation, m.Metadata.Annotations[probeAnnotation]
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "agent", "none": // These speak to the server, and name no probe.
		if m.Spec.Probe.IsZero() || m.Spec.Probe.ShortTag() == "!!null" {
			return g, nil
		}
		// The probe goes back to text, not through Go values, which would respell an argument such as 1.10.
		spelled, err := yaml.Marshal(withoutAliases(&m.Spec.Probe))
		if err != nil {
			return Group{}, fmt.Errorf("spec.probe: %w", err)
		}
		source, text = "spec.probe", string(spelled)
	}
	if g.Probe, err = probe.Parse(text); err != nil {
		return Group{}, fmt.Errorf("%s: %w", source, err)
	}
	return g, nil
}

// withoutAliases returns a copy of node that can stand without the rest of its document.
func withoutAliases(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return withoutAliases(node.Alias)
	}
	whole := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	for _, child := range node.Content {
		whole.Content = append(whole.Content, withoutAliases(child))
	}
	return whole
}
