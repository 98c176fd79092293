package bench

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

// silence is one way to stop answering. It befalls several services at once, so that it meets the period at many points.
type silence struct {
	name                       string
	services, members, victims int
	// hangs is set if the process hangs. Otherwise the packets to its host are dropped.
	hangs bool
	limit float64

	// all lists each service's members and stricken its victims, by their number among all entries.
	all, stricken [][]int
}

// BenchmarkSilence times how long two replicas at their defaults take to store that all of a service's victims are out,
// beside HAProxy at the same period and timeout with rechecks of 1 s. Each replica has a network namespace of its own, and the HAProxies share one.
func BenchmarkSilence(b *testing.B) {
	const peers = 10
	silences := []*silence{
		{name: "site-dark", services: peers, members: 14, victims: 12, limit: 0.6},
		{name: "host-dark", services: 4 * peers, members: 2, victims: 1, limit: 1},
		{name: "process-hangs", services: 8 * peers, members: 2, victims: 1, hangs: true, limit: 1},
	}
	env := ownCluster(b)
	host, err := harness.Network(b).NewHost(b.Context())
	harness.Must(b, err)
	b.Cleanup(func() { harness.Must(b, host.Close()) })
	var apps []*harness.Target
	for i, s := range silences {
		apps = s.populate(env, i, apps)
	}
	// An HAProxy makes all its checks within a second, so its time depends on where in its period a silence begins.
	// These start a second apart, each with a tenth of the services, so that a silence meets the whole period.
	down := newSightings()
	starts := time.Tick(time.Second)
	for peer := range peers {
		servers := map[int]string{}
		for _, s := range silences {
			for service := peer; service < s.services; service += peers {
				for _, i := range s.all[service] {
					servers[i] = apps[i].Addr
				}
			}
		}
		<-starts
		harness.StartOther(b, host.Command(haproxyWatching(b, fmt.Sprint(host.Addr, ":", 8080+peer), servers, time.Second, down)))
	}
	probers := []harness.HostedServer{env.NewHostedServer(), env.NewHostedServer()}
	for _, replica := range probers {
		replica.Start()
	}
	stored := observe(env)
	waitSettled(b, len(apps), probers[0].Server, probers[1].Server)
	probers = append(probers, harness.HostedServer{Host: host})
	time.Sleep(20 * time.Second) // Each target has been probed by its last owner by then.

	// The victims stay silent to the end, so that no recovery has their fellows probed early.
	for i, s := range silences {
		b.Run(s.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			if s.hangs {
				for _, victims := range s.stricken {
					apps[victims[0]].Hang()
				}
			} else {
				env.T.Cleanup(harness.Cut(env.T, network.Drop, netip.MustParsePrefix(fmt.Sprintf("127.%d.1.0/24", 10+i)), probers...))
			}
			start := time.Now()
			time.Sleep(25 * time.Second)
			ours := s.meanDelay(b, "s-to-stored", start, func(i int) time.Time { return stored.flippedAt(entryName(i)) })
			atMost(b, ours/s.meanDelay(b, "haproxy-s-to-down", start, down.of), s.limit, "x-haproxy")
		})
	}
}

// populate adds the services and servers of the nth silence. Its victims are in 127.10+n.1.0/24.
func (s *silence) populate(env *harness.Env, n int, apps []*harness.Target) []*harness.Target {
	s.all = make([][]int, s.services)
	s.stricken = make([][]int, s.services)
	for service := range s.services {
		env.Apply(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: %[1]s}
spec:
  hosts: [%[1]s.example.test]
  resolution: STATIC
  ports: [{number: 80, targetPort: 18080, name: http, protocol: HTTP}]
  workloadSelector: {labels: {app: %[1]s}}`, fmt.Sprint(s.name, "-", service))
	}
	for i := range s.services * s.members {
		service, member, site := i%s.services, i/s.services, 0
		s.all[service] = append(s.all[service], len(apps))
		if (member+service)%s.members < s.victims {
			site = 1
			s.stricken[service] = append(s.stricken[service], len(apps))
		}
		app := harness.NewTarget(env.T, target.Options{Addr: fmt.Sprintf("127.%d.%d.%d:18080", 10+n, site, i+1)})
		env.Apply(`
apiVersion: networking.istio.io/v1
kind: WorkloadEntry
metadata:
  name: %s
  annotations: {proxy.istio.io/health-checks-enabled: "true", pilot-status/probe: "http://:18080/healthz"}
spec: {address: %s, locality: region/site-%d, labels: {app: %s-%d}}`, entryName(len(apps)), app.Host, site, s.name, service)
		apps = append(apps, app)
	}
	return apps
}

// meanDelay returns the seconds until the last victim of a service was noticed, as a mean over the services.
func (s *silence) meanDelay(b *testing.B, unit string, start time.Time, noticed func(i int) time.Time) (mean float64) {
	for _, victims := range s.stricken {
		var last time.Duration
		for _, i := range victims {
			if !noticed(i).After(start) {
				b.Fatalf("%s: the silence of server %d was not noticed after it began", unit, i)
			}
			last = max(last, noticed(i).Sub(start))
		}
		mean += last.Seconds() / float64(s.services)
	}
	report(b, mean, unit)
	return mean
}
