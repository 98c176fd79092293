package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// BenchmarkCrash kills 100 of a service's 120 servers, one after another. Two replicas at their
// defaults watch them, and so does HAProxy, each at a period of 10 s.
func BenchmarkCrash(b *testing.B) {
	const servers, kills = 120, 100
	env := ownCluster(b)
	addresses, apps := make([]string, servers), make([]*harness.Process, servers)
	for i := range servers {
		addresses[i] = fmt.Sprintf("127.0.2.%d:18080", i+1)
		apps[i] = startHAProxy(b, "frontend app\n bind "+addresses[i]+"\n http-request return status 200")
	}
	env.Apply(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: pay}
spec:
  hosts: [pay.example.test]
  resolution: STATIC
  ports: [{number: 80, targetPort: 18080, name: http, protocol: HTTP}]
  workloadSelector: {labels: {app: pay}}`)
	createEntries(env, 0, servers, func(i int) (string, string) { return strings.Split(addresses[i], ":")[0], "http://:18080/healthz" })
	replicas, stored := servePair(env), observe(env)
	waitSettled(b, servers, replicas...)
	down := newSightings()
	harness.StartOther(b, haproxyWatching(b, harness.FreeAddr(b), maps.Collect(slices.All(addresses)), 50*time.Millisecond, down))
	dropped := followIstiod(env, addresses)
	time.Sleep(20 * time.Second) // Each target has been probed by its last owner by then.

	killed := map[int]time.Time{}
	for _, i := range rand.Perm(servers)[:kills] {
		time.Sleep(400*time.Millisecond + rand.N(200*time.Millisecond))
		killed[i] = time.Now()
		apps[i].Kill()
	}
	time.Sleep(12 * time.Second)
	stored.timed(b, "False", kills, func() {})

	delays := func(unit string, noticed func(i int) time.Time) (seconds []float64) {
		for i, at := range killed {
			if !noticed(i).After(at) {
				b.Fatalf("%s: the crash of server %d was not noticed after it happened", unit, i)
			}
			seconds = append(seconds, noticed(i).Sub(at).Seconds())
		}
		reportSpread(b, seconds, unit)
		return seconds
	}
	ours := delays("s-to-stored", func(i int) time.Time { return stored.flippedAt(entryName(i)) })
	atMost(b, quantile(ours, 0.99), 0.5, "s-to-stored-p99")
	theirs := delays("haproxy-s-to-down", down.of)
	if dropped == nil {
		b.Log("without ISTIO_BIN, the time until istiod drops an endpoint is left out")
		return
	}
	atMost(b, quantile(delays("s-to-eds", dropped.of), 0.5)/quantile(theirs, 0.5), 0.1, "x-haproxy")
}

// sightings holds when each server was first seen to be gone.
type sightings struct {
	mu sync.Mutex
	at map[int]time.Time
}

func newSightings() *sightings { return &sightings{at: map[int]time.Time{}} }

func (s *sightings) note(server int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at[server].IsZero() {
		s.at[server] = time.Now()
	}
}

func (s *sightings) of(server int) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at[server]
}

// haproxyWatching returns an HAProxy that checks the servers at our default period and timeout, and notes in down what its log says.
func haproxyWatching(b *testing.B, bind string, servers map[int]string, recheck time.Duration, down *sightings) harness.Command {
	syslog, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.Must(b, err)
	b.Cleanup(func() { syslog.Close() })
	var config strings.Builder
	fmt.Fprintf(&config, "listen pay\n bind %s\n log %s local0\n option httpchk GET /healthz\n timeout check 1s", bind, syslog.LocalAddr())
	for _, i := range slices.Sorted(maps.Keys(servers)) {
		fmt.Fprintf(&config, "\n server %s %s check inter 10s fastinter %s fall 3", entryName(i), servers[i], recheck)
	}
	isDown := regexp.MustCompile(`Server pay/vm-(\d+) is DOWN`)
	go func() {
		for line := make([]byte, 2048); ; {
			size, _, err := syslog.ReadFrom(line)
			if err != nil {
				return
			}
			if match := isDown.FindSubmatch(line[:size]); match != nil {
				server, _ := strconv.Atoi(string(match[1])) // The pattern has matched digits.
				down.note(server)
			}
		}
	}()
	return haproxy(b, config.String())
}

// followIstiod follows what a stock istiod sends to a sidecar. Without one it returns nil.
func followIstiod(env *harness.Env, addresses []string) *sightings {
	if !harness.HasIstio() {
		return nil
	}
	dropped := newSightings()
	env.FollowEndpoints(env.Istiod(harness.IstiodOptions{}), "pay.example.test", func(endpoints []string, err error) {
		for i, address := range addresses {
			if err == nil && !slices.Contains(endpoints, address) {
				dropped.note(i)
			}
		}
	})
	return dropped
}
