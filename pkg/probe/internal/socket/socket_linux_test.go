//go:build !386

package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// unpollable is a socket as the runtime treats it after an event that was only an error.
type unpollable struct{ syscall.RawConn }

func (unpollable) Read(func(uintptr) bool) error { return errors.New("not pollable") }

func TestALateErrorEventDoesNotFailTheNextConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		server, err := listener.Accept()
		if err != nil {
			return
		}
		defer server.Close()
		_, _ = io.ReadFull(server, make([]byte, len("ping")))
		for _, piece := range []string{"po", "ng"} {
			time.Sleep(20 * time.Millisecond) // so that the client has to wait
			_, _ = io.WriteString(server, piece)
		}
	}()

	client, err := New()(t.Context(), netip.MustParseAddrPort(listener.Addr().String()), time.Now().Add(time.Minute), []byte("ping"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	c := client.(*conn)
	c.raw = unpollable{c.raw}
	if reply, err := io.ReadAll(client); string(reply) != "pong" || err != nil {
		t.Errorf("got %q, %v", reply, err)
	}
}

// dialing returns what connects, through one new DialFunc, to a server that never answers.
func dialing(t *testing.T) func(timeout time.Duration) net.Conn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	dial := New()
	return func(timeout time.Duration) net.Conn {
		client, err := dial(t.Context(), netip.MustParseAddrPort(listener.Addr().String()), time.Now().Add(timeout), []byte("ping"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
}

// keepAliveRuns reports whether the kernel's table shows a keep-alive timer for the connection.
func keepAliveRuns(t *testing.T, client net.Conn) bool {
	t.Helper()
	// Until the request has been acknowledged, the table shows the timer that would send it again.
	for range 1000 {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			established := fields[2] == fmt.Sprintf("0100007F:%04X", client.(*conn).to.Port()) && fields[3] == "01"
			if established && !strings.HasPrefix(fields[5], "01:") {
				return strings.HasPrefix(fields[5], "02:")
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("the connection is not in the table")
	return false
}

func TestAReusedSocketHasKeepAliveOnlyWhereItCannotCutAnAttemptShort(t *testing.T) {
	dial := dialing(t)
	times := net.KeepAliveConfig{Idle: time.Minute, Interval: time.Second, Count: 2}
	first := dial(time.Minute)
	KeepAlive(first, times)
	for _, timeout := range []time.Duration{times.Idle / 2, time.Hour} {
		Release(first)
		if dial(timeout) != first {
			t.Fatal("the socket was not reused")
		}
		if timeout > times.Idle && keepAliveRuns(t, first) {
			t.Errorf("an attempt of %s has inherited keep-alive", timeout)
		}
		KeepAlive(first, times)
		if !keepAliveRuns(t, first) {
			t.Errorf("keep-alive does not run after an attempt of %s", timeout)
		}
	}
}

func TestIdleSocketsLeaveRoomUnderALowDescriptorLimit(t *testing.T) {
	var limit syscall.Rlimit
	err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: limit.Max}))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	dial := dialing(t)
	var burst []net.Conn
	for range 64 {
		burst = append(burst, dial(time.Minute))
	}
	for _, client := range burst {
		Release(client)
	}
	for range 96 { // the shares of attempts and of kept connections
		file, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
	}
}

// gRPC does so when its server hangs up. It is the race detector that sees a fault here.
func TestAConnectionMayBeClosedWhileItIsUntied(t *testing.T) {
	dial := dialing(t)
	for range 20 {
		client := dial(time.Minute)
		var both sync.WaitGroup
		both.Go(func() { _ = client.Close() })
		both.Go(func() { Untie(client) })
		both.Wait()
		if _, err := client.Write([]byte("ping")); err == nil {
			t.Fatal("the connection is still open")
		}
	}
}
