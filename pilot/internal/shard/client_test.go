package shard

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestListMembersGoesByTheServersClock(t *testing.T) {
	serverNow := time.Now().Add(-time.Hour)
	lease := func(options Options, age time.Duration) coordinationv1.Lease {
		options.Namespace = "istio-system"
		self, _ := newIdentity(options, "")
		lease := self.renewed(nil, options.ID == "blind", "", time.Now())
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{Time: new(metav1.NewTime(serverNow.Add(-age)))}}
		return *lease
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", serverNow.UTC().Format(http.TimeFormat))
		_ = json.NewEncoder(w).Encode(coordinationv1.LeaseList{Items: []coordinationv1.Lease{
			lease(Options{ID: "narrow", Scope: []string{"shop"}}, 0),
			lease(Options{ID: "blind"}, 2*time.Second),
			lease(Options{ID: "dead"}, time.Minute),
			lease(Options{ID: "canary", Revision: "canary"}, 0),
		}})
	}))
	defer server.Close()
	got, err := ListMembers(t.Context(), &rest.Config{Host: server.URL}, "istio-system", "")
	want := []Member{{ID: "blind", Blind: true}, {ID: "narrow", Scope: []string{"shop"}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; members (-want +got):\n%s", err, diff)
	}
}

func TestLeasesHaveAConnectionOfTheirOwn(t *testing.T) {
	peers := make(chan string, 2)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { peers <- r.RemoteAddr }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	config := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	response, err := shared.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	shard, err := New(config, Options{ID: "a", Namespace: "istio-system"})
	if err != nil {
		t.Fatal(err)
	}
	defer shard.hangUp()
	_ = shard.leases.Delete(t.Context(), "any", metav1.DeleteOptions{})
	if first, second := <-peers, <-peers; first == second {
		t.Errorf("both requests came from %s", first)
	}
}
