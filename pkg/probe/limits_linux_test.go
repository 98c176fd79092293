package probe

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
)

// inOwnProcess runs the calling test again in a new process, where it may change
// what a whole process shares. It returns true in that process.
func inOwnProcess(t *testing.T, attributes *syscall.SysProcAttr) bool {
	t.Helper()
	const marker = "PROBE_TEST_OWN_PROCESS"
	if os.Getenv(marker) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = attributes
	switch out, err := cmd.CombinedOutput(); {
	case cmd.Process == nil:
		missing(t, fmt.Sprintf("leave to make namespaces (%v)", err))
	case err != nil:
		t.Errorf("%v\n%s", err, out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	}
	return false
}

// ownNamespaces gives a process its own network and mounts, and the right to set them up.
func ownNamespaces() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

func TestRunningOutOfPortsIsNoEvidenceButHavingNoRouteIs(t *testing.T) {
	if !inOwnProcess(t, ownNamespaces()) {
		return
	}
	addLoopbackAddress(t, netip.MustParseAddr("192.0.2.1"))
	must(t, os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40007"), 0))
	server := serveTCP(t, "192.0.2.1:80", silent)
	for range 8 {
		conn, err := net.Dial("tcp", server.String())
		must(t, err)
		defer conn.Close()
	}
	p := New(Options{})
	for _, p.Dial = range []socket.DialFunc{socket.New(), socket.DialPortable} {
		expect(t, p.Probe(t.Context(), aim(t, getApp, server)), health.ProberOverloaded, "out of local ports")
		expect(t, p.Probe(t.Context(), aim(t, "http://198.51.100.1", server)), health.Unreachable, "no route from the prober")
	}
}

func TestRunningOutOfDescriptorsIsNoEvidence(t *testing.T) {
	if !inOwnProcess(t, nil) {
		return
	}
	server, dir := serveHTTP(t, anyPort, ok), t.TempDir()
	write(t, dir, "ca.pem", newAuthority(t).certPEM)
	p := New(Options{Policy: loopback(), TLSDir: dir, Resolver: serveDNS(t, zone{"app.test.": "127.0.0.1"})})
	checks := []*Check{aim(t, getApp, server), aim(t, getApp+"tls: {caFile: ca.pem}", server), getAt(t, "app.test.", server.Port(), patient), command(t, patient, "true")}

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	for _, p.Dial = range []socket.DialFunc{socket.New(), socket.DialPortable} {
		for _, check := range checks {
			expect(t, p.Probe(t.Context(), check), health.ProberOverloaded, "out of file descriptors")
		}
	}
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	expect(t, p.Probe(t.Context(), checks[0]), health.ProbeSucceeded, "")
}

func TestAsProcessOneTimedOutCommandsLeaveNoZombies(t *testing.T) {
	if !inOwnProcess(t, nil) {
		return
	}
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	p, check := New(Options{}), command(t, "", "sh", "-c", "sleep 100 & sleep 100 & wait")
	check.Spec.Timing.Timeout = 30 * time.Millisecond
	for range 20 {
		expect(t, p.Probe(t.Context(), check), health.Timeout, "")
	}
	eventually(t, "no child is left", func() bool {
		return errors.Is(unix.Waitid(unix.P_ALL, 0, &unix.Siginfo{}, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
	})
}

// socketsTo counts our sockets, in any state, that lead to a server on 127.0.0.0/8.
func socketsTo(t *testing.T, server netip.AddrPort) (n int) {
	t.Helper()
	table, err := os.ReadFile("/proc/net/tcp")
	must(t, err)
	for line := range strings.Lines(string(table)) {
		if remote := strings.Fields(line)[2]; strings.HasSuffix(remote, fmt.Sprintf(":%04X", server.Port())) && !strings.HasPrefix(remote, "0100007F") {
			n++
		}
	}
	return n
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(45 * time.Second); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestProbesCloseCleanlyAndHoldNoPort(t *testing.T) {
	const rounds = 100
	eachDialer(t, func(t *testing.T, p *Prober) {
		body := strings.Repeat("a", 5000)
		for probe, start := range map[string]func(net.Conn){
			connectApp: func(net.Conn) {},
			getApp: afterRequest(func(conn net.Conn) {
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: "+strconv.Itoa(len(body))+"\r\n\r\n"+body)
				_ = conn.(*net.TCPConn).CloseWrite()
			}),
		} {
			ends := make(chan error, rounds)
			server := serveTCP(t, "127.0.8.1:0", func(conn net.Conn) {
				start(conn)
				_, err := io.Copy(io.Discard, conn)
				ends <- err
			})
			check := aim(t, probe, server)
			for range rounds {
				expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "")
				if err := <-ends; err != nil {
					t.Fatalf("%s: the server saw %v in place of a clean end", check, err)
				}
			}
			// Without care every connect would leave one for a minute. FINs that cross still do.
			eventually(t, "the sockets are gone", func() bool { return socketsTo(t, server) < rounds/2 })
		}
	})
}

// On loopback a connect is over before it returns. A full backlog drops the SYN,
// which brings out the waiting that any real network causes.
func TestAConnectThatTakesTimeIsWaitedFor(t *testing.T) {
	eachDialer(t, func(t *testing.T, p *Prober) {
		full := func() (net.Listener, netip.AddrPort) {
			listener, at := listen(t, anyPort)
			raw, err := listener.(*net.TCPListener).SyscallConn()
			must(t, err)
			must(t, raw.Control(func(fd uintptr) { must(t, syscall.Listen(int(fd), 0)) }))
			filler, err := net.Dial("tcp", at.String())
			must(t, err)
			must(t, filler.Close())
			return listener, at
		}
		start := func(probe string, at netip.AddrPort) <-chan health.Result {
			check, result := aim(t, probe, at), make(chan health.Result, 1)
			go func() { result <- p.Probe(t.Context(), check) }()
			return result
		}
		_, stuck := full()
		closing, refusing := full()
		opening, slow := full()
		timedOut, refused, passed := start("tcp://:app", stuck), start(connectApp, refusing), start(getApp, slow)
		time.Sleep(200 * time.Millisecond)
		must(t, closing.Close())
		for range 2 {
			conn, err := opening.Accept()
			must(t, err)
			afterRequest(says("HTTP/1.1 204 None\r\n\r\n"))(conn)
			must(t, conn.Close())
		}
		expect(t, <-timedOut, health.Timeout, "no connection within 1s")
		expect(t, <-refused, health.ConnectionRefused, "")
		expect(t, <-passed, health.ProbeSucceeded, "")
	})
}
