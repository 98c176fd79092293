package spec

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	localhost  = "localhost"
	passSuffix = " succeeded"
	// UsualAddresses is how many addresses of a name are tried at a time without asking for more sockets.
	UsualAddresses = 2
)

// Endpoint is the workload that a Spec is aimed at.
type Endpoint struct {
	// Address is an IP address or a DNS name.
	Address string
	// ServerName, if set, is the DNS name of which Address is one address. It is sent as
	// the HTTP Host and for SNI, unless the probe sets those.
	ServerName string
	// Ports gives the numbers of named ports.
	Ports map[string]uint32
	// Local means that the probe runs on the workload's own host and comes from
	// its owner. Then localhost is that host and may be dialled, an empty Address
	// means localhost, commands run, and TLS files may be anywhere.
	Local bool
	// Namespace is that of the object which states the probe. It decides which Secrets and
	// client certificates the probe may use, and which of the cluster's addresses it may reach.
	Namespace string
	// NoSecrets refuses a probe that names a Secret.
	NoSecrets bool
	// Own means that Address may be dialled even if it is a node's or another namespace's.
	// That does not extend to a host which the probe names.
	Own bool
	// Workload decides whether mesh TLS is used, and with whom.
	Workload Workload
}

// Check is a Spec aimed at one Endpoint. It is immutable and small.
type Check struct {
	Spec     *Spec
	Hostname string
	IP       netip.Addr // valid when Hostname is a literal
	passed   string     // the message of a pass: String and passSuffix
	parts    []*Check   // the checks that all lists
	Peer     *Peer      // nil unless mesh TLS is tried
	Port     uint16     // zero for exec and for several ports
	Local    bool
	Own      bool // see Endpoint.Own
	pinned   bool // Hostname is a name, and IP the one address of it to dial
	// Namespace is the Endpoint's, or empty if it makes no difference to the check.
	Namespace string
}

// Bind aims the probe at an endpoint. It does no I/O.
func (s *Spec) Bind(at Endpoint) (*Check, error) {
	c := &Check{Spec: s, Local: at.Local}
	if s.remoteErr != nil && !at.Local {
		return nil, s.remoteErr
	}
	for _, ref := range s.SecretRefs {
		if err := ref.usableAt(at); err != nil {
			return nil, err
		}
	}
	c.Own = at.Own && (s.host == "" || IsLocalhost(s.host))
	if !c.Own || s.SecretRefs != nil || s.TLS.KeyFile != "" {
		c.Namespace = at.Namespace
	}
	var err error
	if s.Dials {
		c.Hostname, c.IP, err = s.hostAt(at)
		if err != nil {
			return nil, err
		}
		err = c.pin(at)
		if err != nil {
			return nil, err
		}
		c.Port, err = s.portAt(at)
		if err != nil {
			return nil, err
		}
		c.Peer = c.peerAt(at)
	}
	for i, part := range s.parts {
		check, err := part.Bind(at)
		if err != nil {
			return nil, fmt.Errorf("all[%d]: %w", i, err)
		}
		c.parts = append(c.parts, check)
	}
	c.passed = s.Action.Describe(c) + passSuffix
	return c, nil
}

func (s *Spec) hostAt(at Endpoint) (string, netip.Addr, error) {
	switch {
	case s.host != "" && (at.Local || !IsLocalhost(s.host)):
		return ParseHost(s.host)
	case at.Local && (at.Address == "" || strings.HasPrefix(at.Address, "unix://")):
		return localhost, netip.Addr{}, nil
	case at.Address == "":
		return "", netip.Addr{}, errors.New("the address is empty, so there is nothing to dial: name a host in the probe")
	case strings.HasPrefix(at.Address, "unix://"):
		return "", netip.Addr{}, errors.New("a unix:// address cannot be dialled from another host: name a host in the probe, or run the agent")
	}
	host, ip, err := ParseHost(at.Address)
	if host == at.Address {
		host = at.Address // share the caller's copy
	}
	return host, ip, InField("address", err)
}

// IsLocalhost reports whether a host is the name localhost.
func IsLocalhost(host string) bool { return strings.TrimSuffix(host, ".") == localhost }

func (s *Spec) portAt(at Endpoint) (uint16, error) {
	if s.PortName == "" {
		return s.Port, nil
	}
	if number, named := at.Ports[s.PortName]; named {
		return PortNumber(int64(number))
	}
	if len(at.Ports) == 0 {
		return 0, fmt.Errorf("no port is named %s: spec.ports is empty", Quote(s.PortName))
	}
	names := strings.Join(slices.Sorted(maps.Keys(at.Ports)), ", ")
	return 0, fmt.Errorf("no port is named %s: spec.ports has %s", Quote(s.PortName), Printable(names))
}

// Parts returns the checks that all lists, and nothing for any other check.
func (c *Check) Parts() []*Check { return c.parts }

// HostPort joins Address and Port.
func (c *Check) HostPort() string { return net.JoinHostPort(c.Address(), strconv.Itoa(int(c.Port))) }

// Where ends a description.
func (c *Check) Where() string {
	if c.Spec.TLS.Enabled {
		return c.HostPort() + " over TLS"
	}
	return c.HostPort()
}

// Printable is quote for text that reads better bare.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, clip(text, 80))
}

// Rules returns the probe's timings and thresholds.
func (c *Check) Rules() health.Rules { return c.Spec.Timing }

// String says what is tried, such as "GET http://10.0.0.1:8080/healthz". It
// leaves out what may be secret: headers, the query, sent text and arguments.
func (c *Check) String() string { return c.passed[:len(c.passed)-len(passSuffix)] }

// PassMessage is the message of a plain pass.
func (c *Check) PassMessage() string { return c.passed }

// Protocol returns http, https, tcp, grpc, grpcs, postgres, mysql, redis, exec or all.
func (c *Check) Protocol() string { return c.Spec.Scheme() }

// Host returns the IP address or DNS name that is dialled, which is empty for a
// command. Of several checks it returns the first one's.
func (c *Check) Host() string {
	if c.parts != nil {
		return c.Parts()[0].Address()
	}
	return c.Address()
}

// Sockets returns the most descriptors that one attempt holds at a time. A DNS name counts
// as two addresses: an attempt that must try more at once asks its monitor first.
func (c *Check) Sockets() int {
	if !c.Spec.Dials || c.IP.IsValid() {
		return c.SocketsPerAddress()
	}
	return UsualAddresses * c.SocketsPerAddress()
}

// SocketsPerAddress is Sockets for one address of a name.
func (c *Check) SocketsPerAddress() int {
	if s, ok := c.Spec.Action.(Spender); ok {
		return s.Sockets(c)
	}
	return 1
}

// Equal reports whether two checks do the same thing under the same rules,
// however they were written. Either may be nil.
func (c *Check) Equal(other *Check) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.Hostname == other.Hostname && c.IP == other.IP && c.Port == other.Port && c.Local == other.Local && c.Own == other.Own &&
		c.Namespace == other.Namespace && c.Spec.Digest == other.Spec.Digest && c.Peer.key() == other.Peer.key() &&
		slices.EqualFunc(c.Parts(), other.Parts(), (*Check).Equal)
}

// Key returns printable text that two checks share exactly when they are Equal.
func (c *Check) Key() string {
	if c == nil {
		return ""
	}
	keys := []string{fmt.Sprintf("%x/%s/%d/%t/%t/%s", c.Spec.Digest, c.Hostname, c.Port, c.Local, c.Own, c.Namespace) + c.Peer.key()}
	if c.pinned {
		keys[0] += "@" + c.Address()
	}
	for _, part := range c.Parts() {
		keys = append(keys, part.Key())
	}
	return strings.Join(keys, "+")
}

// Warnings returns the ways in which the check may not prove what its author hopes.
func (c *Check) Warnings() []string {
	var warnings []string
	s := c.Spec
	if w, ok := s.Action.(Warner); ok {
		warnings = w.Warnings(c)
	}
	if s.Keep.on && !c.CanKeep() {
		warnings = append(warnings, "keepConnection has no effect: only HTTP, gRPC and database probes that log in can keep a connection")
	}
	if s.Timing.Timeout > s.Timing.Period {
		warnings = append(warnings, "the timeout is longer than the period, so a target that hangs is probed less often than the period says")
	}
	return warnings
}

// Keeps reports whether the check, or one in its list, is to keep its connection. byDefault extends neither
// to sessions nor to a check of the role, whose further requests might have to wait for the kept connection.
func (c *Check) Keeps(byDefault bool) bool {
	if c.parts != nil {
		return slices.ContainsFunc(c.Parts(), func(part *Check) bool { return part.Keeps(byDefault) })
	}
	_, session := c.Spec.Action.(SessionKeeper)
	return c.Spec.Keep.Or(byDefault && !session && !c.Spec.Role) && c.CanKeep()
}

// CanKeep reports whether the check's protocol can keep a connection between attempts.
func (c *Check) CanKeep() bool {
	k, ok := c.Spec.Action.(Keeper)
	return ok && k.Keeps(c)
}
