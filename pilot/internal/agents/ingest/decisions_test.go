package ingest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pilot-status/pilot-status/pilot/internal/agents"
	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func decode[T any](t *testing.T, manifest string) *T {
	object := new(T)
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestARegisteredEntryIsIstiodsButForItsCleanupAnnotations(t *testing.T) {
	const manifest = `
metadata: {name: pay, namespace: shop, uid: g1, labels: {istio.io/rev: canary}}
spec:
  metadata:
    labels: {a: group, b: group, istio-locality: x}
    annotations: {note: kept, istio.io/autoRegistrationGroup: pay, istio.io/disconnectedAt: x, pilot-status/agent-replica: x}
  template: {serviceAccount: pay, network: west, locality: us, ports: {http: 80}, labels: {a: template, b: template, c: template}}`
	group := decode[istiov1.WorkloadGroup](t, manifest)
	n, err := parse(t, goodID, inGroup+`, "NETWORK": "east", "LABELS": {"a": "agent"}, "PROXY_CONFIG": {"readinessProbe": {}}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := decode[istiov1.WorkloadEntry](t, `
metadata:
  name: pay-10.0.0.7-east
  namespace: shop
  labels: {a: agent, b: group, c: template, istio.io/rev: canary, service.istio.io/workload-name: pay}
  annotations:
    note: kept
    proxy.istio.io/health-checks-enabled: "true"
    pilot-status/auto-registered: "true"
    pilot-status/group: pay
    pilot-status/agent-replica: r1
  ownerReferences: [{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, name: pay, uid: g1, controller: true}]
spec: {address: 10.0.0.7, serviceAccount: pay, network: east, locality: us, ports: {http: 80}, labels: {a: agent, b: group, c: template}}`)
	if diff := cmp.Diff(want, newEntry(group, n, "r1"), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(decode[istiov1.WorkloadGroup](t, manifest), group, protocmp.Transform()); diff != "" {
		t.Errorf("the cached group was modified:\n%s", diff)
	}
}

func TestTrafficWaitsOnlyForAnAgentThatProbesUnlessTheGroupDecides(t *testing.T) {
	for _, c := range []struct {
		group   string
		probing bool
		want    string
	}{
		{`{}`, true, "true"},
		{`{}`, false, "false"},
		{`spec: {metadata: {annotations: {proxy.istio.io/health-checks-enabled: "false"}}}`, true, "false"},
		{`spec: {metadata: {annotations: {proxy.istio.io/health-checks-enabled: "true"}}}`, false, "true"},
	} {
		if got := newEntry(decode[istiov1.WorkloadGroup](t, c.group), node{probing: c.probing}, "r1").Annotations[api.OptIn]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyALaterClaimOvertakesOurs(t *testing.T) {
	ours := version{"e1", "100"}
	for _, c := range []struct {
		holder string
		cached version
		claim  version
		want   bool
	}{
		{"us", version{"e1", "5"}, version{}, false},
		{"", version{"e1", "5"}, version{}, false},
		{"them", version{"e1", "5"}, version{}, false},
		{"them", version{"e1", "99"}, ours, false},
		{"", version{"e1", "99"}, ours, false},
		{"them", version{"e1", "101"}, ours, true},
		{"", version{"e1", "101"}, ours, false},
		{"them", version{"e2", "101"}, ours, false},
	} {
		entry := &istiov1.WorkloadEntry{ObjectMeta: metav1.ObjectMeta{
			UID: c.cached.uid, ResourceVersion: c.cached.resourceVersion, Annotations: map[string]string{api.AgentReplica: c.holder},
		}}
		if got := overtakes(entry, "us", c.claim); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestANodeMustMatchItsIdentity(t *testing.T) {
	pay := api.Caller{Namespace: "shop", ServiceAccount: "pay"}
	for _, c := range []struct {
		caller             api.Caller
		namespace, account string
		want               codes.Code
	}{
		{pay, "shop", "", codes.OK},
		{pay, "shop", "pay", codes.OK},
		{pay, "shop", "cart", codes.PermissionDenied},
		{pay, "bank", "pay", codes.PermissionDenied},
		{api.Caller{User: "an-administrator"}, "shop", "", codes.PermissionDenied},
		{api.Caller{Anonymous: true}, "shop", "pay", codes.OK},
	} {
		err := authorizeNode(c.caller, node{entry: types.NamespacedName{Namespace: c.namespace}, serviceAccount: c.account})
		if status.Code(err) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestRegistrationsStopAtTheLimitOfTheirAccountOrNamespace(t *testing.T) {
	in := &Ingest{registrations: agents.NewQuota("entries", 3, 2)}
	entry := func(namespace, account string) *istiov1.WorkloadEntry {
		group := decode[istiov1.WorkloadGroup](t, "spec: {template: {serviceAccount: "+account+"}}")
		return newEntry(group, node{entry: types.NamespacedName{Namespace: namespace}}, "r1")
	}
	fill := func(e *istiov1.WorkloadEntry, room int) {
		t.Helper()
		got := 0
		for ; got <= room && in.registrations.Check(accountOf(e)) == nil; got++ {
			in.countLocked(e, +1)
		}
		if got != room {
			t.Errorf("%s/%s had room for %d, want %d", e.Namespace, e.Spec.GetServiceAccount(), got, room)
		}
	}
	fill(entry("shop", "pay"), 2)
	fill(entry("shop", "cart"), 1)
	fill(entry("bank", "pay"), 2)
	in.countLocked(entry("shop", "pay"), -1)
	fill(entry("shop", "pay"), 1)
}
