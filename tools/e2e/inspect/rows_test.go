package inspect

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// overlapping has orders-0 to orders-2 in the ServiceEntry orders and in a Service with two pods. The last
// two are also in a group, and in a second ServiceEntry.
const overlapping = `
{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: new}, spec: {template: {labels: {age: new}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: mixed}, spec: {selector: {app: orders}, ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: mixed, labels: {kubernetes.io/service-name: mixed}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}, {addresses: [192.0.2.2]}, {addresses: [192.0.2.3], conditions: {ready: false}}]`

func TestThePagesRowsAreThoseOfGetServices(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	env.Apply(overlapping)
	for name, selector := range map[string]string{"orders": "app: orders", "canary": "age: new", "retired": "app: retired", "empty": "app: none"} {
		env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: %[1]s, annotations: {proxy.istio.io/health-checks-enabled: "true"}},
			spec: {hosts: [%[1]s.example.com], resolution: STATIC, ports: [{name: http, number: 80}], workloadSelector: {labels: {%[2]s}}}}`, name, selector)
	}
	targets := map[string]*harness.Target{}
	for name, labels := range map[string]string{"orders-0": "app: orders", "orders-1": "app: orders, age: new", "orders-2": "app: orders, age: new", "retired-0": "app: retired"} {
		targets[name] = harness.HTTP(t)
		env.ProbedEntry(name, targets[name]).Patch(`spec: {labels: {%s}}`, labels)
	}
	env.Entry("retired-0").Annotate("pilot-status/drain", "gone")
	servers := []*harness.Server{env.Serve("--replica-id", "one"), env.Serve("--replica-id", "two")}
	env.Entry("orders-0").WaitHealthy()
	targets["orders-0"].SetStatus(http.StatusInternalServerError)

	b := openBrowser(t, "about:blank")
	for _, server := range servers {
		b.do(chromedp.Navigate("http://" + server.DebugAddr + "/"))
		b.await(textOf(".heading"), `\A.* empty 0 of 0 .*\n.* retired 0 of 1 .*\n.* mixed 4 of 5 .*\n.* orders 2 of 3 .*\n.* canary 2 of 2 .*\n.*Group new 2 of 2 .*\z`)
		harness.Eventually(t, func() error {
			page := sortedRows(b.eval(textOf(".heading")), `· (\w+) (\S+) (\d+) of (\d+)`, "$2 $1 $3/$4")
			listed := sortedRows(env.CLI("get", "services").Stdout, `^(\S+) +(\w+) .* (\d+/\d+) `, "$1 $2 $3")
			if !slices.Equal(page, listed) {
				return fmt.Errorf("%s shows %q, and get services %q", server.ReplicaID, page, listed)
			}
			return nil
		})
	}

	// The two services with nothing in rotation count, and so does the member that is out, once.
	b.await(textOf("#filters button.unhealthy")+` + document.title`, `^3 Unhealthy3 unhealthy`)
	awaitMatch(t, func() string { return servers[1].Debug("/api/status") }, `"failing":3`)
	b.do(chromedp.Click("#filters .unhealthy"))
	b.await(textOf(".tile"), `\Aempty Down .*\nretired-0 Drained .*\norders-0 Out .*\norders-0 Out .*\z`)
	b.do(chromedp.Click("#filters .all"))

	b.search("retired.example.com" + kb.Enter)
	b.await(textOf("#detail"), `retired Close Down`, `istiod routes to 0 of its 1 member`, `retired-0 Drained`)
	b.search("mixed" + kb.Enter)
	b.await(textOf("#detail"), `mixed Close Degraded`, `2 of its 3 members, and to 2 ready pods`, `orders-0 Out orders-1 Passing`)
}

// sortedRows rewrites each line that matches a pattern.
func sortedRows(text, pattern, template string) []string {
	var rows []string
	row := regexp.MustCompile(pattern)
	for line := range strings.Lines(text) {
		if match := row.FindStringSubmatchIndex(line); match != nil {
			rows = append(rows, string(row.ExpandString(nil, template, line, match)))
		}
	}
	return slices.Sorted(slices.Values(rows))
}
