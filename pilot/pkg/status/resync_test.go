package status

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAResyncStoresEveryValueThatWasMissedABatchAtATime(t *testing.T) {
	inWorld(t, Options{QPS: 1e6}, func(_ *testing.T, w *world, p *Producer) {
		const objects = 3*resyncBatch + 1
		w.with(func() { w.latency = 0 })
		allowedAt := time.Now().Add(time.Second)
		for i := range objects {
			name := fmt.Sprint("missed", i)
			value := want(w.create(name), "Ours", "x")
			value.Allowed = func(metav1.Object) bool { return time.Now().After(allowedAt) }
			p.Set(nameOf(name), value)
		}
		after(resyncPeriod - time.Millisecond)
		w.expectWrites(0)
		after(resyncPause)
		w.expectWrites(resyncBatch)
		after(time.Second)
		w.expectWrites(objects)
	})
}
