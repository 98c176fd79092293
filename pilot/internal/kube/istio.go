package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilot-status/pilot-status/pilot/internal/api/salvage"
)

// maxLogged is the most lost values that one log line names.
const maxLogged = 5

// istioSource lists and watches one of Istio's resources, so that no single object can keep the
// rest from being read. Each write of ours comes back through it, and client-go's decoders
// would take over twice as long for that.
type istioSource struct {
	request func(metav1.ListOptions) *rest.Request
	// kind is the struct that an object is decoded into.
	kind     reflect.Type
	log      *slog.Logger
	warnings rate.Sometimes
}

func newIstioSource(request func(metav1.ListOptions) *rest.Request, kind reflect.Type, log *slog.Logger) *cache.ListWatch {
	s := &istioSource{request: request, kind: kind, log: log, warnings: rate.Sometimes{Interval: time.Minute}}
	return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

func (s *istioSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := s.request(options).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	page := &metav1.List{}
	if err := json.UnmarshalRead(body, page, istioJSON); err != nil {
		return nil, err
	}
	// Any other JSON, such as a proxy's, would read as a list of nothing and empty the cache.
	if !strings.HasSuffix(page.Kind, "List") {
		return nil, fmt.Errorf("the answer is no %sList", s.kind.Name())
	}
	for i, item := range page.Items {
		if page.Items[i].Object, err = s.decode(item.Raw); err != nil {
			return nil, err
		}
	}
	return page, nil
}

func (s *istioSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	body, err := s.request(options).Stream(ctx)
	if utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
		return nil, errors.Join(errUnanswered, err)
	}
	if err != nil {
		return nil, err
	}
	events := &istioEvents{source: s, body: body, text: jsontext.NewDecoder(body, istioJSON)}
	return watch.NewStreamWatcher(events, apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}

func (s *istioSource) decode(data []byte) (runtime.Object, error) {
	object, err := s.decodeWhole(data)
	if err == nil {
		return object, nil
	}
	data, lost := salvage.Trim(data, func(part []byte) bool {
		_, err := s.decodeWhole(part)
		return err == nil
	})
	if len(lost) == 0 {
		return nil, fmt.Errorf("decode a %s: %w", s.kind.Name(), err)
	}
	s.warnings.Do(func() {
		s.log.Warn("values that cannot be read count as unset", "kind", s.kind.Name(), "count", len(lost), "first", lost[:min(len(lost), maxLogged)])
	})
	return s.decodeWhole(data)
}

func (s *istioSource) decodeWhole(data []byte) (runtime.Object, error) {
	object, _ := reflect.TypeAssert[runtime.Object](reflect.New(s.kind))
	return object, json.Unmarshal(data, object, istioJSON)
}

// istioEvents is the watch.Decoder of one watch.
type istioEvents struct {
	source *istioSource
	body   io.Closer
	text   *jsontext.Decoder
	// event is kept for its buffer.
	event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
}

func (e *istioEvents) Close() { _ = e.body.Close() }

func (e *istioEvents) Decode() (watch.EventType, runtime.Object, error) {
	err := json.UnmarshalDecode(e.text, &e.event)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "", nil, io.EOF // The connection was cut.
	case err != nil:
		return "", nil, err
	case e.event.Type == watch.Error:
		failure := &metav1.Status{}
		return watch.Error, failure, json.Unmarshal(e.event.Object, failure)
	}
	object, err := e.source.decode(e.event.Object)
	return e.event.Type, object, err
}

// istioJSON passes over managed fields, which no cache keeps.
var istioJSON = json.WithUnmarshalers(json.JoinUnmarshalers( //nolint:gochecknoglobals // It never changes, and caches what it learns of types.
	json.UnmarshalFromFunc(func(d *jsontext.Decoder, _ *[]metav1.ManagedFieldsEntry) error { return d.SkipValue() }),
	json.UnmarshalFunc(unmarshalMessage),
))

// message is a spec or a status.
type message interface {
	proto.Message
	json.Unmarshaler
}

// unmarshalMessage gives what Istio's own method gives. That takes three times as long, so it gets only what
// protojson refuses, such as the fields of a newer Istio.
func unmarshalMessage(data []byte, m message) error {
	if protojson.Unmarshal(data, m) == nil {
		return nil
	}
	proto.Reset(m)
	return m.UnmarshalJSON(data)
}
