package guards

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

// smallFleet is the size below which a replica may well have no share.
const smallFleet = 10

// cutAllOff has every replica lose a range at once, and then regain it.
func (p *pool) cutAllOff(filter network.Filter, to netip.Prefix, members []*member) {
	p.T.Helper()
	heal := p.cut(filter, to, p.replicas...)
	p.wantAllHeld(members)
	heal()
	p.wait(members, up)
}

// cutOffOneByOne has the replicas lose the network in turn, and then regain it in the same order.
func (p *pool) cutOffOneByOne(members []*member) {
	p.T.Helper()
	var heals []func()
	for i, s := range p.replicas {
		heals = append(heals, p.cut(network.Drop, everything(), s))
		switch cut := i + 1; {
		case cut == len(p.replicas):
			p.wantAllHeld(members)
		case len(members) < smallFleet:
			// A replica of so few may have no share, and then never learns that it is blind.
			for _, blind := range p.replicas[:cut] {
				blind.WaitMetric(0, "pilot_status_targets", "state=healthy")
			}
			p.wait(members, up)
		default:
			p.waitBlind(cut)
			p.wait(members, up)
			p.crash(members[i])
		}
	}
	for _, heal := range heals {
		heal()
	}
	p.wait(members, up)
	p.waitBlind(0)
}

// wantAllHeld waits until the members are held, and have gone on failing. No replica is better off than another.
func (p *pool) wantAllHeld(members []*member) {
	p.T.Helper()
	p.wait(members, massFailure)
	p.waitBlind(0)
	p.waitFailures(2 * len(members))
	p.wait(members, massFailure)
}

func TestLosingTheNetworkTakesNothingOutOfASmallService(t *testing.T) {
	onePoolOfEachSize(t, func(t *testing.T, replicas int) {
		env := harness.Full(t)
		p := newPool(env, env)
		pay := p.service(env, "pay").growTo(6, entry{})
		p.grow(replicas)
		p.wait(pay.members, up)

		t.Log("a crash costs one write, whoever is asked about it")
		p.entryWrites()
		p.crash(pay.members[0])
		if writes := p.entryWrites(); len(writes) != 2 {
			t.Errorf("a crash and a recovery took the writes %v, want one each", writes)
		}

		t.Log("6 entries, one replica after another")
		p.cutOffOneByOne(pay.members)

		t.Log("12 entries, behind a firewall that rejects")
		p.wait(pay.growTo(12, entry{}).members, up)
		p.cutAllOff(network.Reject, everything(), pay.members)

		t.Log("16 entries, one replica after another")
		p.wait(pay.growTo(16, entry{}).members, up)
		p.cutOffOneByOne(pay.members)
	})
}

// It runs alone, since its replicas watch the whole cluster.
func TestLosingTheNetworkTakesNothingOutOfFiftyNamespacesOfOneEntry(t *testing.T) {
	env := harness.Full(t)
	p := newPool(env)
	var members []*member
	for i := range 50 {
		members = append(members, p.unselected(env.In(fmt.Sprint(env.Namespace, "-", i)), "vm").growTo(1, entry{}).members...)
	}
	p.grow(2)
	p.wait(members, up)
	p.cutAllOff(network.Drop, everything(), members)
	p.crash(members[0])
}

func TestPacketLossTakesNothingOutAndHidesNoCrash(t *testing.T) {
	t.Parallel()
	env := harness.Embedded(t)
	p := newPool(env, env)
	pay := p.service(env, "pay").growTo(100, entry{})
	p.grow(1)
	p.wait(pay.members, up)

	heal := p.cut(network.Lose, everything(), p.replicas...)
	// A minute at the default period has about 260 timeouts, and three in a row for 16 entries.
	p.waitFailures(300)
	p.crash(pay.members[0])
	heal()
	p.wait(pay.members, up)
}

func TestACutOffReplicaWithAnEmptyShareMovesNothing(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	p := newPool(env, env)
	pay := p.service(env, "pay").growTo(12, entry{})
	env.ServiceEntry("pay").Annotate("pilot-status/min-healthy", "1") // That gives them all to one replica.
	p.grow(2)
	p.wait(pay.members, up)
	owner, idle := p.replicas[0], p.replicas[1]
	if len(p.shareOf(pay.members, owner)) == 0 {
		owner, idle = idle, owner
	}
	idle.WaitMetric(0, "pilot_status_targets", "kind=WorkloadEntry")

	p.cut(network.Drop, everything(), idle)
	heal := p.cut(network.Drop, everything(), owner)
	p.wait(pay.members, massFailure)
	p.entryWrites()
	for range 8 {
		p.waitFailures(len(pay.members))
		if share := p.shareOf(pay.members, owner); len(share) != len(pay.members) {
			t.Fatalf("the replica has %d of its %d entries left", len(share), len(pay.members))
		}
	}
	if writes := p.entryWrites(); len(writes) > 0 {
		t.Errorf("nothing changed, but there were the writes %v", writes)
	}

	heal()
	p.wait(pay.members, up)
	p.crash(pay.members[0])
}

func TestADarkHostIsFoundOnItsKeptConnectionWhateverThePeriod(t *testing.T) {
	t.Parallel()
	const hourly = `{periodSeconds: 3600, timeoutSeconds: 5, failureThreshold: 1, keepConnection: true, httpGet: {port: %d}}`
	env := harness.Embedded(t)
	p := newPool(env, env)
	p.grow(1)
	s := p.service(env, "pay").growTo(2, entry{probe: hourly})
	p.wait(s.members, up)
	p.replicas[0].WaitMetric(2, "pilot_status_kept_connections")

	subnet, dark, lit := s.subnet(0)
	p.expectFailure(dark...)
	p.cut(network.Drop, subnet, p.replicas...)
	p.wait(dark, timedOut, "False/Unreachable")
	harness.Must(t, p.are(lit, up))
}
