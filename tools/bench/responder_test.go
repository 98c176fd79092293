package bench

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// unavailablePath is the one path that a responder answers with 503.
const unavailablePath = "/unavailable"

// responder answers every HTTP request on many loopback addresses, as cheaply as it
// can: it shares the cores with what is being measured.
type responder struct {
	secure    bool
	addresses []netip.AddrPort
	listeners []net.Listener
	hits      atomic.Int64
}

func startResponder(tb testing.TB) *responder { return newResponder(tb, nil) }

// startSecureResponder speaks TLS 1.3 with a P-256 certificate, and lets clients resume.
func startSecureResponder(tb testing.TB) *responder {
	return newResponder(tb, &tls.Config{Certificates: []tls.Certificate{harness.NewCA(tb).Issue("pay.test").TLS}})
}

func newResponder(tb testing.TB, config *tls.Config) *responder {
	r := &responder{secure: config != nil}
	for i := range 100 {
		listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(tb.Context(), "tcp", fmt.Sprintf("127.0.1.%d:0", i+1))
		harness.Must(tb, err)
		tb.Cleanup(func() { listener.Close() })
		r.addresses, r.listeners = append(r.addresses, netip.MustParseAddrPort(listener.Addr().String())), append(r.listeners, listener)
		if r.secure {
			go r.serve(tls.NewListener(listener, config))
		} else {
			go r.serve(listener)
		}
	}
	return r
}

func (r *responder) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go r.answer(conn)
	}
}

func (r *responder) answer(conn net.Conn) {
	const head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n"
	defer conn.Close()
	for request := make([]byte, 512); ; {
		size, err := conn.Read(request)
		if err != nil {
			return
		}
		r.hits.Inc()
		if bytes.HasPrefix(request[:size], []byte("GET "+unavailablePath)) {
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
			return
		}
		if bytes.Contains(request[:size], []byte("HTTP/1.0")) || bytes.Contains(request[:size], []byte("Connection: close")) {
			_, _ = io.WriteString(conn, head+"Connection: close\r\n\r\nok")
			return
		}
		_, _ = io.WriteString(conn, head+"\r\nok")
	}
}

// closeHalf makes the addresses of the even entries refuse connections.
func (r *responder) closeHalf() {
	for i := 0; i < len(r.listeners); i += 2 {
		r.listeners[i].Close()
	}
}

func (r *responder) address(i int) netip.AddrPort { return r.addresses[i%len(r.addresses)] }

// entries shapes entries that each have a path of their own, and the given timing.
func (r *responder) entries(timing string) func(int) (string, string) {
	scheme := map[bool]string{true: ", scheme: HTTPS"}[r.secure]
	return func(i int) (string, string) {
		return r.address(i).Addr().String(), fmt.Sprintf("{httpGet: {port: %d, path: /healthz/%d%s}, %s}", r.address(i).Port(), i, scheme, timing)
	}
}

// clientPorts counts the local ports that are tied up by connections to the responder, in any state.
func (r *responder) clientPorts(tb testing.TB) int {
	table, err := os.ReadFile("/proc/net/tcp")
	harness.Must(tb, err)
	ours := map[string]bool{}
	for _, address := range r.addresses {
		ours[fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(address.Addr().AsSlice()), address.Port())] = true
	}
	ports := 0
	for line := range strings.Lines(string(table)) {
		if remote := strings.Fields(line)[2]; ours[remote] {
			ports++
		}
	}
	return ports
}
