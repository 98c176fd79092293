package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// BenchmarkSwitchover measures the gap in which writes have nowhere to go: from the start of a
// switchover, the database's own work included, until the new primary's label is stored.
func BenchmarkSwitchover(b *testing.B) {
	const switchovers = 20
	env := ownCluster(b)
	env.ProbeSecret(harness.PairPassword)
	servePair(env, "--manage-entries", "--secret-namespaces", env.Namespace)
	for _, start := range []func(testing.TB) *harness.Pair{harness.PostgresPair, harness.RedisPair} {
		pair := start(b)
		roles := env.PairEntries(pair, "periodSeconds: 1")
		roles.Wait()
		var gaps []time.Duration
		for range switchovers {
			pair.WaitInStep()
			time.Sleep(rand.N(time.Second)) // Otherwise every switchover would come just after a probe.
			began := time.Now()
			pair.Switch()
			gaps = append(gaps, roles.Wait().Sub(began))
		}
		report(b, quantile(gaps, 0.5).Seconds(), "s/"+pair.Protocol+"-median")
		atMost(b, quantile(gaps, 1).Seconds(), 3, "s/"+pair.Protocol+"-worst")
	}
}

// BenchmarkStartWithRoles compares a replica's start over 3,000 entries of one namespace, with roles and without.
func BenchmarkStartWithRoles(b *testing.B) {
	env, app := ownCluster(b), startResponder(b)
	plainCPU, plainDrain := measureStart(b, env.Sibling(), app, false)
	cpu, drain := measureStart(b, env.Sibling(), app, true)
	report(b, plainCPU.Seconds(), "cpu-s-without")
	report(b, cpu.Seconds(), "cpu-s")
	atMost(b, cpu.Seconds()/plainCPU.Seconds(), 2, "x-without")
	report(b, plainDrain.Seconds(), "s/drain-worst-without")
	atMost(b, drain.Seconds(), 2, "s/drain-worst")
}

// measureStart restarts a replica over settled databases. For longer than a period, it drains an entry
// of another namespace each second. It returns the CPU that the replica has used, and the slowest drain.
func measureStart(b *testing.B, env *harness.Env, app *responder, withRoles bool) (cpu, slowest time.Duration) {
	const databases, members, drains = 1000, 3, 15
	other := env.Sibling()
	createEntries(other, 0, drains, app.entries(""))
	inParallel(b, 0, databases, func(i int) error { return createDatabase(env, app, i, members, withRoles) })
	server := serveDirect(env, "--manage-entries", "--namespaces", env.Namespace+","+other.Namespace)
	defer server.Stop()
	waitSettled(b, databases*members+drains, server)
	if withRoles {
		for role, want := range map[string]int{"primary": databases, "replica": databases * (members - 1)} {
			harness.Eventually(b, func() error {
				list, err := env.Istio.NetworkingV1().WorkloadEntries(env.Namespace).List(b.Context(), metav1.ListOptions{LabelSelector: "pilot-status/role=" + role})
				if err == nil && len(list.Items) != want {
					return fmt.Errorf("%d entries have the role %s, want %d", len(list.Items), role, want)
				}
				return err
			})
		}
	}
	// The services' conditions follow their entries'.
	for last := -1.0; last != server.Metric("pilot_status_writes_total"); time.Sleep(12 * time.Second) {
		last = server.Metric("pilot_status_writes_total")
	}
	rest(env)

	server.Restart()
	for i := range drains {
		entry := other.Entry(entryName(i))
		began := time.Now()
		entry.Annotate("pilot-status/drain", "maintenance")
		entry.WaitUnhealthy("Drained")
		slowest = max(slowest, time.Since(began))
		time.Sleep(time.Second)
	}
	return cpuTime(b, server.PID()), slowest
}

// createDatabase creates a service and its entries. With roles, it selects the primary, which is the first.
func createDatabase(env *harness.Env, app *responder, number, members int, withRoles bool) error {
	client := env.Istio.NetworkingV1()
	name := "db-" + strconv.Itoa(number)
	for member := range members {
		i := number*members + member
		role := ""
		switch {
		case withRoles && member == 0:
			role = "role: {primary: /primary}"
		case withRoles:
			role = "role: {primary: " + unavailablePath + "}"
		}
		address, probe := app.entries(role)(i)
		_, err := client.WorkloadEntries(env.Namespace).Create(env.T.Context(), &istiov1.WorkloadEntry{
			ObjectMeta: metav1.ObjectMeta{
				Name:        entryName(i),
				Annotations: map[string]string{"proxy.istio.io/health-checks-enabled": "true", "pilot-status/probe": probe},
			},
			Spec: networking.WorkloadEntry{Address: address, Labels: map[string]string{"db": name}},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
	}
	selector := map[string]string{"db": name}
	if withRoles {
		selector["pilot-status/role"] = "primary"
	}
	_, err := client.ServiceEntries(env.Namespace).Create(env.T.Context(), &istiov1.ServiceEntry{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: networking.ServiceEntry{
			Hosts:            []string{name + ".example.test"},
			Resolution:       networking.ServiceEntry_STATIC,
			Ports:            []*networking.ServicePort{{Name: "db", Number: 5432, Protocol: "TCP"}},
			WorkloadSelector: &networking.WorkloadSelector{Labels: selector},
		},
	}, metav1.CreateOptions{})
	return err
}
