package ingest

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// maxLabels and maxText are what the WorkloadEntry schema allows.
	maxLabels = 256
	maxText   = 2048
	// localityLabel is how Istio's agent may state its locality, with dots for slashes.
	localityLabel = "istio-locality"
)

// node is what an agent says of itself. None of it is proven.
type node struct {
	entry          types.NamespacedName
	serviceAccount string

	// group is set when the agent asks to be registered, and the rest only with it.
	group    string
	address  string
	network  string
	locality string
	labels   map[string]string
	// probing is set when the agent has a probe, so that traffic should wait for it.
	probing bool
}

// parseNode reads the node of a first request, in Istio's format. Its errors quote a
// bounded amount of the input.
func parseNode(raw *corev3.Node) (node, error) {
	id := strings.Split(raw.GetId(), "~")
	if len(id) != 4 {
		return node{}, fmt.Errorf("the first request needs a node id of the form TYPE~IP~ID~DOMAIN, not %.100q", raw.GetId())
	}
	if !slices.Contains([]string{"sidecar", "router", "waypoint", "ztunnel", "agentgateway"}, id[0]) {
		return node{}, fmt.Errorf("the node id has the unknown type %.100q", id[0])
	}
	m := metadata{fields: raw.GetMetadata().GetFields()}
	n := node{
		entry:          types.NamespacedName{Namespace: m.text("NAMESPACE"), Name: m.text("WORKLOAD_ENTRY")},
		serviceAccount: m.text("SERVICE_ACCOUNT"),
		group:          m.text("AUTO_REGISTER_GROUP"),
	}
	addresses, network, labels := m.text("INSTANCE_IPS"), m.text("NETWORK"), m.texts("LABELS")
	config := m.object("PROXY_CONFIG")
	if m.err != nil {
		return node{}, m.err
	}
	if err := check("NAMESPACE", n.entry.Namespace, validation.IsDNS1123Label); err != nil {
		return node{}, err
	}
	address, err := firstAddress(addresses, id[1])
	switch {
	case err != nil:
		return node{}, err
	case n.group == "" && n.entry.Name == "":
		return node{}, errors.New("node metadata needs WORKLOAD_ENTRY or AUTO_REGISTER_GROUP: this server takes health reports and serves no configuration")
	case n.group == "":
		return n, check("WORKLOAD_ENTRY", n.entry.Name, validation.IsDNS1123Subdomain)
	}

	n.address, n.network, n.labels = address, network, labels
	n.locality = localityOf(raw.GetLocality(), labels[localityLabel])
	n.probing = config["readinessProbe"].GetStructValue() != nil || config["readiness_probe"].GetStructValue() != nil
	n.entry.Name = entryName(n.group, n.address, n.network)
	delete(n.labels, localityLabel)
	return n, n.checkRegistration()
}

func (n node) checkRegistration() error {
	if err := check("AUTO_REGISTER_GROUP", n.group, validation.IsDNS1123Subdomain); err != nil {
		return err
	}
	if len(validation.IsDNS1123Subdomain(n.entry.Name)) > 0 {
		return fmt.Errorf("the group, address and network make the entry name %q, which Kubernetes does not allow", n.entry.Name)
	}
	if len(n.locality) > maxText {
		return fmt.Errorf("the node's locality is longer than %d bytes", maxText)
	}
	if len(n.labels) > maxLabels {
		return fmt.Errorf("node metadata LABELS has %d labels, and the limit is %d", len(n.labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(n.labels)) {
		problems := append(validation.IsQualifiedName(name), validation.IsValidLabelValue(n.labels[name])...)
		if len(problems) > 0 {
			return fmt.Errorf("node metadata LABELS has the invalid label %.100q=%.100q: %s", name, n.labels[name], problems[0])
		}
	}
	return nil
}

func check(key, value string, validate func(string) []string) error {
	if value == "" {
		return fmt.Errorf("node metadata needs %s", key)
	}
	if problems := validate(value); len(problems) > 0 {
		return fmt.Errorf("node metadata %s is %.100q: %s", key, value, problems[0])
	}
	return nil
}

// firstAddress returns the agent's address as the agent spelled it, since istiod puts
// that spelling in the entry's name.
func firstAddress(listed, inID string) (string, error) {
	first, _, _ := strings.Cut(listed, ",")
	for _, text := range []string{strings.TrimSpace(first), inID} {
		if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
			return strings.ToLower(text), nil
		}
	}
	return "", fmt.Errorf("neither the node id (%.100q) nor INSTANCE_IPS (%.100q) has an IP address", inID, first)
}

// entryName is the name that istiod would give the entry. One that would end in a
// hyphen, which is no name, gets the zero that the address left out.
func entryName(group, address, network string) string {
	name := group + "-" + strings.ReplaceAll(address, ":", "-")
	switch {
	case network != "":
		name += "-" + network
	case strings.HasSuffix(address, ":"):
		name += "0"
	}
	return strings.TrimLeft(name[max(0, len(name)-validation.DNS1123SubdomainMaxLength):], "-.")
}

func localityOf(locality *corev3.Locality, label string) string {
	if locality.GetRegion() == "" {
		return strings.ReplaceAll(label, ".", "/")
	}
	return strings.TrimRight(locality.GetRegion()+"/"+locality.GetZone()+"/"+locality.GetSubZone(), "/")
}

// metadata reads typed values, and keeps the first error. A null counts as absent.
type metadata struct {
	fields map[string]*structpb.Value
	err    error
}

func (m *metadata) text(key string) string { return m.asText(key, m.fields[key]) }

func (m *metadata) asText(key string, value *structpb.Value) string {
	m.expect(key, value, "a string")
	if len(value.GetStringValue()) > maxText && m.err == nil {
		m.err = fmt.Errorf("node metadata %s is longer than %d bytes", key, maxText)
	}
	return value.GetStringValue()
}

func (m *metadata) object(key string) map[string]*structpb.Value {
	m.expect(key, m.fields[key], "an object")
	return m.fields[key].GetStructValue().GetFields()
}

func (m *metadata) texts(key string) map[string]string {
	texts := map[string]string{}
	for name, value := range m.object(key) {
		texts[name] = m.asText(fmt.Sprintf("%s[%.100q]", key, name), value)
	}
	return texts
}

func (m *metadata) expect(key string, value *structpb.Value, want string) {
	got := want
	switch value.GetKind().(type) {
	case *structpb.Value_StringValue:
		got = "a string"
	case *structpb.Value_StructValue:
		got = "an object"
	case *structpb.Value_ListValue:
		got = "a list"
	case *structpb.Value_NumberValue:
		got = "a number"
	case *structpb.Value_BoolValue:
		got = "a boolean"
	}
	if got != want && m.err == nil {
		m.err = fmt.Errorf("node metadata %s must be %s, not %s", key, want, got)
	}
}
