package debugport

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAddressesAreTakenAsServeTakesThem(t *testing.T) {
	for address, want := range map[string]string{
		":15115":                  "http://127.0.0.1:15115",
		"[::1]:15115":             "http://[::1]:15115",
		"http://localhost:15115/": "http://localhost:15115",
		"localhost":               "",
		"file:///etc":             "",
	} {
		if got, err := At(address); got.URL != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", address, got.URL, err, want)
		}
	}
}

func TestAnotherServersAnswerIsNoDetail(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	defer server.Close()
	_, err := Replica{URL: server.URL}.Detail(t.Context(), api.Key{Kind: api.KindEntry, Namespace: "shop", Name: "pay"})
	if err == nil || !strings.Contains(err.Error(), "is not the debug address") {
		t.Errorf("got %v", err)
	}
}
