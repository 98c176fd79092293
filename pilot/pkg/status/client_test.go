package status

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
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
