package server

import (
	"math"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/client-go/rest"
)

func TestTwoServersShareARegistryOnlyUnderLabels(t *testing.T) {
	registry := prometheus.NewRegistry()
	for _, c := range []struct {
		label   string
		refused bool
	}{{"a", false}, {"b", false}, {"a", true}} {
		metrics := prometheus.WrapRegistererWith(prometheus.Labels{"server": c.label}, registry)
		_, err := New(Options{Config: &rest.Config{Host: "https://127.0.0.1:1"}, ReplicaID: "a", Metrics: metrics})
		if (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if count, err := testutil.GatherAndCount(registry, "pilot_status_build_info"); count != 2 || err != nil {
		t.Errorf("%d servers have metrics, want 2: %v", count, err)
	}
}

func TestBadOptionsAreRefusedWithTheirCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Options){
		"REST config":     func(o *Options) { o.Config = nil },
		"replica id":      func(o *Options) { o.ReplicaID = "" },
		"from 0 to 1":     func(o *Options) { o.BrakeThreshold = 80 },
		"not NaN":         func(o *Options) { o.BrakeThreshold = math.NaN() },
		"write budget":    func(o *Options) { o.WriteQPS = -1 },
		`"Shop" is not a`: func(o *Options) { o.Namespaces = []string{"Shop"} },
	} {
		options := Options{Config: &rest.Config{Host: "https://127.0.0.1:1"}, ReplicaID: "a"}
		if _, err := New(options); err != nil {
			t.Fatalf("good options: %v", err)
		}
		spoil(&options)
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
