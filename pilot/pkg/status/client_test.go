package status

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"
	"google.golang.org/grpc/test/bufconn"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

func serverOf(t *testing.T, prefix string, answer http.HandlerFunc) restServer {
	local := httptest.NewServer(answer)
	t.Cleanup(local.Close)
	server, err := newRESTServer(&rest.Config{Host: local.URL + prefix}, local.Client())
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func TestANameThatMakesNoRequestIsRefusedAndNoOutage(t *testing.T) {
	server, err := newRESTServer(&rest.Config{Host: "127.0.0.1:1"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"", "a/b", "a%", ".."} {
		if _, err := server.get(t.Context(), schema.GroupVersionResource{Version: "v1", Resource: "things"}, nameOf(name)); classify(err) != refused {
			t.Errorf("%q: %v counts as %s", name, err, classify(err))
		}
	}
}

func TestAPatchGoesToItsObjectBehindAProxysPrefix(t *testing.T) {
	server := serverOf(t, "/clusters/east/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"metadata":{"name":"`+r.URL.Path+`"}}`)
	})
	core, custom := schema.GroupVersionResource{Version: "v1", Resource: "things"}, schema.GroupVersionResource{Group: "g.io", Version: "v2", Resource: "things"}
	for _, c := range []struct {
		resource schema.GroupVersionResource
		name     types.NamespacedName
		of       section
		want     string
	}{
		{core, types.NamespacedName{Namespace: "shop", Name: "a"}, statusSection, "/api/v1/namespaces/shop/things/a/status"},
		{custom, types.NamespacedName{Namespace: "shop", Name: "a"}, metadataSection, "/apis/g.io/v2/namespaces/shop/things/a"},
		{custom, types.NamespacedName{Name: "what? a#b"}, statusSection, "/apis/g.io/v2/things/what? a#b/status"},
	} {
		reply, err := server.patch(t.Context(), c.resource, c.name, c.of, []byte("{}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := reply.GetName(); got != "/clusters/east"+c.want {
			t.Errorf("%v went to %s, want %s behind the prefix", c.name, got, c.want)
		}
	}
}

func TestAFailureKeepsItsCodeItsExplanationAndItsDelay(t *testing.T) {
	for name, c := range map[string]struct {
		code             int
		retryAfter, body string
		want             outcome
		says             string
		seconds          int
	}{
		"explained":    {422, "", `{"kind":"Status","status":"Failure","code":422,"message":"no such port"}`, refused, "no such port", 0},
		"a conflict":   {409, "", `{"kind":"Status","status":"Failure","code":409,"reason":"Conflict","message":"modified"}`, conflict, "modified", 0},
		"throttled":    {429, "7", `{"kind":"Status","status":"Failure","code":429,"message":"busy"}`, throttled, "busy", 7},
		"plain text":   {429, "2", "Too many requests", throttled, "too many requests", 2},
		"from a proxy": {502, "", "<html>", unreachable, "502 Bad Gateway", 0},
	} {
		server := serverOf(t, "", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.code)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := server.get(t.Context(), schema.GroupVersionResource{Version: "v1", Resource: "things"}, nameOf("a"))
		seconds, _ := apierrors.SuggestsClientDelay(err)
		if classify(err) != c.want || !strings.Contains(err.Error(), c.says) || seconds != c.seconds {
			t.Errorf("%s: %q counts as %s, with a delay of %d s", name, err, classify(err), seconds)
		}
	}
}

func TestWritesLeaveAServerThatHangsThoughAWatchKeepsItsConnection(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		type hangs struct{}
		var connections atomic.Int32
		listener := bufconn.Listen(1 << 16)
		local := &httptest.Server{Listener: listener, EnableHTTP2: true, Config: &http.Server{
			ReadHeaderTimeout: time.Minute,
			ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
				return context.WithValue(ctx, hangs{}, connections.Inc() == 1)
			},
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/watch" {
					_ = http.NewResponseController(w).Flush()
				}
				if r.Context().Value(hangs{}).(bool) {
					<-r.Context().Done()
				}
				_, _ = io.WriteString(w, "{}")
			}),
		}}
		local.StartTLS()
		defer local.Close()
		server, err := newRESTServer(&rest.Config{
			Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{Insecure: true},
			Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) },
		}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer server.hangUp()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.host+"/watch", http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		watch, err := server.client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer watch.Body.Close()
		write := func() error {
			_, err := server.patch(t.Context(), schema.GroupVersionResource{Version: "v1", Resource: "things"}, nameOf("a"), statusSection, []byte("{}"))
			return err
		}
		if first, second := write(), write(); !errors.Is(first, context.DeadlineExceeded) || second != nil {
			t.Errorf("got %v and then %v, want a timeout and a success", first, second)
		}
	})
}
