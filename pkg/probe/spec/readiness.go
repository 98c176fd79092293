package spec

import (
	"errors"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	networkingv1alpha3 "istio.io/api/networking/v1alpha3"
)

// FromReadinessProbe reads the probe of a WorkloadGroup as if it had been typed. The CRD
// admits probes that cannot run, such as one with no method; those are errors.
func (known Protocols) FromReadinessProbe(p *networkingv1alpha3.ReadinessProbe) (*Spec, error) {
	if p.GetHealthCheckMethod() == nil {
		return nil, errors.New("the probe has no method: give httpGet, tcpSocket, grpc or exec")
	}
	return known.parseFields(Node{Node: asYAML(protoreflect.ValueOfMessage(p.ProtoReflect()))})
}

// asYAML leaves out the fields that are not set.
func asYAML(value protoreflect.Value) *yaml.Node {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		all := v.Descriptor().Fields()
		for i := range all.Len() {
			if field := all.Get(i); v.Has(field) {
				mapping.Content = append(mapping.Content, asYAML(protoreflect.ValueOfString(field.JSONName())), asYAML(v.Get(field)))
			}
		}
		return mapping
	case protoreflect.List:
		sequence := &yaml.Node{Kind: yaml.SequenceNode}
		for i := range v.Len() {
			sequence.Content = append(sequence.Content, asYAML(v.Get(i)))
		}
		return sequence
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value.String()}
	}
}
