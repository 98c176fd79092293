package gateways

import (
	"fmt"
	"log/slog"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

func TestPodIndexesAreBoundedAndOneInUseIsKept(t *testing.T) {
	c, err := kube.New(&rest.Config{Host: "127.0.0.1:1"}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	f := newFinder(&Options{Cluster: c}, kube.NewWorklist[api.Key]())
	use := func(key string) any {
		f.selectPods("", []kube.Label{kube.NewLabel(key, "")})
		index, _ := f.indexes.Get(key)
		return index
	}
	first := use("app")
	for i := range 2 * maxIndexes {
		use(fmt.Sprint("key", i))
		if use("app") != first || f.indexes.Len() > maxIndexes {
			t.Fatalf("after %d other keys there are %d indexes, or that of app is a new one", i+1, f.indexes.Len())
		}
	}
}
