package inspect

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

type object = map[string]any

// mockReplica serves the real page with made-up data, for what a real replica cannot be
// brought to say, or only slowly.
type mockReplica struct {
	url     string
	updates chan object

	mu sync.Mutex
	// fleet starts each stream, server is in every message, and detail is that of any target.
	fleet          []object
	server, detail object
	unhealthy      int
	// hangs makes it accept requests for data and never answer them.
	hangs bool
	// full makes it refuse streams, as a replica does at its limit.
	full bool
}

func mockEntry(group, name, look string) object {
	return object{"kind": "WorkloadEntry", "namespace": "big", "group": group, "name": name, "look": look, "failing": look == "out", "enforced": true}
}

// withGroups returns the objects, and the group of each entry as the server would list it.
func withGroups(objects []object) []object {
	groups := map[any]object{}
	for _, o := range objects {
		if o["group"] == nil {
			continue
		}
		if groups[o["group"]] == nil {
			groups[o["group"]] = object{"kind": "WorkloadGroup", "namespace": o["namespace"], "name": o["group"], "look": "healthy", "members": []object{}}
		}
		group := groups[o["group"]]
		group["members"] = append(group["members"].([]object), object{"name": o["name"], "look": o["look"]})
		if o["look"] != "healthy" {
			group["look"] = "degraded"
		}
	}
	return slices.AppendSeq(slices.Clone(objects), maps.Values(groups))
}

func startMockReplica(t *testing.T, fleet []object) *mockReplica {
	m := &mockReplica{updates: make(chan object, 1), fleet: withGroups(fleet), server: object{"replica": "mock", "replicas": []object{}}}
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(filepath.Join(harness.Root(t), "pilot", "internal", "inspect", "page"))))
	answer := func(body func() object) http.HandlerFunc {
		return func(out http.ResponseWriter, request *http.Request) { _, _ = out.Write(m.encode(request, body)) }
	}
	mux.HandleFunc("/api/targets/", answer(func() object { return m.detail }))
	mux.HandleFunc("/api/status", answer(func() object { return object{"failing": m.unhealthy} }))
	mux.HandleFunc("/api/stream", m.stream)
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	m.url = front.URL
	return m
}

func (m *mockReplica) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
}

func (m *mockReplica) encode(request *http.Request, body func() object) (encoded []byte) {
	m.change(func() {
		if !m.hangs {
			whole := object{"server": m.server}
			m.server["now"] = time.Now()
			maps.Copy(whole, body())
			encoded, _ = json.Marshal(whole)
		}
	})
	if encoded == nil {
		<-request.Context().Done()
	}
	return encoded
}

func (m *mockReplica) stream(out http.ResponseWriter, request *http.Request) {
	var full bool
	m.change(func() { full = m.full })
	if full {
		out.WriteHeader(http.StatusTooManyRequests)
		return
	}
	out.Header().Set("Content-Type", "text/event-stream")
	for next := func() object { return object{"reset": true, "changed": m.fleet} }; ; {
		fmt.Fprintf(out, "data: %s\n\n", m.encode(request, next))
		_ = http.NewResponseController(out).Flush()
		var update object
		select {
		case update = <-m.updates:
		case <-time.After(time.Second): // The page gives up on a silent stream.
		case <-request.Context().Done():
			return
		}
		next = func() object { return update }
	}
}
