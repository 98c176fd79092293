package inspect

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

// With SCREENSHOTS set to a folder, this leaves pictures of a real fleet there. light.png is docs/images/fleet.png.
func TestScreenshots(t *testing.T) {
	folder := os.Getenv("SCREENSHOTS")
	if folder == "" {
		t.Skip("set SCREENSHOTS to a folder to take them")
	}
	env := harness.Full(t)
	targets := map[string]*harness.Target{}
	for g, group := range []struct {
		namespace, name string
		members         int
	}{{"shop", "payments", 8}, {"shop", "checkout", 7}, {"shop", "catalog", 24}, {"data", "orders-db", 3}, {"data", "cache", 4}, {"billing", "invoices", 4}} {
		env := env.In(group.namespace)
		env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadGroup, metadata: {name: %s}, spec: {template: {},
			probe: {periodSeconds: 2, timeoutSeconds: 2, httpGet: {port: 18080, path: /healthz}}}}`, group.name)
		env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: %[1]s}, spec: {hosts: [%[1]s.example.com],
			resolution: STATIC, ports: [{name: http, number: 18080}], workloadSelector: {labels: {app: %[1]s}}}}`, group.name)
		for i := 1; i <= group.members; i++ {
			name := fmt.Sprintf("%s-%d", group.name, i)
			targets[name] = harness.NewTarget(t, target.Options{Addr: fmt.Sprintf("127.20.%d.%d:18080", g+1, 10+i)})
			env.Apply(`{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, spec: {address: %[1]s, labels: {app: %[3]s}}, metadata: {name: %[2]s,
				annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/group: %[3]s}}}`, targets[name].Host, name, group.name)
		}
	}
	env.In("shop").Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, spec: {hosts: [rates.example.com], resolution: STATIC,
		ports: [{name: http, number: 18080}], endpoints: [{address: 127.20.1.11}, {address: 127.20.1.12}, {address: 127.20.8.1}]},
		metadata: {name: rates, annotations: {proxy.istio.io/health-checks-enabled: "true"}}}`)
	edge, data := env.In("edge"), env.In("data")
	edge.Apply(`{apiVersion: networking.istio.io/v1, kind: Gateway, spec: {selector: {app: ingress}}, metadata: {name: ingress,
		annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: "http://:18080/"}}}`)
	for i := range 2 {
		pod := harness.NewTarget(t, target.Options{Addr: fmt.Sprintf("127.20.9.%d:18080", 11+i)})
		edge.CreatePod(harness.Pod{Name: fmt.Sprint("ingress-", i), Labels: map[string]string{"app": "ingress"}, IP: pod.Host}).
			PatchStatus(`status: {containerStatuses: [{name: istio-proxy, image: none, imageID: none, restartCount: 0, ready: %t}]}`, i == 0)
	}
	data.Group("orders-db").Annotate("pilot-status/min-healthy", "2")
	env.In("billing").Entry("invoices-4").Annotate("pilot-status/drain", "kernel upgrade")

	// It slows down, fails, recovers and fails again.
	sick := targets["payments-3"]
	sick.Handle(func(out http.ResponseWriter, _ *http.Request) {
		hit := sick.Hits()
		time.Sleep(time.Duration(40+hit*37%30+max(hit-8, 0)*max(hit-8, 0)) * time.Millisecond)
		if hit >= 14 && hit <= 17 || hit >= 24 {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	server := env.Serve("--namespaces", "shop,data,billing,edge", "--replica-id", "pilot-status-0")
	sick.WaitHits(15)
	targets["payments-6"].Down()
	targets["orders-db-2"].Down()
	targets["orders-db-3"].Down()
	b := openBrowser(t, "http://"+server.DebugAddr+"/#target=WorkloadEntry/shop/payments-3")
	b.await(textOf("#detail"), `payments-3 Close Out`, `(29|30) attempts`)

	shoot := func(name, scheme string, width, height int64) {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		harness.Must(t, err)
		b.do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(1.5)), chromedp.Sleep(time.Second))
		b.eval(`document.getElementById("grid").scrollTop = 0`)
		b.do(chromedp.Sleep(time.Second))
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o600))
	}
	shoot("light", "light", 1280, 880)
	b.do(chromedp.Click(`[data-id$="/ingress"]`))
	shoot("dark", "dark", 1440, 860)
	b.do(chromedp.Click("#close"))
	shoot("narrow", "light", 320, 640)
	shoot("landscape", "light", 667, 375)
	b.eval(`location.hash = "target=WorkloadEntry/shop/payments-3"`)
	shoot("narrow-open", "light", 320, 640)
}
