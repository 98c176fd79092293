// Package tcp probes with a TCP connect, or with a short exchange of text.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	// maxPorts is as many as a WorkloadEntry can list.
	maxPorts   = 128
	shownPorts = 6
	mySQLPort  = 3306
)

// Protocol returns the row of TCP probes.
func Protocol() *spec.Protocol {
	return &spec.Protocol{
		Key: "tcpSocket", Name: "tcp", Schemes: []string{"tcp"}, Dials: true, HasBody: true,
		Replaces: []string{"nc", "ncat"}, Example: "tcp://:9000",
		NewAction: func() spec.Action { return &action{} },
	}
}

type action struct {
	send  string
	ports []uint16 // set only by Connect, for more than one port
}

// Connect returns a probe with the default rules that passes when every one of
// up to 128 ports accepts a TCP connection.
func Connect(ports ...uint32) (*spec.Spec, error) {
	var numbers []uint16
	for _, port := range ports {
		number, err := spec.PortNumber(int64(port))
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	s := spec.New(Protocol())
	switch n := len(numbers); {
	case n == 0:
		return nil, errors.New("there is no port to connect to")
	case n > maxPorts:
		return nil, fmt.Errorf("%d ports are more than the limit of %d", n, maxPorts)
	case n == 1:
		s.Port = numbers[0]
	default:
		s.Action = &action{ports: numbers}
	}
	return s.Seal()
}

func (t *action) Read(s *spec.Spec, n spec.Node) error {
	return s.AddressAnd(spec.Fields{"send": spec.Verbatim(&t.send), "expect": spec.Scalar(s.Expect.SetText)}).Read(n)
}

func (t *action) Settle(*spec.Spec) error { return nil }

func (t *action) Describe(c *spec.Check) string {
	switch {
	case t.ports != nil:
		return "TCP connect to " + c.Address() + " ports " + listPorts(t.ports)
	case t.send != "" || c.Spec.Expect.HasContent():
		return "TCP exchange with " + c.Where()
	default:
		return "TCP connect to " + c.Where()
	}
}

func listPorts(ports []uint16) string {
	var words []string
	for _, port := range ports[:min(len(ports), shownPorts)] {
		words = append(words, strconv.Itoa(int(port)))
	}
	if len(ports) > shownPorts {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(ports)-shownPorts)
	}
	return strings.Join(words, ", ")
}

func (t *action) Unshown(u *spec.Unshown) {
	u.Add("send", t.send)
	for _, port := range t.ports[min(len(t.ports), shownPorts):] {
		u.Add("port", strconv.Itoa(int(port)))
	}
}

func (t *action) Sockets(*spec.Check) int { return max(1, len(t.ports)) }

func (t *action) Warnings(c *spec.Check) (warnings []string) {
	if !c.Spec.Expect.HasContent() && !c.Spec.TLS.Enabled && c.Peer == nil {
		warnings = append(warnings, "a TCP connect proves little through a sidecar or proxy, which accepts connections while the application is down: "+
			"prefer a probe that reads a reply")
	}
	if c.Port == mySQLPort {
		warnings = append(warnings, "MySQL and MariaDB count a plain TCP check as an aborted handshake, and block the prober after max_connect_errors: "+
			"use mysql://:3306")
	}
	return warnings
}

func (t *action) Probe(ctx context.Context, a *dial.Attempt, to netip.AddrPort) dial.Finding {
	if t.ports != nil {
		return t.everyPort(ctx, a, to.Addr())
	}
	return t.exchange(ctx, a, to)
}

func (t *action) exchange(ctx context.Context, a *dial.Attempt, to netip.AddrPort) dial.Finding {
	s := a.Spec
	bare := !s.TLS.Enabled && !s.Expect.HasContent()
	if bare && a.ThroughSidecar() {
		f := a.ConnectToApplication(ctx, to)
		if f.Outcome != health.Passed || t.send == "" {
			return f
		}
		a.Deadline = time.Now().Add(s.Timing.Timeout)
	}
	conn, err := a.Connect(ctx, to, s.TLS.Enabled, []byte(t.send))
	if err != nil {
		// A server that accepts and at once resets did accept. Whether the reset is
		// seen this early is a race, which must not decide the result.
		if bare && wasReset(err) {
			return dial.Accepted()
		}
		return a.Judge(err)
	}
	defer conn.Close()
	if !s.Expect.HasContent() {
		return dial.Accepted()
	}
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	// Nothing marks the end of a reply, so it passes as soon as it is what is expected.
	var fault error
	content, err := wire.Gather(conn, wire.MaxBody, func(sofar []byte) bool {
		fault = s.Expect.JudgeContent(sofar, a.Deadline)
		return fault == nil
	})
	// A server that has said something else and now waits gave a wrong answer,
	// which is more use to know than that the time ran out.
	if len(content) > 0 {
		err = fault
	}
	f := a.Judge(err)
	if a.Inspected {
		f.Reply = string(content)
	}
	return f
}

// everyPort reports the lowest of the ports that weigh most.
func (t *action) everyPort(ctx context.Context, a *dial.Attempt, ip netip.Addr) dial.Finding {
	ports := t.ports
	branches := a.Together(len(ports), func(i int, a *dial.Attempt) dial.Finding {
		to := netip.AddrPortFrom(ip, ports[i])
		return a.Reach(ctx, to, func() dial.Finding { return t.exchange(ctx, a, to) })
	})
	i := dial.Decisive(branches, dial.AllMustPass)
	f := branches[i].Finding
	if f.Outcome == health.Failed {
		f.Detail = "port " + strconv.Itoa(int(ports[i])) + ": " + f.Detail
	}
	return f
}

func wasReset(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
