package guards

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

const writesService = `
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: writes}
spec:
  hosts: [writes.test]
  resolution: STATIC
  ports: [{number: 6379, name: redis, protocol: TCP}]
  workloadSelector: {labels: {db: cart, pilot-status/role: primary}}`

// redis is an entry and its real server.
type redis struct {
	harness.Object
	t       *testing.T
	ip      netip.Addr
	process *harness.Process
}

func newRedis(t *testing.T, env *harness.Env, name, ip string) *redis {
	r := &redis{Object: env.Entry(name), t: t, ip: netip.MustParseAddr(ip)}
	r.start()
	return r
}

// start runs the server as it is after a restart: empty, and claiming to be the primary.
func (r *redis) start() {
	r.process = harness.StartOther(r.t, harness.Command{Path: harness.Need(r.t, "redis-server"), Dir: r.t.TempDir(), Args: []string{
		"--bind", r.ip.String(), "--protected-mode", "no", "--save", "", "--repl-diskless-sync-delay", "0",
	}})
	r.cli("ping")
}

func (r *redis) cli(args ...string) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		command := harness.Command{Path: harness.Need(r.t, "redis-cli"), Args: append([]string{"-e", "-h", r.ip.String()}, args...)}
		if result := harness.Run(r.t, command); result.Code != 0 {
			return fmt.Errorf("%v", result)
		}
		return nil
	})
}

func (r *redis) follow(primary *redis) { r.cli("replicaof", primary.ip.String(), "6379") }

func (r *redis) promote() { r.cli("replicaof", "no", "one") }

// role is the entry's label, followed by the reason for which it has none.
func (r *redis) role() string {
	condition, _ := r.Condition("pilot-status/Role")
	return r.Get().GetLabels()["pilot-status/role"] + condition.Reason
}

func (r *redis) waitRole(want string) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		if got := r.role(); got != want {
			return fmt.Errorf("%s has %q, want %q", r.Object, got, want)
		}
		return nil
	})
}

func TestWritesFollowThePrimaryThroughCutsRestartsAndReturns(t *testing.T) {
	t.Parallel()
	env := harness.Full(t)
	p := newPool(env, env)
	a, b := newRedis(t, env, "a", "127.250.0.1"), newRedis(t, env, "b", "127.250.0.2")
	b.follow(a)
	env.Apply(writesService)
	for name, r := range map[string]*redis{"a": a, "b": b} {
		env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  name: %s
  labels: {db: cart}
  annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: "{redis: {}, role: true, periodSeconds: 1}"}
spec: {address: %s}`, name, r.ip)
	}
	p.grow(2)
	a.waitRole("primary")
	b.waitRole("replica")
	prober := p.replicas[0]
	if len(p.shareOf([]*member{{key: env.Namespace + "/a"}}, prober)) == 0 {
		prober = p.replicas[1]
	}
	// stay checks the roles after enough further attempts to have passed every threshold.
	stay := func(outcome, roleOfA, roleOfB string) {
		t.Helper()
		before := p.probes("outcome=" + outcome)
		harness.Eventually(t, func() error {
			if p.probes("outcome="+outcome) < before+5 {
				return errors.New("too few attempts have " + outcome)
			}
			return nil
		})
		if a.role() != roleOfA || b.role() != roleOfB {
			t.Fatalf("the roles are %q and %q, want %q and %q", a.role(), b.role(), roleOfA, roleOfB)
		}
	}

	t.Log("The probing replica alone loses the standby, and a switchover follows.")
	heal := p.cut(network.Drop, netip.PrefixFrom(b.ip, 32), prober)
	b.WaitFor(harness.Held, "True", "Disputed")
	b.promote()
	a.follow(b)
	b.waitRole("primary")
	a.waitRole("replica")
	heal()
	b.WaitAbsent(harness.Held)

	t.Log("It alone loses the primary, while a stray claims the role.")
	a.promote()
	a.waitRole("RoleConflict")
	prober.WaitMetric(1, "pilot_status_roles_withheld", "reason=RoleConflict")
	listed, described := env.CLI("get", "--unhealthy").Stdout, env.CLI("describe", "a").Stdout
	t.Log(listed, described)
	if !strings.Contains(listed, "RoleConflict") || !strings.Contains(described, "It has no role") {
		t.Error("get or describe does not show the conflict")
	}
	heal = p.cut(network.Drop, netip.PrefixFrom(b.ip, 32), prober)
	stay("failed", "RoleConflict", "primary")
	heal()

	t.Log("The service is deleted, a replica starts that has never known it, and it is re-created. The stray comes first by its name.")
	env.ServiceEntry("writes").Delete()
	for _, s := range p.replicas {
		s.Stop()
	}
	p.replicas = nil
	p.grow(1)
	stay("passed", "RoleConflict", "primary")
	env.Apply(writesService)
	stay("passed", "RoleConflict", "primary")

	t.Log("The primary dies and is replaced. It returns, and its successor blips after a restart.")
	b.process.Kill()
	a.waitRole("primary")
	b.start()
	b.waitRole("RoleSuperseded")
	p.replicas[0].Stop()
	p.replicas = nil
	p.grow(1)
	a.process.Kill()
	a.waitRole("")
	stay("failed", "", "RoleSuperseded")

	t.Log("An operator drains and undrains it.")
	b.Annotate("pilot-status/drain", "it has all the data")
	b.WaitFor(harness.Healthy, "False", "Drained")
	b.waitRole("")
	env.CLI("undrain", "b")
	b.waitRole("primary")

	t.Log("A replica has no role until it has synced, and none once it has stopped.")
	a.start()
	a.cli("replicaof", b.ip.String(), "1")
	a.waitRole("NeverSynced")
	a.follow(b)
	a.waitRole("replica")
	a.cli("replicaof", b.ip.String(), "1")
	a.waitRole("ReplicationStopped")
}
