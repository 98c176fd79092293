package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	// maxPorts is as many as a WorkloadEntry can list.
	maxPorts   = 128
	shownPorts = 6
)

func tcpProtocol() *protocol {
	return &protocol{
		key: "tcpSocket", name: "tcp", schemes: []string{"tcp"}, dials: true, hasBody: true,
		replaces: []string{"nc", "ncat"}, example: "tcp://:9000",
		blank: &tcpAction{},
	}
}

type tcpAction struct {
	send  string
	ports []uint16 // set only by Connect, for more than one port
}

// Connect returns a probe with the default rules that passes when every one of
// up to 128 ports accepts a TCP connection.
func Connect(ports ...uint32) (*Spec, error) {
	var numbers []uint16
	for _, port := range ports {
		number, err := portNumber(int64(port))
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	s := newSpec(tcpProtocol())
	switch n := len(numbers); {
	case n == 0:
		return nil, errors.New("there is no port to connect to")
	case n > maxPorts:
		return nil, fmt.Errorf("%d ports are more than the limit of %d", n, maxPorts)
	case n == 1:
		s.port = numbers[0]
	default:
		s.action = &tcpAction{ports: numbers}
	}
	return s.seal()
}

func (t *tcpAction) read(s *Spec, n node) error {
	return s.addressAnd(fields{"send": verbatim(&t.send), "expect": scalar(s.expect.setText)}).read(n)
}

func (t *tcpAction) settle(*Spec) error { return nil }

func (t *tcpAction) describe(c *Check) string {
	switch {
	case t.ports != nil:
		return "TCP connect to " + c.address() + " ports " + listPorts(t.ports)
	case t.send != "" || c.spec.expect.hasContent():
		return "TCP exchange with " + c.where()
	default:
		return "TCP connect to " + c.where()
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

func (t *tcpAction) unshown(u *unshown) {
	u.add("send", t.send)
	for _, port := range t.ports[min(len(t.ports), shownPorts):] {
		u.add("port", strconv.Itoa(int(port)))
	}
}

func (t *tcpAction) sockets(*Check) int { return max(1, len(t.ports)) }

func (t *tcpAction) warnings(c *Check) (warnings []string) {
	if !c.spec.expect.hasContent() && !c.spec.tls.enabled {
		warnings = append(warnings, "a TCP connect proves little through a sidecar or proxy, which accepts connections while the application is down: "+
			"prefer a probe that reads a reply")
	}
	if c.port == mysqlPort || slices.Contains(t.ports, mysqlPort) {
		warnings = append(warnings, "MySQL and MariaDB count a plain TCP check as an aborted handshake, and block the prober after max_connect_errors: "+
			"use mysql://:3306")
	}
	return warnings
}

func (t *tcpAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	if t.ports != nil {
		return t.everyPort(ctx, a, to.Addr())
	}
	return t.exchange(ctx, a, to)
}

func (t *tcpAction) exchange(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	s := a.spec
	conn, err := a.connect(ctx, to, s.tls.enabled, []byte(t.send))
	if err != nil {
		// A server that accepts and at once resets did accept. Whether the reset is
		// seen this early is a race, which must not decide the result.
		if !s.tls.enabled && !s.expect.hasContent() && (errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)) {
			return passed("")
		}
		return a.judge("", err)
	}
	defer conn.Close()
	if !s.expect.hasContent() {
		return passed("")
	}
	defer a.spent(&a.timings.Reply, a.now())
	// Nothing marks the end of a reply, so it passes as soon as it is what is expected.
	var fault error
	content, err := wire.Gather(conn, wire.MaxBody, func(sofar []byte) bool {
		fault = s.expect.judgeContent(sofar, a.deadline)
		return fault == nil
	})
	// A server that has said something else and now waits gave a wrong answer,
	// which is more use to know than that the time ran out.
	if len(content) > 0 {
		err = fault
	}
	f := a.judge("", err)
	if a.inspected {
		f.reply = string(content)
	}
	return f
}

// everyPort reports the lowest of the ports that weigh most.
func (t *tcpAction) everyPort(ctx context.Context, a *attempt, ip netip.Addr) finding {
	ports := t.ports
	branches := a.together(len(ports), func(i int, a *attempt) finding { return t.exchange(ctx, a, netip.AddrPortFrom(ip, ports[i])) })
	i := decisive(branches, allMustPass)
	f := branches[i].finding
	if f.outcome == health.Failed {
		f.detail = "port " + strconv.Itoa(int(ports[i])) + ": " + f.detail
	}
	return f
}
