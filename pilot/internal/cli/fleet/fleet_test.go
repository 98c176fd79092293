package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
)

// cluster is an API server that answers each list of a resource with all of its items, and counts them.
type cluster struct {
	items map[string][]string

	mu       sync.Mutex
	requests map[string]int
}

func (c *cluster) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	resource := path.Base(request.URL.Path)
	c.requests[resource]++
	out.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(out, `{"apiVersion": "v1", "kind": "List", "items": [%s]}`, strings.Join(c.items[resource], ","))
}

// threeServices serves ServiceEntries of which the first has one ready pod, the next two, and so on.
func threeServices(t *testing.T) (*cluster, *Client) {
	c := &cluster{items: map[string][]string{}, requests: map[string]int{}}
	add := func(resource, name, metadata, rest string) {
		c.items[resource] = append(c.items[resource], fmt.Sprintf(`{"metadata": {"namespace": "shop", "name": %q, "uid": %[1]q%s}, %s}`, name, metadata, rest))
	}
	for i := range 3 {
		app := fmt.Sprint("app-", i)
		labels := fmt.Sprintf(`"labels": {"team": "pay", "app": %q}`, app)
		add("serviceentries", app, "", `"spec": {"workloadSelector": {`+labels+`}}`)
		add("workloadentries", app+"-vm", "", `"spec": {"address": "192.0.2.1", `+labels+`}`)
		add("events", app+"-event", "", fmt.Sprintf(`"involvedObject": {"uid": %q}`, app))
		for pod := range i + 1 {
			add("pods", fmt.Sprint(app, "-", pod), ", "+labels, `"status": {"podIP": "192.0.2.2", "conditions": [{"type": "Ready", "status": "True"}]}`)
		}
	}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	client, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return c, client
}

func TestAllServicesCostOneRequestForEachResource(t *testing.T) {
	c, client := threeServices(t)
	listing, err := client.List(t.Context(), Selection{Kind: Services, Namespace: "shop"})
	if err != nil || len(listing.Objects) != 3 {
		t.Fatalf("got %v, %v", listing, err)
	}
	around := client.Around(t.Context(), listing)
	events, eventsErr := client.Events(t.Context(), "shop", listing.Objects, "")
	for _, err := range []error{eventsErr, around.ReadEntries(t.Context()), around.ReadPods(t.Context(), listing.Objects)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for i, service := range listing.Objects {
		client.CallerLabels(t.Context(), "shop")
		if view := around.View(service.Key); view.Tally.Pods != i+1 || len(view.Members) != 1 || len(events[service.GetUID()]) != 1 {
			t.Errorf("%s has %d pods, %d members and %d Events", service, view.Tally.Pods, len(view.Members), len(events[service.GetUID()]))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for resource, n := range c.requests {
		if n != 1 {
			t.Errorf("%s was read %d times", resource, n)
		}
	}
}

func TestASelectionOfSomeEntriesDoesNotStandForAll(t *testing.T) {
	for want, s := range map[int][]Selection{1: {{}}, 2: {{Labels: "app=app-1"}, {Names: []string{"app-1-vm"}}}} {
		for _, selection := range s {
			c, client := threeServices(t)
			selection.Kind, selection.Namespace = Entries, "shop"
			listing, err := client.List(t.Context(), selection)
			if err != nil {
				t.Fatal(err)
			}
			around := client.Around(t.Context(), listing)
			if err := around.ReadEntries(t.Context()); err != nil || len(around.Entries.Objects) != 3 {
				t.Fatalf("%+v: got %v, %v", selection, around.Entries, err)
			}
			c.mu.Lock()
			if got := c.requests["workloadentries"]; got != want {
				t.Errorf("%+v: the entries were read %d times, want %d", selection, got, want)
			}
			c.mu.Unlock()
		}
	}
}
