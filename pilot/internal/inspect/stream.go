package inspect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

const (
	// maxWatchers bounds the open streams, as each remembers the fleet as it sent it.
	maxWatchers = 16
	// batchEvery is how long changes gather before they are sent.
	batchEvery = 250 * time.Millisecond
	// sweepEvery is how often the whole fleet is compared. An entry's group, replica and
	// revision, and a service's pods, can change while the object does not. A sweep is also the heartbeat.
	sweepEvery = 5 * time.Second
	// sendTimeout ends the stream of a reader that has stopped reading.
	sendTimeout = 30 * time.Second
)

// update is one message of a stream. The first has Reset set and holds the whole fleet.
type update struct {
	Reset   bool   `json:"reset,omitempty"`
	Changed []card `json:"changed,omitempty"`
	// Removed holds keys, as in "WorkloadEntry/shop/pay-1".
	Removed []string `json:"removed,omitempty"`
	Server  server   `json:"server"`
}

// card is an object as the page gets it.
type card struct {
	Summary
	Members []ServiceMember `json:"members,omitempty"`
}

// server is what says how far the rest of an update can be trusted.
type server struct {
	Replica   string         `json:"replica"`
	Version   string         `json:"version"`
	Now       time.Time      `json:"now"`
	Loading   bool           `json:"loading"`
	Replicas  []Member       `json:"replicas"`
	StaleView *api.StaleView `json:"staleView,omitempty"`
	// Unstored counts the objects in the write queue, and UnstoredSince dates the oldest.
	Unstored      int       `json:"unstored"`
	UnstoredSince time.Time `json:"unstoredSince,omitzero"`
}

// watcher is one open stream.
type watcher struct {
	// touched is guarded by Fleet.mu. Being a set, it is bounded however slow the reader is.
	touched sets.Set[api.Key]
	sent    map[api.Key]card
}

func (f *Fleet) watch() (*watcher, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watchers) >= maxWatchers {
		return nil, false
	}
	w := &watcher{touched: sets.New[api.Key](), sent: map[api.Key]card{}}
	f.watchers[w] = struct{}{}
	return w, true
}

func (f *Fleet) unwatch(w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, w)
}

// touch marks an object as changed and, for an entry, the services of each of its versions.
func (f *Fleet) touch(key api.Key, versions ...metav1.Object) {
	f.mu.RLock()
	watched := len(f.watchers) > 0
	f.mu.RUnlock()
	if !watched {
		return
	}
	keys := []api.Key{key}
	for _, version := range versions {
		var of mesh.Membership
		if entry, isEntry := version.(*istiov1.WorkloadEntry); isEntry {
			f.options.Ask(func(m *mesh.Mesh) { of = m.Of(entry) })
		}
		for _, service := range append(of.Selecting, of.Group) {
			if service != nil {
				keys = append(keys, service.Key)
			}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watchers {
		w.touched.Insert(keys...)
	}
}

// changes returns how the fleet differs from what w was sent: in the objects that were
// touched since, or with sweep in all.
func (f *Fleet) changes(w *watcher, sweep bool) update {
	f.mu.Lock()
	keys := w.touched
	w.touched = sets.New[api.Key]()
	f.mu.Unlock()
	if sweep {
		keys.Insert(f.keys(filter{})...)
	}

	var u update
	_, assign := f.options.Split()
	for key := range keys {
		last, wasSent := w.sent[key]
		if r := f.find(key); r != nil {
			if now := (card{f.summarize(r, assign), r.members()}); !reflect.DeepEqual(now, last) {
				w.sent[key] = now
				u.Changed = append(u.Changed, now)
			}
		} else if wasSent {
			delete(w.sent, key)
			u.Removed = append(u.Removed, key.String())
		}
	}
	return u
}

func (f *Fleet) server(loading bool) server {
	members, _ := f.options.Split()
	queue := f.options.Queue()
	s := server{
		Replica: f.options.Self, Version: f.options.Version, Now: time.Now().UTC(),
		Loading: loading, Replicas: members, Unstored: queue.Pending, StaleView: f.options.Stale(),
	}
	if len(queue.Oldest) > 0 {
		s.UnstoredSince = queue.Oldest[0].Since.UTC()
	}
	return s
}

// serveStatus is what a hidden tab asks for in place of a stream, to keep its title true.
func (f *Fleet) serveStatus(out http.ResponseWriter, _ *http.Request) {
	status := struct {
		Server    server `json:"server"`
		Unhealthy int    `json:"unhealthy"`
		Failing   int    `json:"failing"`
	}{Server: f.server(!f.options.Ready())}
	for _, summary := range f.summaries(filter{}) {
		if summary.State == StateUnhealthy && !isService(summary.Kind) {
			status.Unhealthy++
		}
		if summary.Failing {
			status.Failing++
		}
	}
	reply(out, http.StatusOK, status)
}

// serveStream sends the fleet and then its changes, as server-sent events.
func (f *Fleet) serveStream(out http.ResponseWriter, request *http.Request) {
	w, ok := f.watch()
	if !ok {
		fail(out, http.StatusTooManyRequests, fmt.Sprintf("%d streams are open already, which is the limit", maxWatchers))
		return
	}
	defer f.unwatch(w)
	out.Header().Set("Content-Type", "text/event-stream")
	if request.Method == http.MethodHead {
		return
	}
	batches := time.NewTicker(batchEvery)
	defer batches.Stop()
	var swept time.Time
	for wasLoading := false; ; {
		loading := !f.options.Ready()
		sweep := time.Since(swept) >= sweepEvery || loading != wasLoading
		u := f.changes(w, sweep)
		u.Reset = swept.IsZero()
		wasLoading = loading
		if sweep {
			swept = time.Now()
		}
		if sweep || len(u.Changed)+len(u.Removed) > 0 {
			u.Server = f.server(loading)
			if sendEvent(out, &u) != nil {
				return
			}
		}
		select {
		case <-batches.C:
		case <-request.Context().Done():
			return
		}
	}
}

func sendEvent(out http.ResponseWriter, u *update) error {
	encoded, err := json.Marshal(u)
	if err != nil {
		return err
	}
	connection := http.NewResponseController(out)
	_ = connection.SetWriteDeadline(time.Now().Add(sendTimeout)) // Without deadlines, the write below still tells.
	if _, err := fmt.Fprintf(out, "data: %s\n\n", encoded); err != nil {
		return err
	}
	return connection.Flush()
}
