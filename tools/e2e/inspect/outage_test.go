package inspect

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// setHidden tells the page that its tab has been hidden or shown.
func (b browser) setHidden(hidden bool) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(Object.defineProperty(document, "hidden", {value: %t, configurable: true}),
		document.dispatchEvent(new Event("visibilitychange")))`, hidden))
}

// The cases share a browser, which costs more to start than they do to run.
func TestThePageInAnOutage(t *testing.T) {
	t.Parallel()
	var fleet []object
	for i := range 250 {
		fleet = append(fleet, mockEntry("a-large", fmt.Sprint("vm-", i), map[bool]string{true: "out", false: "healthy"}[i > 2]))
		fleet[i]["address"] = fmt.Sprint("10.0.0.", i)
	}
	for i := range 3 {
		fleet = append(fleet, mockEntry("checkout", fmt.Sprintf("checkout-api-10.7.7.%d-vm-network", 200+i), "out"),
			mockEntry("long", fmt.Sprintf("%s10.7.7.%d-vm-network", strings.Repeat("a-long-name-", 8), 100+i), "out"))
	}
	fleet = append(fleet, mockEntry("a-large", strings.Repeat("long-", 30), "healthy"))
	fleet = append(fleet, object{"kind": "Gateway", "namespace": "big", "name": "edge", "look": "degraded", "reason": "Degraded", "message": "1 of 2 pods up: why"})
	drained := mockEntry(strings.Repeat("x-billing-", 12), "billing-1", "drained")
	drained["since"], drained["changed"] = time.Now().Add(-time.Hour), time.Now()
	replica := startMockReplica(t, append(fleet, drained))
	yesterday, detail := time.Now().AddDate(0, 0, -1), mockEntry("a-large", "vm-1", "healthy")
	detail["owner"], detail["transitions"] = "pilot-status", []object{{"look": "pending"}, {"at": yesterday, "look": "healthy"}}
	detail["samples"] = []object{{"at": yesterday, "latencyMs": 10, "outcome": "passed"}, {"at": yesterday, "latencyMs": 20, "outcome": "passed"}}
	replica.change(func() { replica.detail = detail })
	b := openBrowser(t, replica.url)
	b.await(`document.title`, `^253 unhealthy`)

	run := func(name string, test func(b browser)) {
		t.Run(name, func(t *testing.T) {
			b := browser{t, b.ctx}
			b.eval(`location.hash = "q="`)
			b.do(chromedp.EmulateViewport(1400, 900))
			test(b)
		})
	}
	run("one group's failures do not bury the rest", func(b browser) {
		b.await(textOf(".toggle"), `^\+ 2\d\d more out, 4 other$`)
		b.await(`[...document.querySelectorAll(".heading")].filter((e) => e.getBoundingClientRect().bottom < innerHeight).length`, `^5$`)
	})
	run("a degraded gateway has a filter", func(b browser) {
		b.do(chromedp.Click(`#filters .degraded`))
		b.await(textOf(".tile"), `\Aedge Degraded 1 of 2 pods up\z`)
	})
	run("an exact name or address opens its own entry, which stays in view", func(b browser) {
		for query, name := range map[string]string{"vm-1": "vm-1", "10.0.0.2": "vm-2"} {
			b.eval(`document.getElementById("grid").focus()`)
			b.search(query + kb.Enter)
			b.await(textOf("#detail-name"), `\A`+name+`\z`)
		}
		b.eval(`location.hash = "target=WorkloadEntry/big/vm-1"`)
		b.await(textOf(`.tile[aria-selected="true"], .toggle`), `\Avm-1 Passing .*\n\+ 2`)
	})
	run("the panel has whole times and a true median", func(b browser) {
		b.eval(`location.hash = "target=WorkloadEntry/big/vm-1"`)
		b.await(textOf("#detail"), `Median 15 ms`)
		b.await(textOf(".transitions li"), `\APassing \w+ \d+, \d\d:\d\d:\d\d ?\nPending ?\z`)
	})
	run("Back undoes one step", func(b browser) {
		b.do(chromedp.Click(`#filters .unhealthy`))
		b.search("checkout")
		b.do(chromedp.Click(`[data-id$="201-vm-network"]`))
		const state = `[document.getElementById("detail").hidden, document.getElementById("search").value,
			document.querySelector("[aria-pressed=true]").dataset.state]`
		for _, want := range []string{`^false,checkout,unhealthy$`, `^true,checkout,unhealthy$`, `^true,,unhealthy$`, `^true,,$`} {
			b.await(state, want)
			b.eval(`history.back()`)
		}
	})
	run("names can be told apart and nothing overflows, at any size", func(b browser) {
		b.eval(`location.hash = "q=vm-network"`)
		for _, size := range [][2]int64{{1400, 900}, {320, 640}, {667, 375}} {
			b.do(chromedp.EmulateViewport(size[0], size[1]))
			// The characters of each name that lie within its box, before the ellipsis.
			const visible = `[...document.querySelectorAll(".tile .name")].map((name) => {
				const range = document.createRange(), text = name.firstChild, box = name.getBoundingClientRect();
				const right = box.right - (name.scrollWidth > name.clientWidth ? 10 : -1);
				range.selectNodeContents(text);
				while (range.endOffset > 0 && range.getBoundingClientRect().right > right) range.setEnd(text, range.endOffset - 1);
				return range.toString();
			}).join("\n")`
			b.await(visible, `7\.200`, `7\.201`, `7\.202`, `7\.100`, `7\.101`, `7\.102`)
			b.await(`[...document.querySelectorAll("header > *, #filters button, .tile")].filter((e) =>
				e.getBoundingClientRect().right > innerWidth || e.matches("button") && e.scrollWidth > e.clientWidth).length`, `^0$`)
			b.await(`document.getElementById("grid").clientHeight > innerHeight / 2`, `true`)
		}
	})
	run("one long name widens no tile, and a double click opens what was clicked", func(b browser) {
		b.await(`document.querySelector(".tile").offsetWidth < 240`, `true`)
		point := strings.Split(b.eval(`(({x, y}) => [x + 20, y + 20])(document.querySelectorAll(".tile")[6].getBoundingClientRect()).map(Math.round)`), ",")
		name := b.eval(`document.querySelectorAll(".tile .name")[6].innerText`)
		x, _ := strconv.ParseFloat(point[0], 64)
		y, _ := strconv.ParseFloat(point[1], 64)
		b.do(chromedp.MouseClickXY(x, y))
		b.await(textOf("#detail"), `Median`)
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
		b.await(textOf("#detail-name"), `\A`+name+`\z`)
	})
	run("a long service name leaves its namespace whole", func(b browser) {
		b.eval(`location.hash = "q=billing"`)
		for _, width := range []int64{1280, 320} {
			b.do(chromedp.EmulateViewport(width, 640))
			b.await(`[...document.querySelectorAll(".heading .place")].map((e) => [e.innerText, e.scrollWidth <= e.clientWidth])`, `^big · WorkloadGroup,true$`)
		}
	})
	run("a drain's age is that of the drain", func(b browser) {
		b.eval(`location.hash = "q=billing"`)
		b.await(textOf(".tile"), `\Abilling-1 Drained .*\b(\d+s|\dm)\z`)
	})
	run("Back returns to where the reader was", func(b browser) {
		const top = `document.getElementById("grid").scrollTop`
		b.do(chromedp.Click(".toggle"))
		b.eval(top + ` = 900`)
		b.do(chromedp.Click(`#filters .degraded`))
		b.await(top, `^0$`)
		b.eval(`history.back()`)
		b.await(top, `^900$`)
		b.eval(top + ` = 0`)
		b.do(chromedp.Click(`.toggle[aria-expanded="true"]`))
	})
	run("in a small window the panel takes the focus and gives way", func(b browser) {
		const state = `[document.activeElement.id, document.getElementById("detail").hidden]`
		inView := func(selector string) string {
			return fmt.Sprintf(`(({top, bottom}) => top >= 0 && bottom <= innerHeight)(document.querySelector(%q).getBoundingClientRect())`, selector)
		}
		for _, size := range [][2]int64{{320, 480}, {1280, 400}} {
			b.do(chromedp.EmulateViewport(size[0], size[1]))
			b.eval(`document.getElementById("grid").focus()`)
			b.search("vm-1" + kb.Enter)
			b.await(state, `^detail,false$`)
			b.await(textOf("#detail"), `Median`)
			b.await(`(document.getElementById("detail").scrollTop = 1000, document.getElementById("detail").scrollTop > 0 && `+inView("#close")+`)`, `true`)
			b.search(kb.Escape)
			b.await(state, `^grid,true$`)
			b.press(kb.Enter)
			b.await(state, `^detail,false$`)
			b.search("checkout")
			b.await(state, `^search,true$`)
			b.await(textOf(".tile"), `7\.200`)
		}
		b.do(chromedp.EmulateViewport(320, 480))
		resources := []string{"workloadentries.networking.istio.io", "workloadgroups.networking.istio.io", "serviceentries.networking.istio.io", "services", "pods"}
		replica.change(func() { replica.server["staleView"] = object{"since": yesterday, "resources": resources} })
		b.await(textOf("#notices"), `pods\.`)
		b.await(inView("#notices .notice")+` && (({scrollHeight, clientHeight}) => scrollHeight <= clientHeight)(document.getElementById("notices"))`, `true`)
		replica.change(func() { delete(replica.server, "staleView") })
	})
	run("messages name their cause", func(b browser) {
		b.eval(`location.hash = "target=WorkloadEntry/big"`)
		b.await(textOf("#detail"), `This link was cut off`)
		replica.change(func() { replica.server["replicas"] = []object{{"id": "solo", "blind": true}} })
		b.await(textOf("#notices"), `solo cannot .* No other replica can take over`)
		replica.change(func() { replica.full = true })
		b.setHidden(false)
		b.await(textOf("#link, #notices"), `^Busy$`, `as many pages open as it allows`)
		replica.change(func() { replica.full = false })
		b.await(textOf("#link"), `^Live$`)
	})
	run("it never looks live when it is not", func(b browser) {
		replica.change(func() {
			replica.server["staleView"] = object{"since": yesterday, "resources": []string{"workloadentries"}}
		})
		b.await(textOf("#link, #notices")+` + document.title`, `^Stale$`, `out of date.* since .* about workloadentries`, `Stale · pilot-status$`)
		replica.change(func() { delete(replica.server, "staleView") })
		b.await(textOf("#link"), `^Live$`)

		replica.change(func() { replica.unhealthy = 7 })
		b.setHidden(true)
		b.await(`document.title`, `^7 unhealthy`)
		replica.change(func() { replica.hangs = true })
		b.setHidden(false)
		b.await(textOf("#link")+` + "\n" + document.title`, `\A(Connecting|Disconnected)\n(Connecting|Disconnected) · `)
	})
}
