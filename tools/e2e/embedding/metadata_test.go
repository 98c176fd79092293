package embedding_test

import (
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func TestAHostSetsAndRemovesTheMetadataOfAService(t *testing.T) {
	const key = "example.com/note"
	env := harness.Full(t)
	env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: pay, annotations: {%[1]s: old}, labels: {%[1]s: old}}, spec: {ports: [{port: 80}]}}`, key)
	s, err := server.New(server.Options{Config: env.Cluster.Config, ReplicaID: "host", Namespaces: []string{env.Namespace}, LeaseNamespace: env.Namespace})
	harness.Must(t, err)
	producer, err := s.NewProducer(schema.GroupVersionResource{Version: "v1", Resource: "services"}, server.Namespaced)
	harness.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = s.Run(t.Context()) })
	harness.Eventually(t, func() error {
		if !s.Ready() {
			return fmt.Errorf("the server of %s is not ready", env.Namespace)
		}
		return nil
	})

	service := env.Object("v1", "services", "pay")
	// The first removal has no reply of an earlier write to go by, only the cache.
	for _, value := range []*string{nil, new("new"), nil} {
		wanted := map[string]*string{key: value}
		producer.Set(types.NamespacedName{Namespace: env.Namespace, Name: "pay"}, status.Value{UID: service.Get().GetUID(), Annotations: wanted, Labels: wanted})
		service.WaitUntil(func(stored *unstructured.Unstructured) error {
			for _, metadata := range []map[string]string{stored.GetAnnotations(), stored.GetLabels()} {
				if got, present := metadata[key]; present != (value != nil) || present && got != *value {
					return fmt.Errorf("it has %v", metadata)
				}
			}
			return nil
		})
	}
}
