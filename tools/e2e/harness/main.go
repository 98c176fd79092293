// Package harness is what the end-to-end tests stand on: real API servers, the real binaries, real targets.
//
// A package calls Main from TestMain. A test takes an Env from Embedded, Full or Private, and all that it starts
// through the Env ends with the test. A failed test prints the logs of its processes. Waits have generous deadlines
// and assert no speed, so they hold on a loaded machine.
package harness

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/pilot-status/pilot-status/tools/sandbox"
	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
	"github.com/pilot-status/pilot-status/tools/sandbox/network"
)

// shared is what the tests of one package have in common. Main sets it before any of them runs.
var shared *suite //nolint:gochecknoglobals // The testing package gives TestMain no other way to reach a test.

type suite struct {
	clusters map[sandbox.Backend]func() (*sandbox.Cluster, error)
	binaries map[string]func() (string, error)
	// network is nil outside a namespace. If one was asked for, noNetwork then says why.
	network   *network.Network
	noNetwork error

	mu      sync.Mutex
	started []*sandbox.Cluster
}

// Main runs a package's tests and exits. With ISTIO_BIN set, it is MainIsolated.
func Main(m *testing.M) { runTests(m, HasIstio(), false) }

// MainWithRace is Main for programs built with the race detector, which costs several times their processor time.
func MainWithRace(m *testing.M) { runTests(m, HasIstio(), true) }

// MainIsolated runs a package's tests in a network namespace that has only loopback, which Network needs. Where there
// are no namespaces, it runs them outside one.
func MainIsolated(m *testing.M) { runTests(m, true, false) }

// MainIsolatedWithRace is MainIsolated for programs built with the race detector.
func MainIsolatedWithRace(m *testing.M) { runTests(m, true, true) }

func runTests(m *testing.M, isolated, race bool) {
	debug.SetGCPercent(400) // etcd and the embedded API server live here, and memory is cheaper than processor time.
	shared = newSuite(race)
	if isolated {
		shared.network, shared.noNetwork = network.Isolate()
	}
	// Stock Istio looks for cloud metadata and listens on every interface. In a namespace neither reaches anything.
	if os.Getenv(istioEnv) != "" && shared.noNetwork != nil {
		fmt.Fprintf(os.Stderr, "%s is set, but Istio cannot be confined: %v\n", istioEnv, shared.noNetwork)
		os.Exit(1)
	}
	code := m.Run()
	for _, cluster := range shared.started {
		if err := cluster.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "close the sandbox:", err)
			code = 1
		}
	}
	os.Exit(code)
}

func newSuite(race bool) *suite {
	s := &suite{
		clusters: map[sandbox.Backend]func() (*sandbox.Cluster, error){},
		binaries: map[string]func() (string, error){},
	}
	for _, backend := range []sandbox.Backend{sandbox.Embedded, sandbox.Full} {
		s.clusters[backend] = sync.OnceValues(func() (*sandbox.Cluster, error) {
			cluster, err := sandbox.Start(context.Background(), sandbox.Options{Backend: backend})
			if err == nil {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.started = append(s.started, cluster)
			}
			return cluster, err
		})
	}
	for _, name := range []string{"pilot-status", "pilot-status-agent"} {
		s.binaries[name] = sync.OnceValues(func() (string, error) { return checkout.Binary(context.Background(), name, race) })
	}
	return s
}

func suiteOf(t testing.TB) *suite {
	t.Helper()
	if shared == nil {
		t.Fatal("this package's TestMain must call harness.Main")
	}
	return shared
}

// Binary returns the path of "pilot-status" or "pilot-status-agent".
func Binary(t testing.TB, name string) string {
	t.Helper()
	build, ok := suiteOf(t).binaries[name]
	if !ok {
		t.Fatalf("%s is not one of this project's programs", name)
	}
	path, err := build()
	Must(t, err)
	return path
}

// Need returns the path of a third-party program. Without it the test fails in CI, and is skipped elsewhere.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := checkout.Program(program)
	if err != nil {
		Missing(t, err.Error())
	}
	return path
}

// Missing ends a test that cannot run here: with a failure in CI, with a skip elsewhere.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// Root returns the top of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := checkout.Root()
	Must(t, err)
	return root
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
