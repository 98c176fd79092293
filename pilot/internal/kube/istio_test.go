package kube

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/protobuf/proto"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

// answering returns the source of ServiceEntries on a server that gives one answer.
func answering(t *testing.T, answer string) cache.ListerWatcherWithContext {
	return sourceOn(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
}

func sourceOn(t *testing.T, handler http.HandlerFunc) cache.ListerWatcherWithContext {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{Host: server.URL}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return c.ServiceEntries().followers[""].source
}

func TestAnObjectIsReadAsIstioReadsItOrWithoutWhatIstioCannotRead(t *testing.T) {
	const head = `{"kind":"ServiceEntry","metadata":{"name":"pay","managedFields":[{"manager":"kubectl"}]},`
	for name, c := range map[string]struct{ stored, readable string }{
		"plain": {stored: `"spec":{"hosts":["pay"],"resolution":"DNS","ports":[{"number":80,"targetPort":8080}]},` +
			`"status":{"conditions":[{"type":"A","observedGeneration":2,"lastProbeTime":"2026-01-02T03:04:05Z"}]}}`},
		"a newer field":      {stored: `"spec":{"hosts":["pay"],"telepathy":{"on":true}}}`},
		"both spellings":     {stored: `"status":{"conditions":[{"type":"A","observedGeneration":2,"observed_generation":2}]}}`},
		"no status":          {stored: `"spec":{"hosts":["pay"]},"status":null}`},
		"a newer enum value": {`"spec":{"hosts":["pay"],"resolution":"TELEPATHY"}}`, `"spec":{"hosts":["pay"]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.readable == "" {
				c.readable = c.stored
			}
			want := &istiov1.ServiceEntry{}
			if err := json.Unmarshal([]byte(head+c.readable), want); err != nil {
				t.Fatal(err)
			}
			read := 0
			compare := func(object runtime.Object) error {
				read++
				got := object.(*istiov1.ServiceEntry)
				if got.Name != "pay" || got.ManagedFields != nil || !proto.Equal(&got.Spec, &want.Spec) || !proto.Equal(&got.Status, &want.Status) {
					t.Errorf("got %v, want %v", got, want)
				}
				return nil
			}

			page, err := answering(t, `{"kind":"ServiceEntryList","items":[`+head+c.stored+`]}`).ListWithContext(t.Context(), metav1.ListOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if err := meta.EachListItemWithAlloc(page, compare); err != nil {
				t.Fatal(err)
			}
			if err := watchAll(t, `{"type":"ADDED","object":`+head+c.stored+`}`, compare); err != nil || read != 2 {
				t.Errorf("a list and a watch gave %d objects, and %v", read, err)
			}
		})
	}
}

func watchAll(t *testing.T, answer string, take func(runtime.Object) error) error {
	events, err := answering(t, answer).WatchWithContext(t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	return apiclient.Receive(t.Context(), events, func(event watch.Event) (bool, error) { return false, take(event.Object) })
}

func TestAWatchEndsWithTheServersErrorAndWithoutOneIfItIsCut(t *testing.T) {
	none := func(object runtime.Object) error {
		t.Errorf("got %v", object)
		return nil
	}
	if err := watchAll(t, `{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}`, none); !apierrors.IsResourceExpired(err) {
		t.Errorf("an expired watch ended with %v", err)
	}
	if err := watchAll(t, `{"type":"ADDED","object":{"metadata":{"na`, none); err != nil {
		t.Errorf("a cut watch ended with %v", err)
	}
}

func TestAnAnswerThatIsNoListDoesNotPassForAnEmptyOne(t *testing.T) {
	for _, answer := range []string{`{}`, `null`, `{"message":"sign in"}`, `{"kind":"Status","status":"Failure"}`, `{"kind":"ServiceEntryList","items":[`} {
		if page, err := answering(t, answer).ListWithContext(t.Context(), metav1.ListOptions{}); err == nil {
			t.Errorf("%s was read as %v", answer, page)
		}
	}
}

func TestAWatchThatIsCutBeforeItsAnswerSaysSo(t *testing.T) {
	source := sourceOn(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := source.WatchWithContext(t.Context(), metav1.ListOptions{}); !errors.Is(err, errUnanswered) {
		t.Errorf("got %v", err)
	}
}
