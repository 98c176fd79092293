package probe

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const targetMarker = "PROBE_BENCH_TARGET"

const usualReply = "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nServer: app\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok"

// BenchmarkHTTP reports this process's CPU time per probe, beside that of the standard
// library's dialer and of its client.
func BenchmarkHTTP(b *testing.B) {
	if os.Getenv(targetMarker) != "" {
		beTarget(b)
	}
	plain, secure := startTarget(b)
	probing := func(dial socket.DialFunc, fields string, server netip.AddrPort) func(*testing.B) {
		return func(b *testing.B) {
			p, check := New(Options{Policy: loopback()}), aim(b, getApp+fields, server)
			p.Dial = dial
			paced(b, func() func() bool {
				k := p.Keep(check, func() {})
				if b.Cleanup(k.Close); k != nil {
					return func() bool { return k.Probe(b.Context()).Outcome == health.Passed }
				}
				return func() bool { return p.Probe(b.Context(), check).Outcome == health.Passed }
			})
		}
	}
	b.Run("new", probing(socket.New(), "", plain))
	b.Run("new-portable", probing(socket.DialPortable, "", plain))
	b.Run("new-tls", probing(socket.New(), "tls: true", secure))
	b.Run("kept", probing(socket.New(), "keepConnection: true", plain))
	b.Run("kept-tls", probing(socket.New(), "keepConnection: true\ntls: true", secure))
	b.Run("kept-nethttp", func(b *testing.B) {
		paced(b, func() func() bool {
			client, err := (&http.Transport{DisableCompression: true}).NewClientConn(b.Context(), "http", plain.String())
			must(b, err)
			b.Cleanup(func() { _ = client.Close() })
			request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+plain.String(), nil)
			must(b, err)
			return func() bool {
				reply, err := client.RoundTrip(request)
				return err == nil && wire.Drain(reply.Body) && reply.Body.Close() == nil
			}
		})
	})
}

// paced probes at the pace of 5,000 targets every 2 s: 25 probes in each 10 ms slot. The
// pace matters, because waking up costs more than parsing; ns/op shows only the pace.
func paced(b *testing.B, newWorker func() (probe func() (passed bool))) {
	const perSlot, slot = 25, 10 * time.Millisecond
	work := make(chan struct{}, perSlot)
	var workers sync.WaitGroup
	for range perSlot {
		probe := newWorker()
		workers.Go(func() {
			for range work {
				if !probe() {
					b.Error("a probe did not pass")
				}
			}
		})
	}
	ticker := time.NewTicker(slot)
	defer ticker.Stop()
	b.ReportAllocs()
	before := cpuTime(b)
	for i := range b.N {
		if i%perSlot == 0 {
			<-ticker.C
		}
		work <- struct{}{}
	}
	close(work)
	workers.Wait()
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/probe")
}

// BenchmarkReadHead compares the two ways of reading a reply.
func BenchmarkReadHead(b *testing.B) {
	source := strings.NewReader("")
	r := bufio.NewReader(source)
	for name, read := range map[string]func() error{
		"own": func() error {
			_, err := wire.ReadHead(r, http.MethodGet)
			return err
		},
		"nethttp": func() error {
			reply, err := http.ReadResponse(r, nil)
			if err != nil {
				return err
			}
			return reply.Body.Close()
		},
	} {
		b.Run(name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				source.Reset(usualReply)
				r.Reset(source)
				must(b, read())
			}
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/reply")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// startTarget runs the server in another process, to keep its CPU time out of ours.
func startTarget(b *testing.B) (plain, secure netip.AddrPort) {
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkHTTP$")
	cmd.Env = append(os.Environ(), targetMarker+"=1")
	_, err := cmd.StdinPipe() // the target ends when this closes, even if we are killed
	must(b, err)
	out, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	must(b, err)
	addresses := strings.Fields(line)
	return netip.MustParseAddrPort(addresses[0]), netip.MustParseAddrPort(addresses[1])
}

func beTarget(b *testing.B) {
	serve := func(conn net.Conn) {
		for request := make([]byte, 512); ; {
			n, err := conn.Read(request)
			if err != nil {
				return
			}
			if _, _ = io.WriteString(conn, usualReply); strings.Contains(string(request[:n]), ": close") {
				return
			}
		}
	}
	config := newAuthority(b).serverConfig(b, "a")
	fmt.Println(serveTCP(b, anyPort, serve), serveTCP(b, anyPort, func(conn net.Conn) { serve(tls.Server(conn, config)) }))
	_, _ = io.Copy(io.Discard, os.Stdin)
	b.SkipNow()
}
