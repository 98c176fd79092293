package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
)

func member(labels string) string {
	return `{"apiVersion": "networking.istio.io/v1", "kind": "WorkloadEntry", "metadata": {"namespace": "shop", "name": "pay-1", "labels": {` + labels + `},
		"annotations": {"proxy.istio.io/health-checks-enabled": "true"}}, "spec": {"address": "192.0.2.1", "labels": {"app": "pay"}},
		"status": {"conditions": [{"type": "Healthy", "status": "True", "reason": "ProbeSucceeded"}]}}`
}

// serveOneService returns the kubeconfig of an API server with a service whose stored roll-up lags, and which never changes.
func serveOneService(t *testing.T, memberChanges <-chan string) string {
	items := map[string]string{
		"workloadentries": member(""),
		"serviceentries": `{"metadata": {"namespace": "shop", "name": "pay", "annotations": {"proxy.istio.io/health-checks-enabled": "true"}},
			"spec": {"resolution": "STATIC", "workloadSelector": {"labels": {"app": "pay"}}},
			"status": {"conditions": [{"type": "Healthy", "status": "True", "reason": "Degraded", "message": "7 of 8 healthy"}]}}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		resource := path.Base(request.URL.Path)
		if !request.URL.Query().Has("watch") {
			fmt.Fprintf(out, `{"items": [%s]}`, items[resource])
			return
		}
		if resource == "workloadentries" {
			for change := range memberChanges {
				fmt.Fprintf(out, `{"type": "MODIFIED", "object": %s}`, change)
				out.(http.Flusher).Flush()
			}
		}
		<-request.Context().Done()
	}))
	return kubeconfigFor(t, server)
}

// kubeconfigFor also closes the server when the test ends.
func kubeconfigFor(t *testing.T, server *httptest.Server) string {
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

func TestAWatchOfServicesFollowsTheirMembers(t *testing.T) {
	changes := make(chan string, 1)
	defer close(changes)
	printed, out := io.Pipe()
	defer printed.Close()
	root := newRoot(&app{name: programName, out: display.New(out), notes: display.New(out)})
	root.SetArgs([]string{"get", "services", "-n", "shop", "--watch", "--no-headers", "--kubeconfig", serveOneService(t, changes)})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	go func() { out.CloseWithError(root.ExecuteContext(ctx)) }()
	lines := bufio.NewScanner(printed)
	expect := func(want string) {
		t.Helper()
		lines.Scan()
		if got := strings.Join(strings.Fields(lines.Text()), " "); got != want {
			t.Fatalf("got %q, %v; want %q", got, lines.Err(), want)
		}
	}
	expect("pay ServiceEntry Healthy ProbeSucceeded - - 1/1 enforced 1 of 1 healthy")
	changes <- member(`"istio.io/draining": "by-hand"`)
	expect("pay ServiceEntry Unhealthy NoReadyReplicas - - 0/1 enforced 0 of 1 healthy")
}
