package guards

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

const (
	cameBack  = "True/MassFailure+MassFailure"
	badStatus = "False/BadStatus"

	patientProbe = `{periodSeconds: 2, recheckSeconds: 1, timeoutSeconds: 30, httpGet: {port: %d}}`
	hastyProbe   = `{periodSeconds: 2, recheckSeconds: 1, timeoutSeconds: 1, httpGet: {port: %d}}`
)

// incident is a service in a namespace of its own, which one annotation opts in.
type incident struct {
	*service
	// sent is nil without a stock istiod. It returns the addresses that a sidecar was last sent.
	sent func() []string
}

// incidents runs under the chart's RBAC with two replicas, and with ISTIO_BIN beside a stock istiod.
type incidents struct {
	*pool
	istiod *harness.Istiod
	all    []*incident
}

func (in *incidents) add(name, probe string, sizes ...int) *incident {
	env := in.In(in.Namespace + "-" + name)
	s := in.service(env, name)
	total := 0
	for site, size := range sizes {
		total += size
		s.growTo(total, entry{unchecked: true, locality: fmt.Sprint("site-", site)})
	}
	env.ServiceEntry(name).Patch(`metadata: {annotations: {%s}}`, in.optIn(probe))
	return in.follow(s, name+".test")
}

func (in *incidents) follow(s *service, host string) *incident {
	one := &incident{service: s}
	in.all = append(in.all, one)
	if in.istiod == nil {
		return one
	}
	var mu sync.Mutex
	var latest []string
	s.FollowEndpoints(in.istiod, host, func(endpoints []string, _ error) {
		mu.Lock()
		defer mu.Unlock()
		latest = nil
		for _, endpoint := range endpoints {
			latest = append(latest, netip.MustParseAddrPort(endpoint).Addr().String())
		}
	})
	one.sent = func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(latest))
	}
	return one
}

// wantSent waits until a sidecar has just these members, and other addresses.
func (i *incident) wantSent(members []*member, want ...string) {
	i.T.Helper()
	if i.sent == nil {
		return
	}
	for _, m := range members {
		want = append(want, m.server.Host)
	}
	slices.Sort(want)
	harness.Eventually(i.T, func() error {
		if got := i.sent(); !slices.Equal(got, want) {
			return fmt.Errorf("a sidecar is sent %v for %s, want %v", got, i.name, want)
		}
		return nil
	})
}

// wantFailedOpen waits until all members are in, under a hold that names their failure, and the service is False.
func (i *incident) wantFailedOpen(failure string) {
	i.T.Helper()
	i.pool.wait(i.members, massFailure, cameBack)
	for _, m := range i.members {
		if hold, _ := m.Condition(harness.Held); !strings.Contains(hold.Message, "kept in") || !strings.Contains(hold.Message, failure) {
			i.T.Errorf("%s has the hold %v, want one that names %q", m.key, hold, failure)
		}
	}
	i.ServiceEntry(i.name).WaitUnhealthy("")
	i.wantSent(i.members)
}

// withGroups gives each of two sites a WorkloadGroup. The first site is the first three members.
func (i *incident) withGroups() *incident {
	for site, members := range [][]*member{i.members[:3], i.members[3:]} {
		i.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: site-%d}
spec: {metadata: {labels: {site: s%[1]d}}, template: {}}`, site)
		for _, m := range members {
			m.Patch(`spec: {labels: {site: s%d}}`, site)
		}
	}
	return i
}

// withOwnHost gives the first site a ServiceEntry of its own.
func (i *incident) withOwnHost() *incident {
	i.Apply(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: site-0, annotations: {%s}}
spec:
  hosts: [site-0.%s.test]
  resolution: STATIC
  ports: [{number: 80, name: http, protocol: HTTP}]
  workloadSelector: {labels: {site: s0}}`, i.pool.optIn(connectProbe), i.name)
	return i
}

// besidePods adds a Kubernetes Service with two VMs, and ready pods that nothing dials.
func (in *incidents) besidePods(pods ...string) *incident {
	env := in.In(in.Namespace + "-pods")
	env.Apply(`
apiVersion: v1
kind: Service
metadata: {name: pods, annotations: {%s}}
spec: {selector: {app: pods}, ports: [{name: http, port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: pods, labels: {kubernetes.io/service-name: pods}}
addressType: IPv4
ports: [{name: http, port: 80}]
endpoints: [{conditions: {ready: true}, addresses: [%s]}]`, in.optIn(connectProbe), strings.Join(pods, "]}, {conditions: {ready: true}, addresses: ["))
	return in.follow(in.unselected(env, "pods").growTo(2, entry{unchecked: true}), "pods."+env.Namespace+".svc.cluster.local")
}

func (in *incidents) darken(members []*member) {
	for _, m := range members {
		in.cut(network.Drop, netip.PrefixFrom(netip.MustParseAddr(m.server.Host), 32), in.replicas...)
	}
}

func answer(status int, members []*member) {
	for _, m := range members {
		m.server.SetStatus(status)
	}
}

func slowDown(members ...*member) {
	for _, m := range members {
		m.server.Handle(func(http.ResponseWriter, *http.Request) { time.Sleep(1300 * time.Millisecond) })
	}
}

func TestAServiceFailsOverWhenSomethingPassesAndFailsOpenWhenNothingDoes(t *testing.T) {
	t.Parallel()
	env := harness.Private(t, sandbox.Options{Backend: sandbox.Full, NoGatewayAPI: true})
	in := &incidents{pool: newPool(env)}
	if harness.HasIstio() {
		in.istiod = env.Istiod(harness.IstiodOptions{})
	} else {
		t.Log("without ISTIO_BIN, this checks what is stored and not what istiod sends")
	}
	podAddresses := []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}
	pods := in.besidePods(podAddresses...)
	groups := in.add("groups", connectProbe, 3, 2).withGroups()
	hosts := in.add("hosts", connectProbe, 3, 2).withGroups().withOwnHost()
	floor := in.add("floor", connectProbe, 3, 2).withGroups()
	floor.ServiceEntry("floor").Annotate("pilot-status/min-healthy", "50%")
	erring := in.add("erring", patientProbe, 10)
	together, inTurn := in.add("together", hastyProbe, 4), in.add("in-turn", hastyProbe, 4)
	in.expectFailure(slices.Concat(together.members, inTurn.members)...) // A busy machine can make them slow before their time.
	forbidden, unavailable := in.add("forbidden", patientProbe, 3), in.add("unavailable", patientProbe, 3)
	rejected, vip := in.add("rejected", connectProbe, 3), in.add("vip", connectProbe, 1)
	in.grow(2)
	for _, one := range in.all {
		in.wait(one.members, up)
		for _, m := range one.members {
			m.WaitUntil(isEnforced)
		}
	}

	t.Log("something passes")
	dark := slices.Concat(pods.members, groups.members[:3], hosts.members[:3], floor.members[:3])
	in.expectFailure(slices.Concat(dark, erring.members[1:])...)
	in.darken(dark)
	answer(http.StatusInternalServerError, erring.members[1:])
	in.wait(dark, timedOut)
	in.wait(erring.members[1:], badStatus)
	pods.wantSent(nil, podAddresses...)
	for _, sites := range []*incident{groups, hosts, floor} {
		sites.wantSent(sites.members[3:])
	}
	erring.wantSent(erring.members[:1])

	t.Log("nothing passes")
	slowDown(together.members...)
	answer(http.StatusForbidden, forbidden.members)
	answer(http.StatusServiceUnavailable, unavailable.members)
	in.cut(network.Reject, rejected.addresses(), in.replicas...)
	in.darken(vip.members)
	for i, m := range inTurn.members[:3] {
		slowDown(m)
		in.wait([]*member{m}, timedOut, "False/Flapping")
		inTurn.wantSent(inTurn.members[i+1:])
	}
	slowDown(inTurn.members[3])
	together.wantFailedOpen("no complete reply within 1s")
	inTurn.wantFailedOpen("no complete reply within 1s")
	forbidden.wantFailedOpen("status 403")
	unavailable.wantFailedOpen("status 503")
	rejected.wantFailedOpen("connection refused")
	vip.wantFailedOpen("no connection within 1s")
}

func isEnforced(entry *unstructured.Unstructured) error {
	if entry.GetAnnotations()["pilot-status/enforced-by"] == "" {
		return fmt.Errorf("%s is not enforced", entry.GetName())
	}
	return nil
}
