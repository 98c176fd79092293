package gateways

import (
	"log/slog"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

func TestAPodIndexLastsAsLongAsAGatewayUsesIt(t *testing.T) {
	c, err := kube.New(&rest.Config{Host: "127.0.0.1:1"}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	indexes := newPodIndexes()
	evaluate := func(name string, keys ...string) {
		gateway := api.Key{Name: name}
		indexes.during(gateway, func() {
			for _, key := range keys {
				indexes.use(gateway, c.Pods(), key)
			}
		})
	}
	evaluate("a", "app")
	first := indexes.byKey["app"]
	evaluate("a", "app")
	evaluate("b", "app")
	for _, key := range []string{"x", "y", "z"} {
		evaluate("a", key)
	}
	if len(indexes.byKey) != 2 || indexes.byKey["app"] != first {
		t.Errorf("the indexes are %v, want z and the first of app", indexes.byKey)
	}
	evaluate("a")
	evaluate("b")
	if len(indexes.byKey)+len(indexes.used) != 0 {
		t.Errorf("%+v is left without any Gateway", indexes)
	}
}
