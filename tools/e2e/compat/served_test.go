package compat

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/faultproxy"
)

// addJSON adds the path and the type of each field.
func (s surface) addJSON(t *testing.T, source, text string) {
	t.Helper()
	var decoded any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatalf("%s: %v in %q", source, err, text)
	}
	eachLeaf("", decoded, func(path string, leaf any) {
		field := strings.TrimRight(path[strings.LastIndex(path, ".")+1:], "[]")
		s.add(field, "%s %s %s", source, path, strings.Replace(fmt.Sprintf("%T", leaf), "float64", "number", 1))
	})
}

// addMetrics adds each metric's type and labels, and the label values of gauges, which are exported from the start.
func (s surface) addMetrics(metrics sandbox.Metrics) {
	namesOfObjects := []string{"version", "namespace", "name", "group"}
	for name, family := range metrics {
		if !strings.HasPrefix(name, "pilot_status_") {
			continue
		}
		s.add(name, "metric %s is a %s", name, strings.ToLower(family.GetType().String()))
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				s.add(name, "metric %s has %s", name, label.GetName())
				if family.GetType() == dto.MetricType_GAUGE && !slices.Contains(namesOfObjects, label.GetName()) {
					s.add(label.GetValue(), "metric %s has %s=%s", name, label.GetName(), label.GetValue())
				}
			}
		}
	}
}

// addRoute adds the status and media type at a path, and the fields of its JSON or of its first server-sent event.
func (s surface) addRoute(t *testing.T, name, url string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	harness.Must(t, err)
	response, err := new(http.Transport).RoundTrip(request)
	harness.Must(t, err)
	defer response.Body.Close()
	media, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	s.add("", "%s answers %d %s", name, response.StatusCode, media)
	if media != "application/json" && media != "text/event-stream" {
		return
	}
	for body := bufio.NewReader(response.Body); ; {
		line, err := body.ReadString('\n')
		if data := strings.TrimPrefix(line, "data: "); strings.HasPrefix(data, "{") {
			s.addJSON(t, name, data)
			return
		}
		harness.Must(t, err)
	}
}

func TestNoRouteFieldOrMetricIsLost(t *testing.T) {
	t.Parallel()
	m := restore(t, "testdata/format-2")
	ca := harness.NewCA(t)
	cert := ca.Issue("127.0.0.1")
	server := m.serve("--metrics-per-entry", "--gateway-status", "--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile)

	// Some fields and counters appear only after a repair, a refused token, or a write that is stuck.
	m.Entry("tcp").RemoveCondition(harness.Healthy)
	harness.Agent(t,
		"--server", server.SecureGRPCAddr, "--ca-file", ca.File, "--token-file", harness.WriteFile(t, "token", m.Token("anyone", "elsewhere")),
		"--namespace", m.Namespace, "--entry=host", "--probe", "http://"+m.app.Addr,
	)
	server.Proxy.Inject(faultproxy.Fault{Match: faultproxy.All(faultproxy.StatusWrite, faultproxy.Name("floored")), Status: http.StatusForbidden})
	m.Entry("floored").Patch(`spec: {weight: 2}`)

	found := surface{}
	broken := harness.WriteFile(t, "broken.yaml", `{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: a}, spec: {host: x}}`)
	for name, args := range map[string][]string{
		"probe":    {"probe", "bad", "--allow-cidr=127.0.0.0/8"},
		"probe ok": {"probe", "tcp", "--allow-cidr=127.0.0.0/8"},
		"validate": {"validate", "-f", broken},
	} {
		found.addJSON(t, name+" -o json", m.CLI(append(args, "-o", "json")...).Stdout)
	}
	var list struct{ APIVersion, Kind string }
	var items struct {
		Items []struct{ APIVersion, Kind string }
	}
	listed := []byte(m.CLI("get", "-o", "json").Stdout)
	harness.Must(t, errors.Join(json.Unmarshal(listed, &list), json.Unmarshal(listed, &items)))
	for _, item := range items.Items {
		found.add("", "get -o json is a %v of %v", list, item)
	}

	look := func() error {
		found.addMetrics(server.Metrics())
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			found.addRoute(t, path, "http://"+server.MonitoringAddr+path)
		}
		for _, path := range []string{
			"/", "/debug/pprof/", "/debug/pprof/heap", "/api/stream", "/api/targets", "/api/history", "/api/queue", "/api/shards",
			"/api/status", "/api/targets?format=table&state=held&kind=WorkloadEntry&ns=NAMESPACE&name=floored",
			"/api/targets/WorkloadEntry/NAMESPACE/floored", "/api/targets/WorkloadEntry/NAMESPACE/host",
			"/api/targets/WorkloadEntry/NAMESPACE/missing", "/api/targets/WorkloadGroup/NAMESPACE/web",
			"/api/targets/IstioGateway/NAMESPACE/edge", "/api/targets/Gateway/NAMESPACE/east",
		} {
			found.addRoute(t, path, "http://"+server.DebugAddr+strings.Replace(path, "NAMESPACE", m.Namespace, 1))
		}
		return found.covers(t, "served")
	}
	if recording() {
		time.Sleep(10 * time.Second) // There is no list yet of what to wait for.
	}
	harness.Eventually(t, look)
}
