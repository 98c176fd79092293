package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"istio.io/client-go/pkg/clientset/versioned/scheme"
	"pgregory.net/rapid"
)

const usualEntry = entryPrefix + `"metadata":{"annotations":{"pilot-status/agent-replica":"pilot-status-5d9c7b-x2x4q","proxy.istio.io/health-checks-enabled":"true"},` +
	`"creationTimestamp":"2026-01-01T00:00:00Z","generation":1,"managedFields":[{"apiVersion":"networking.istio.io/v1","fieldsType":"FieldsV1",` +
	`"fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:proxy.istio.io/health-checks-enabled":{}}},"f:spec":{".":{},"f:address":{},"f:labels":{}}},` +
	`"manager":"kubectl","operation":"Update","time":"2026-01-01T00:00:00Z"},{"apiVersion":"networking.istio.io/v1","fieldsType":"FieldsV1",` +
	`"fieldsV1":{"f:status":{".":{},"f:conditions":{}}},"manager":"pilot-status","operation":"Update","subresource":"status","time":"2026-01-01T00:00:00Z"}],` +
	`"name":"pay-1","namespace":"shop","resourceVersion":"12345","uid":"00000000-0000-0000-0000-000000000001"},` +
	`"spec":{"address":"10.0.0.1","labels":{"app":"pay"},"ports":{"http":8080},"serviceAccount":"pay"},` +
	`"status":{"conditions":[{"lastProbeTime":"2026-01-01T00:00:00Z","lastTransitionTime":"2026-01-01T00:00:00Z","message":"passed",` +
	`"observedGeneration":1,"reason":"ProbeSucceeded","status":"True","type":"Healthy"}]}}`

func decodeAsIstio(data []byte) (*istiov1.WorkloadEntry, error) {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	entry, _ := object.(*istiov1.WorkloadEntry)
	return entry, err
}

// drawObject returns a JSON object with some of the fields, each with one of its values.
func drawObject(t *rapid.T, fields ...[]string) string {
	var members []string
	for _, field := range fields {
		if rapid.IntRange(0, 2).Draw(t, "has "+field[0]) == 0 {
			members = append(members, fmt.Sprintf("%q:%s", field[0], rapid.SampledFrom(field[1:]).Draw(t, field[0])))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func drawEntry(t *rapid.T) string {
	text := func(name string) []string { return []string{name, `"x"`, `""`, `"<é\n\u2028>"`, `null`} }
	stamp := func(name string) []string {
		return []string{name, `"2026-01-01T00:00:00Z"`, `"2024-05-06T07:08:09.5+02:00"`, `"0001-01-01T00:00:00Z"`, `null`, `"soon"`}
	}
	condition := func() string {
		return drawObject(t, text("type"), text("status"), text("reason"), text("message"), stamp("lastProbeTime"), stamp("lastTransitionTime"),
			[]string{"observedGeneration", `1`, `"2"`, `-1`, `null`, `"two"`, `1.5`})
	}
	odd := drawObject(t, stamp("last_probe_time"), text("Type"), text("other"))
	metadata := drawObject(t, text("name"), []string{"labels", `{"a":"b"}`, `{}`}, []string{"deletionTimestamp", `"2026-01-01T00:00:00Z"`},
		[]string{"ownerReferences", `[{"kind":"WorkloadGroup","name":"g","uid":"u","controller":true}]`}, []string{"managedFields", `[{"manager":"m"}]`})
	spec := drawObject(t, text("address"), text("network"), text("locality"), text("serviceAccount"), []string{"labels", `{"a":"b"}`, `{}`},
		[]string{"ports", `{"http":80}`, `{"http":"80"}`, `{}`}, []string{"weight", `0`, `4294967295`, `4294967296`})
	status := drawObject(t, []string{"conditions", "[" + condition() + "]", "[" + condition() + "," + condition() + "]", "[" + odd + "]", `[]`, `null`})
	status = rapid.SampledFrom([]string{status, status, `{"observedGeneration":"3"}`, `{"validationMessages":[{"level":"ERROR"}]}`}).Draw(t, "status")
	return fmt.Sprintf(`%s"metadata":%s,"spec":%s,"status":%s}`, entryPrefix, metadata, spec, status)
}

func TestEntriesAreReadAndWrittenAsIstiosTypesDo(t *testing.T) {
	if _, ok := decodeEntry([]byte(usualEntry)); !ok {
		t.Error("the usual entry takes the slow way")
	}
	shared := newTwins()
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(drawEntry(t))
		want, err := decodeAsIstio(data)
		if got, ok := decodeEntry(data); ok {
			if err != nil {
				t.Fatalf("%s was decoded, but Istio says: %v", data, err)
			}
			shared.share(got)
			want.ManagedFields = nil
			if !cmp.Equal(want.ObjectMeta, got.ObjectMeta, cmpopts.EquateEmpty()) || !proto.Equal(&want.Spec, &got.Spec) || !proto.Equal(&want.Status, &got.Status) {
				t.Fatalf("%s became %v, want %v", data, got, want)
			}
		}
		if err != nil {
			return
		}
		var again istiometa.IstioStatus
		encoded, err := encodeEntryStatus(want)
		if err != nil || json.Unmarshal(encoded, &again) != nil || !proto.Equal(&again, &want.Status) {
			t.Fatalf("the status of %s was encoded as %s, %v", data, encoded, err)
		}
	})
}

// BenchmarkEntryJSON measures what a change of an entry takes: decoding it, and encoding its status.
func BenchmarkEntryJSON(b *testing.B) {
	data := []byte(usualEntry)
	b.Run("ours", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			entry, _ := decodeEntry(data)
			_, _ = encodeEntryStatus(entry)
		}
	})
	b.Run("istio", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); {
			entry, _ := decodeAsIstio(data)
			_, _ = entry.Status.MarshalJSON()
		}
	})
}
