package inspect

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// markup would leave an element behind, or run, if it were ever taken for HTML.
const markup = `"><img class=injected src=x onerror=document.title=1><b class=injected>`

func (b browser) expectNoInjection() {
	b.t.Helper()
	if found := b.eval(`document.querySelectorAll(".injected").length`); found != "0" {
		b.t.Errorf("text became %s elements", found)
	}
}

func TestThePageFollowsTheFleetAndWorksByKeyboard(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	api, pay := harness.HTTP(t), harness.HTTP(t)
	applyGroup(env, "api", 2, api)
	applyGroup(env, "pay", 2, pay)
	server := env.Serve()
	b := openBrowser(t, "http://"+server.DebugAddr+"/")
	b.await(textOf(".tile"), `\Aapi-0 Passing .*\napi-1 Passing .*\npay-0 Passing .*\npay-1 Passing .*\z`)

	pay.SetStatus(http.StatusBadGateway)
	env.Entry("api-1").Annotate("pilot-status/drain", markup)
	b.await(textOf(".tile"), `\Apay-0 Out BadStatus .*\npay-1 Out .*\napi-1 Drained .*\napi-0 Passing `)
	b.await(textOf(".heading"), `\A\S+ · WorkloadGroup pay 0 of 2 in rotation\n.* api 1 of 2 in rotation\z`)
	b.await(textOf("#filters button"), `^4 All$`, `^2 Unhealthy$`, `^1 Drained$`, `^1 Passing$`)
	b.await(`document.title`, `^2 unhealthy`)
	b.await(`[...document.querySelectorAll(".tile use")].map((e) => e.href.baseVal)`, `^#mark-out,#mark-out,#mark-drained,#mark-healthy$`)

	b.search(kb.Enter + kb.ArrowRight)
	b.await(cursor, `/pay-1$`)
	b.press(kb.Enter)
	b.await(textOf("#detail"), `pay-1 Close Out BadStatus`, `No\. It is out`, `pilot-status probe pay-1`, `attempts, [1-9]\d* failed`, `Out BadStatus .* Passing ProbeSucceeded`)
	b.await(`[".passed", ".failed"].map((outcome) => Boolean(document.querySelector(".timeline " + outcome)))`, `true,true`)
	b.await(`location.hash`, `^#target=WorkloadEntry/\S+/pay-1$`)

	// The cursor stays on its target when that moves, and the open panel follows it.
	pay.SetStatus(http.StatusOK)
	b.await(textOf(".tile"), `\Aapi-1 Drained .*\napi-0 .*\npay-0 Passing .*\npay-1 Passing`)
	b.await(textOf("#detail"), `No\. .* no ServiceEntry or Service selects it`)
	b.await(cursor, `/pay-1$`)
	b.press(kb.Escape + kb.ArrowUp + kb.ArrowLeft + kb.Enter)
	b.await(textOf("#detail"), `api-1 Close Drained .*`+regexp.QuoteMeta(markup))
	b.expectNoInjection()

	b.press(kb.Escape)
	b.search("PAY -1")
	b.await(textOf(".tile"), `^pay-1 `)
	b.press(" nothing")
	b.await(textOf("#empty"), `Nothing matches`)
	b.do(chromedp.Navigate("http://" + server.DebugAddr + "/#state=drained"))
	b.await(textOf(".tile"), `\Aapi-1 Drained.*\z`)
	b.do(chromedp.Click(`#filters .all`))

	// A page that has lost its server says so, and misses nothing that happened meanwhile.
	server.Stop()
	b.await(textOf("#link, #notices"), `Disconnected`, `out of date`)
	env.Entry("api-0").Delete()
	server.Start()
	b.await(textOf("#link, .tile"), `\ALive\napi-1 .*\npay-0 .*\npay-1 .*\z`)

	env.Apply(services, pay.Port, api.Port)
	api.Down()
	b.await(textOf(".heading"), ` db 1 of 2 in rotation$`, `ServiceEntry partner ?$`)
	b.await(textOf(".tile"), `^db-0 Passing `, `^db-1 Drained `, `^partner Degraded 1 of 2 answer`)
	b.do(chromedp.Click(`[data-opens$="/pay-0"]`))
	b.expectAdviceOf(env, "pay-0")

	b.do(chromedp.Click(`.tile[data-opens$="/partner"]`))
	b.await(textOf("#detail"), `pilot-status convert`)
	env.ServiceEntry("partner").Delete()
	b.await(textOf("#detail"), `partner Close \S+ does not exist, or is not checked by this revision ?\z`)
}

// services takes a port that answers and one that does not. The entries of db are checked through it alone.
const services = `
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: db
  annotations: {proxy.istio.io/health-checks-enabled: "false", pilot-status/probe: "{timeoutSeconds: 30, httpGet: {port: %[1]d}}"}
spec: {hosts: [db.test], resolution: STATIC, ports: [{name: http, number: 80}], workloadSelector: {labels: {app: db}}}
---
{apiVersion: networking.istio.io/v1, kind: WorkloadEntry, metadata: {name: db-0}, spec: {address: 127.0.0.1, labels: {app: db}}}
---
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata: {name: db-1, annotations: {pilot-status/drain: upgrade}}
spec: {address: 127.0.0.1, labels: {app: db}}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata:
  name: partner
  annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: "{periodSeconds: 1, timeoutSeconds: 30, tcpSocket: {port: http}}"}
spec:
  hosts: [partner.test]
  resolution: STATIC
  ports: [{name: http, number: 80}]
  endpoints: [{address: 127.0.0.1, ports: {http: %[1]d}}, {address: 127.0.0.2, ports: {http: %[2]d}}]`

// expectAdviceOf checks that the open panel says of traffic and of what to do next what describe says.
func (b browser) expectAdviceOf(env *harness.Env, name string) {
	b.t.Helper()
	words := func(text string) string { return strings.Join(strings.Fields(strings.ReplaceAll(text, "$ ", "")), " ") }
	harness.Eventually(b.t, func() error {
		described := env.CLI("describe", name).Stdout
		_, want, _ := strings.Cut(strings.Replace(described, "\nNext:", "", 1), "\nTraffic:")
		if got := words(b.eval(textOf(".traffic, .step"))); got == "" || got != words(want) {
			return fmt.Errorf("the page says %q, and describe says:\n%s", got, described)
		}
		return nil
	})
}

// The page is the real one. Its stream is not, as the API server allows no markup in names.
func TestTenThousandTargetsAreAFewRowsAndTheirNamesStayText(t *testing.T) {
	t.Parallel()
	hostile := mockEntry(markup, markup, "out")
	for _, field := range []string{"namespace", "address", "reason", "message", "replica", "answeredBy", "probe"} {
		hostile[field] = markup
	}
	hostile["hold"] = object{"reason": markup, "message": markup}
	fleet := []object{hostile}
	for i := range 9_999 {
		fleet = append(fleet, mockEntry(fmt.Sprint("group-", i%10), fmt.Sprint("vm-", i), "healthy"))
	}
	hostile["traffic"], hostile["next"] = object{"answer": "No", "why": markup}, []string{markup, "$ " + markup}
	replica := startMockReplica(t, fleet)
	replica.change(func() {
		replica.detail, replica.server = hostile, object{"replica": markup, "version": markup, "replicas": []object{{"id": markup, "blind": true}}}
	})
	b := openBrowser(t, replica.url)
	b.await(textOf("#filters button"), `^10,000 All$`)

	b.search(kb.Enter + kb.Enter)
	for _, selector := range []string{".tile", ".heading", "#origin", "#notices", "#detail-name", "#detail .verdict", "#detail dd", ".traffic", "p.step", "pre.step"} {
		b.await(textOf(selector), regexp.QuoteMeta(markup))
	}
	b.expectNoInjection()
	b.press(kb.Escape)

	// One failure among a thousand healthy members comes to the top of the page.
	fleet[9008]["look"] = "out"
	removed := []string{"WorkloadEntry/" + markup + "/" + markup, "WorkloadGroup/" + markup + "/" + markup}
	replica.updates <- object{"changed": withGroups(fleet[1:]), "removed": removed}
	b.await(textOf(".tile"), `\Avm-9007 Out.*\nvm-7 .*\nvm-17 `)
	b.press(kb.End)
	b.await(cursor, `^toggle:WorkloadGroup/big/group-9$`)
	b.press(kb.Enter + kb.End)
	b.await(cursor, `/vm-9989$`)

	for _, target := range fleet[1:] {
		target["look"], target["failing"] = "out", true
	}
	replica.updates <- object{"changed": withGroups(fleet[1:])}
	b.await(textOf("#filters button"), `^9,999 Unhealthy$`)
	b.press(kb.End)
	b.await(cursor, `/vm-9989$`)
	if tiles, _ := strconv.Atoi(b.eval(`document.querySelectorAll(".tile").length`)); tiles == 0 || tiles > 200 {
		t.Errorf("the DOM holds %d tiles", tiles)
	}
}
