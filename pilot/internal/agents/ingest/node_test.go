package ingest

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unicode"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/types/known/structpb"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	goodID = "sidecar~10.0.0.7~vm1.shop~shop.svc.cluster.local"
	// inGroup opens the metadata of an agent that registers.
	inGroup = `{"NAMESPACE": "shop", "AUTO_REGISTER_GROUP": "pay"`
)

func rawNode(id, metadata string) (*corev3.Node, error) {
	raw := &corev3.Node{Id: id, Metadata: &structpb.Struct{}}
	return raw, raw.Metadata.UnmarshalJSON([]byte(metadata))
}

func parse(t *testing.T, id, metadata string) (node, error) {
	raw, err := rawNode(id, metadata)
	if err != nil {
		t.Fatal(err)
	}
	return parseNode(raw)
}

func TestANodeIsReadAsIstiodReadsIt(t *testing.T) {
	in := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "shop", Name: name} }
	for metadata, want := range map[string]node{
		`{"NAMESPACE": "shop", "WORKLOAD_ENTRY": "vm1", "SERVICE_ACCOUNT": "pay", "NETWORK": null, "OTHER": [1]}`: {
			entry: in("vm1"), serviceAccount: "pay",
		},
		inGroup + `, "WORKLOAD_ENTRY": "vm1", "PROXY_CONFIG": {"concurrency": 2}}`: {
			entry: in("pay-10.0.0.7"), group: "pay", address: "10.0.0.7",
		},
		inGroup + `, "INSTANCE_IPS": "2001:DB8::1,10.0.0.8", "NETWORK": "east", "PROXY_CONFIG": {"readinessProbe": {}}}`: {
			entry: in("pay-2001-db8--1-east"), group: "pay", address: "2001:db8::1", network: "east", probing: true,
		},
		inGroup + `, "INSTANCE_IPS": "2001:db8::", "LABELS": {"app": "pay", "istio-locality": "eu.west"}}`: {
			entry: in("pay-2001-db8--0"), group: "pay", address: "2001:db8::", locality: "eu/west", labels: map[string]string{"app": "pay"},
		},
	} {
		got, err := parse(t, goodID, metadata)
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(node{}), cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", metadata, err, diff)
		}
	}
}

func TestALongNameKeepsItsEnd(t *testing.T) {
	if got := entryName(strings.Repeat("g", 250), "10.0.0.7", "east"); len(got) != 253 || !strings.HasSuffix(got, "g-10.0.0.7-east") {
		t.Errorf("got %q", got)
	}
}

type badNode struct{ id, metadata, want string }

func badNodes() []badNode {
	var labels []string
	for i := range maxLabels + 1 {
		labels = append(labels, fmt.Sprintf(`"l%d": ""`, i))
	}
	return []badNode{
		{"", `{}`, "TYPE~IP~ID~DOMAIN"},
		{goodID + "~x", inGroup + `}`, "TYPE~IP~ID~DOMAIN"},
		{"\x1b[2J~10.0.0.7~a~b", inGroup + `}`, `unknown type "\x1b[2J"`},
		{"sidecar~vm1~a~b", inGroup + `}`, "has an IP address"},
		{"sidecar~fe80::1%eth0~a~b", inGroup + `}`, "has an IP address"},
		{goodID, `{"WORKLOAD_ENTRY": "vm1"}`, "needs NAMESPACE"},
		{goodID, `{"NAMESPACE": "shop"}`, "needs WORKLOAD_ENTRY or AUTO_REGISTER_GROUP"},
		{goodID, `{"NAMESPACE": "a/b", "WORKLOAD_ENTRY": "vm1"}`, `NAMESPACE is "a/b"`},
		{goodID, `{"NAMESPACE": "shop", "WORKLOAD_ENTRY": ".."}`, `WORKLOAD_ENTRY is ".."`},
		{goodID, `{"NAMESPACE": "shop", "AUTO_REGISTER_GROUP": "Pay"}`, `AUTO_REGISTER_GROUP is "Pay"`},
		{goodID, `{"NAMESPACE": 7}`, "NAMESPACE must be a string, not a number"},
		{goodID, inGroup + `, "INSTANCE_IPS": ["10.0.0.7"]}`, "INSTANCE_IPS must be a string, not a list"},
		{goodID, inGroup + `, "PROXY_CONFIG": "{}"}`, "PROXY_CONFIG must be an object, not a string"},
		{goodID, inGroup + `, "LABELS": {"canary": true}}`, `LABELS["canary"] must be a string, not a boolean`},
		{goodID, inGroup + `, "LABELS": {"a b": "c"}}`, `invalid label "a b"="c"`},
		{goodID, inGroup + `, "LABELS": {` + strings.Join(labels, ",") + `}}`, "257 labels"},
		{goodID, inGroup + `, "NETWORK": "East_1"}`, `"pay-10.0.0.7-East_1"`},
		{goodID, inGroup + `, "NETWORK": "` + strings.Repeat("n", maxText+1) + `"}`, "NETWORK is longer"},
	}
}

func TestABadNodeIsRefusedWithItsCause(t *testing.T) {
	for _, bad := range badNodes() {
		if _, err := parse(t, bad.id, bad.metadata); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("got %v, want an error with %s", err, bad.want)
		}
	}
}

// FuzzParseNode holds that a refusal is short and printable, and that whatever passes
// makes an entry whose metadata Kubernetes accepts.
func FuzzParseNode(f *testing.F) {
	f.Add(goodID, `{"NAMESPACE": "shop", "WORKLOAD_ENTRY": "vm1"}`, "")
	f.Add("router~~a~b", inGroup+`, "INSTANCE_IPS": "::1", "NETWORK": "n", "LABELS": {"a/b": "c", "istio-locality": "r.z"}}`, "eu")
	for _, bad := range badNodes() {
		if len(bad.metadata) < 200 {
			f.Add(bad.id, bad.metadata, "")
		}
	}
	f.Fuzz(func(t *testing.T, id, metadata, region string) {
		raw, err := rawNode(id, metadata)
		if err != nil {
			raw.Metadata = nil
		}
		raw.Locality = &corev3.Locality{Region: region}
		n, err := parseNode(raw)
		if err != nil {
			if text := err.Error(); len(text) > 4096 || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("the error is long or unprintable: %q", text)
			}
			return
		}
		entry := newEntry(&istiov1.WorkloadGroup{}, n, "replica")
		entry.OwnerReferences = nil
		if faults := apivalidation.ValidateObjectMeta(&entry.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")); len(faults) > 0 {
			t.Fatalf("%+v passed, but: %v", n, faults)
		}
		if _, err := netip.ParseAddr(n.address); n.group != "" && err != nil {
			t.Fatalf("%+v passed, but: %v", n, err)
		}
	})
}
