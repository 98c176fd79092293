package sandbox

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// maxEvents stands in for the expiry of Events.
const maxEvents = 10_000

// eventStore gives the embedded API server as much of Events as pilot-status uses: create, and list by field.
type eventStore struct {
	mu     sync.Mutex
	events []corev1.Event
}

func (s *eventStore) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1/namespaces/{namespace}/events", s.create)
	mux.HandleFunc("GET /api/v1/namespaces/{namespace}/events", s.list)
	mux.HandleFunc("GET /api/v1/events", s.list)
	return mux
}

func (s *eventStore) create(out http.ResponseWriter, request *http.Request) {
	var event corev1.Event
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &event)
	}
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	event.Namespace = request.PathValue("namespace")
	s.mu.Lock()
	s.events = append(s.events, event)
	s.events = s.events[max(0, len(s.events)-maxEvents):]
	s.mu.Unlock()
	reply(out, http.StatusCreated, "Event", &event)
}

func (s *eventStore) list(out http.ResponseWriter, request *http.Request) {
	selector, err := fields.ParseSelector(request.URL.Query().Get("fieldSelector"))
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	namespace := request.PathValue("namespace")
	var list corev1.EventList
	s.mu.Lock()
	for _, event := range s.events {
		values := fields.Set{
			"source":              event.Source.Component,
			"involvedObject.kind": event.InvolvedObject.Kind,
			"involvedObject.uid":  string(event.InvolvedObject.UID),
		}
		if (namespace == "" || namespace == event.Namespace) && selector.Matches(values) {
			list.Items = append(list.Items, event)
		}
	}
	s.mu.Unlock()
	reply(out, http.StatusOK, "EventList", &list)
}

func reply(out http.ResponseWriter, status int, kind string, object runtime.Object) {
	object.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	out.Header().Set("Content-Type", runtime.ContentTypeJSON)
	out.WriteHeader(status)
	_ = json.NewEncoder(out).Encode(object) // Only the client can fail, by hanging up.
}
