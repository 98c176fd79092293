package kube

import (
	"hash/maphash"
	"maps"
	"reflect"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/utils/lru"
)

func TestOnlyEqualLabelsAreShared(t *testing.T) {
	c := &Cluster{labelSets: lru.New(maxLabelSets), labelSeed: maphash.MakeSeed()}
	distinct := map[uintptr]*istiov1.WorkloadEntry{}
	all := []map[string]string{{"a": "1", "b": "2"}, {"a": "2", "b": "1"}, {"a": "1"}, {"a1": ""}}
	for _, labels := range append(all, all...) {
		entry := &istiov1.WorkloadEntry{}
		entry.Spec.Labels = maps.Clone(labels)
		got := c.shareLabels(entry).Spec.Labels
		if !maps.Equal(got, labels) {
			t.Errorf("%v became %v", labels, got)
		}
		distinct[reflect.ValueOf(got).Pointer()] = entry
	}
	if len(distinct) != len(all) {
		t.Errorf("%d sets of labels take %d maps", len(all), len(distinct))
	}
}
