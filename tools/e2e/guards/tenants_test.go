package guards

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

// requestProbe never times out within a test. It takes further fields and a path, and leaves the port to be filled in.
func requestProbe(fields, path string) string {
	return fmt.Sprintf(`{timeoutSeconds: 600, %s, httpGet: {port: %%d, path: %s}}`, fields, path)
}

// scaled is the full size with two replicas, which is the chart's default. The other pools make do with the least at
// which the brake is in play, to save processor time.
func scaled(replicas, full int) int {
	if replicas == 2 {
		return full
	}
	return 12
}

func TestPartialCutsAndOtherTenantsTroubleTakeOutOnlyWhatIsDead(t *testing.T) {
	onePoolOfEachSize(t, func(t *testing.T, replicas int) {
		a := harness.Full(t)
		b := a.Sibling()
		p := newPool(a, a, b)
		pay := p.service(a, "pay").growTo(scaled(replicas, 60), entry{locality: "east"})
		shop := p.service(b, "shop").growTo(1, entry{locality: "west"})
		p.grow(replicas)
		p.wait(slices.Concat(pay.members, shop.members), up)

		t.Log("one subnet of three is lost, by one replica after another")
		subnet, inside, outside := pay.subnet(0)
		var heals []func()
		for i, s := range p.replicas[:replicas-1] {
			heals = append(heals, p.cut(network.Drop, subnet, s))
			p.wait(p.shareOf(inside, p.replicas[:i+1]...), disputed)
			p.wait(slices.Concat(outside, p.shareOf(inside, p.replicas[i+1:]...)), up)
		}
		// What no replica reaches, beside members that answer, cannot be told from dead.
		waitRecovery := p.expectFailure(inside...)
		heals = append(heals, p.cut(network.Drop, subnet, p.replicas[replicas-1]))
		p.wait(inside, timedOut)
		for _, heal := range heals {
			heal()
		}
		waitRecovery()

		t.Log("one namespace is cut off, and the other's only entry answers")
		heal := p.cut(network.Drop, pay.addresses(), p.replicas...)
		p.wantAllHeld(pay.members)

		t.Log("while that namespace's machines are off, the other's crash is believed")
		p.wait(shop.growTo(2, entry{}).members, up)
		p.crash(shop.members[0])
		heal()
		p.wait(pay.members, up)
	})
}

func TestEditsBlipsAndStuckProbesEmptyNoService(t *testing.T) {
	onePoolOfEachSize(t, func(t *testing.T, replicas int) {
		a := harness.Full(t)
		b, c := a.Sibling(), a.Sibling()
		p := newPool(a, a, b, c)
		p.grow(replicas)
		// The first two leave their trouble in place, so the later ones also show that it stays in its namespace.
		wantStillHeld := aWrongPathTakesNothingOut(p, c, scaled(replicas, 40))
		stuckProbesDelayNoOtherNamespace(p, a, b)
		anOptInKeepsAServingEntryIn(p, b)
		aFlappingEntryIsBackAtOnceIfItIsTheOnlyOne(p, b)
		wantStillHeld()
	})
}

func stuckProbesDelayNoOtherNamespace(p *pool, a, b *harness.Env) {
	p.T.Log("one namespace's DNS zones fail and its probes hang, and the other has a crash")
	names := p.serveNames()
	broken := p.service(a, "broken").growTo(4, entry{zone: "broken.test"})
	emptied := p.service(a, "emptied").growTo(4, entry{zone: "emptied.test"})
	slow := p.service(a, "slow").growTo(12, entry{probe: requestProbe("periodSeconds: 2", "/")})
	shop := p.service(b, "shop").growTo(2, entry{})
	p.wait(slices.Concat(broken.members, emptied.members, slow.members, shop.members), up)

	names.fail("broken.test", dnsmessage.RCodeServerFailure)
	names.fail("emptied.test", dnsmessage.RCodeNameError)
	for _, m := range slow.members {
		m.server.Hang()
	}
	p.wait(emptied.members, massFailure)
	p.crash(shop.members[0])
	p.wait(broken.members, up+"+ProberOverloaded")
}

func aWrongPathTakesNothingOut(p *pool, env *harness.Env, size int) (wantStillHeld func()) {
	p.T.Log("one commit puts a wrong path on a whole service")
	const timing = "periodSeconds: 2, recheckSeconds: 1"
	web := p.service(env, "web").growTo(size, entry{probe: requestProbe(timing, "/ready")})
	for _, m := range web.members {
		m.server.Handle(answerOnly("/ready"))
	}
	p.wait(web.members, up)
	for _, m := range web.members {
		m.Patch(`metadata: {annotations: {%s}}`, p.optIn(requestProbe(timing, "/raedy")))
	}
	return func() {
		// Twelve attempts outlast the ten seconds for which any edit is doubted.
		last := web.members[size-1].server
		last.WaitHits(max(0, 12-countHits(last, "/raedy")))
		p.wait(web.members, up+"+Unproven")
		if result := env.CLI("wait", "--selector=app=web", "--timeout=0"); result.Code == 0 {
			p.T.Errorf("wait is content with a probe that has never passed: %v", result)
		}
	}
}

func anOptInKeepsAServingEntryIn(p *pool, env *harness.Env) {
	p.T.Log("serving entries are opted in")
	cases := []struct {
		name, probe, want string
		members           []*member
	}{
		{name: "typo", probe: requestProbe("periodSeconds: 1", "/raedy"), want: "True/Unproven+Unproven"},
		{name: "invalid", probe: "htp://:%d/ready", want: "True/Unproven+InvalidProbe"},
		// These are the timings of Istio's sample, stretched so that no test would outlast them.
		{name: "patient", probe: requestProbe("initialDelaySeconds: 500, periodSeconds: 400, successThreshold: 3", "/ready"), want: up},
	}
	for i, c := range cases {
		cases[i].members = p.service(env, c.name).growTo(1, entry{unchecked: true}).members
		cases[i].members[0].server.Handle(answerOnly("/ready"))
	}
	// Each replica must have seen them unchecked, and it has once it knows of an entry that was made later.
	later := p.service(env, "later").growTo(1, entry{}).members
	p.wait(later, up)
	for _, c := range cases {
		c.members[0].Patch(`metadata: {annotations: {%s}}`, p.optIn(c.probe))
	}
	for _, c := range cases {
		p.wait(c.members, c.want)
	}
}

func aFlappingEntryIsBackAtOnceIfItIsTheOnlyOne(p *pool, env *harness.Env) {
	p.T.Log("a service's only address has three blips")
	probe := requestProbe("periodSeconds: 1, failureThreshold: 1, damping: {halfLifeSeconds: 600}", "/")
	vip := p.service(env, "vip").growTo(1, entry{probe: probe}).members
	p.wait(vip, up)
	for range 3 {
		waitRecovery := p.expectFailure(vip...)
		vip[0].server.SetStatus(http.StatusServiceUnavailable)
		p.wait(vip, "False/BadStatus", "False/Flapping")
		vip[0].server.SetStatus(http.StatusOK)
		waitRecovery()
	}
}

func answerOnly(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			w.WriteHeader(http.StatusNotFound)
		}
	}
}

func countHits(server *harness.Target, path string) (hits int) {
	for _, hit := range server.History() {
		if hit.Path == path {
			hits++
		}
	}
	return hits
}
