package inspect

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheDebugAddressAnswersOnlyWhatItShould(t *testing.T) {
	w := newWorld()
	w.store(entry("shop", "vm"), failing())
	for _, test := range []struct {
		method, url, site string
		code              int
		body              string
	}{
		{url: "http://localhost:9/", code: 200, body: "<title>pilot-status"},
		{url: "http://LOCALHOST/link.js", code: 200, body: "EventSource"},
		{url: "http://[::1]:9/api/targets?ns=shop", code: 200, body: `"name":"vm"`},
		{url: "http://127.0.0.1:9/api/targets?ns=web", code: 200, body: `"targets":[]`},
		{url: "http://localhost/api/targets?format=table", code: 200, body: "NAMESPACE   KIND"},
		{url: "http://localhost/api/targets?state=up", code: 400, body: "unknown state"},
		{url: "http://localhost" + DetailPath(entry("shop", "vm")), code: 200, body: `"reason":"Timeout"`},
		{url: "http://localhost/api/targets/workloadentry/shop/%3Cb%3E", code: 404, body: `shop/\u003cb\u003e does not exist`},
		{url: "http://localhost/api/targets/Pod/shop/vm", code: 400, body: "unknown kind"},
		{url: "http://localhost/api/queue", code: 200, body: `"oldest":[]`},
		{url: "http://localhost/api/queue", code: 200, body: `{"answeredBy":"a","pending":0,"contested":0,`},
		{url: "http://localhost/api/history?ns=web", code: 200, body: `{"answeredBy":"a","transitions":[]}`},
		{url: "http://localhost/nothing", code: 404, body: "/api/targets"},
		{url: "http://localhost/debug/pprof/", code: 200, body: "heap"},
		{url: "http://localhost/debug/pprof/goroutine?debug=1", code: 200, body: "goroutine profile"},
		{url: "http://localhost/debug/pprof/nothing", code: 404, body: "no such profile"},
		{url: "http://localhost/debug/pprof/profile?seconds=9999", code: 400, body: "from 1 to 300"},
		{url: "http://localhost/api/targets", method: http.MethodPost, code: 405, body: "read-only"},
		{url: "http://rebound.example/api/targets", code: 403, body: "localhost"},
		{url: "http://127.0.0.1.example:9/", code: 403, body: "localhost"},
		{url: "http://localhost.example/", code: 403, body: "localhost"},
		{url: "http://localhost/", site: "cross-site", code: 200, body: "<title>"},
		{url: "http://localhost/debug/pprof/profile", site: "cross-site", code: 403, body: "other sites"},
	} {
		request := httptest.NewRequestWithContext(t.Context(), test.method, test.url, http.NoBody)
		request.Header.Set("Sec-Fetch-Site", test.site)
		got := httptest.NewRecorder()
		w.Handler().ServeHTTP(got, request)
		if got.Code != test.code || !strings.Contains(got.Body.String(), test.body) {
			t.Errorf("%+v: got %d %.200s", test, got.Code, got.Body)
		}
		if policy := got.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the content policy is %q", test.url, policy)
		}
	}

	got := httptest.NewRecorder()
	onPodIP := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
	w.Handler().ServeHTTP(got, httptest.NewRequestWithContext(onPodIP, http.MethodGet, "http://status.example/", http.NoBody))
	if got.Code != http.StatusOK {
		t.Errorf("an address that is not on loopback refused its own name: %d", got.Code)
	}
}

func TestStreamsSendOnlyChangesAndAreLimited(t *testing.T) {
	w := newWorld()
	w.store(entry("shop", "steady"), passing())
	w.store(entry("shop", "vm"), passing())
	debug := httptest.NewServer(w.Handler())
	t.Cleanup(debug.Close)
	open := func(want int) *bufio.Scanner {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, debug.URL+"/api/stream", http.NoBody)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil || response.StatusCode != want {
			t.Fatalf("got %v, %v; want %d", response, err, want)
		}
		t.Cleanup(func() { _ = response.Body.Close() })
		return bufio.NewScanner(response.Body)
	}
	stream := open(http.StatusOK)
	next := func() update {
		t.Helper()
		for stream.Scan() {
			var u update
			if json.Unmarshal([]byte(strings.TrimPrefix(stream.Text(), "data: ")), &u) == nil && len(u.Changed)+len(u.Removed) > 0 {
				return u
			}
		}
		t.Fatalf("the stream ended: %v", stream.Err())
		return update{}
	}
	if first := next(); !first.Reset || len(first.Changed) != 2 || first.Server.Replica != "a" {
		t.Errorf("the first update is %+v", first)
	}
	w.store(entry("shop", "vm"), failing())
	if u := next(); u.Reset || len(u.Changed) != 1 || u.Changed[0].Name != "vm" {
		t.Errorf("after one flip: %+v", u)
	}
	w.remove(entry("shop", "vm"), nil)
	if u := next(); !cmp.Equal(u.Removed, []string{"WorkloadEntry/shop/vm"}) {
		t.Errorf("after a deletion: %+v", u)
	}
	for range maxWatchers - 1 {
		open(http.StatusOK)
	}
	open(http.StatusTooManyRequests)
}
