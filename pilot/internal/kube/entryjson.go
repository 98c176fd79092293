package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
)

// Istio's types go to and from JSON through jsonpb, which is most of what a change of an entry
// costs. This file does the same for the usual entry, and leaves every other to them.

// entryPrefix is how the API server begins an entry.
const entryPrefix = `{"apiVersion":"networking.istio.io/v1","kind":"WorkloadEntry",`

type entryJSON struct {
	metav1.TypeMeta
	Metadata struct {
		metav1.ObjectMeta
		ManagedFields skipped `json:"managedFields"`
	} `json:"metadata"`
	Spec struct {
		Address        string            `json:"address"`
		Ports          map[string]uint32 `json:"ports"`
		Labels         map[string]string `json:"labels"`
		Network        string            `json:"network"`
		Locality       string            `json:"locality"`
		Weight         uint32            `json:"weight"`
		ServiceAccount string            `json:"serviceAccount"`
	} `json:"spec"`
	Status statusJSON `json:"status"`
}

type statusJSON struct {
	Conditions []conditionJSON `json:"conditions,omitempty"`
}

type conditionJSON struct {
	Type               string      `json:"type,omitempty"`
	Status             string      `json:"status,omitempty"`
	LastProbeTime      *time.Time  `json:"lastProbeTime,omitempty"`
	LastTransitionTime *time.Time  `json:"lastTransitionTime,omitempty"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
	ObservedGeneration json.Number `json:"observedGeneration,omitempty"`
}

// skipped is a JSON value that is not decoded.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// decodeEntry returns an entry without its managed fields, or false if data is anything else
// or has a field or a value that is not known here.
func decodeEntry(data []byte) (*istiov1.WorkloadEntry, bool) {
	if !bytes.HasPrefix(data, []byte(entryPrefix)) {
		return nil, false
	}
	var in entryJSON
	if unknown, err := strictjson.UnmarshalStrict(data, &in, strictjson.DisallowUnknownFields); err != nil || len(unknown) > 0 {
		return nil, false
	}
	entry := &istiov1.WorkloadEntry{ObjectMeta: in.Metadata.ObjectMeta}
	spec := &entry.Spec
	spec.Address, spec.Ports, spec.Labels, spec.Weight = in.Spec.Address, in.Spec.Ports, in.Spec.Labels, in.Spec.Weight
	spec.Network, spec.Locality, spec.ServiceAccount = in.Spec.Network, in.Spec.Locality, in.Spec.ServiceAccount
	for i := range in.Status.Conditions {
		c := &in.Status.Conditions[i]
		generation, err := cmp.Or(c.ObservedGeneration, "0").Int64()
		if err != nil {
			return nil, false
		}
		entry.Status.Conditions = append(entry.Status.Conditions, &istiometa.IstioCondition{
			Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message, ObservedGeneration: generation,
			LastProbeTime: stampOf(c.LastProbeTime), LastTransitionTime: stampOf(c.LastTransitionTime),
		})
	}
	return entry, true
}

// encodeEntryStatus returns JSON that decodes to an entry's status.
func encodeEntryStatus(entry *istiov1.WorkloadEntry) ([]byte, error) {
	status := &entry.Status
	if len(status.GetValidationMessages()) > 0 || status.GetObservedGeneration() != 0 {
		return status.MarshalJSON()
	}
	out := statusJSON{Conditions: make([]conditionJSON, len(status.GetConditions()))}
	for i, c := range status.GetConditions() {
		out.Conditions[i] = conditionJSON{
			Type: c.GetType(), Status: c.GetStatus(), Reason: c.GetReason(), Message: c.GetMessage(),
			LastProbeTime: timeOf(c.GetLastProbeTime()), LastTransitionTime: timeOf(c.GetLastTransitionTime()),
		}
		if generation := c.GetObservedGeneration(); generation != 0 {
			out.Conditions[i].ObservedGeneration = json.Number(strconv.FormatInt(generation, 10))
		}
	}
	return json.Marshal(out)
}

func stampOf(t *time.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(*t)
}

func timeOf(stamp *timestamppb.Timestamp) *time.Time {
	if stamp == nil {
		return nil
	}
	return new(stamp.AsTime())
}
