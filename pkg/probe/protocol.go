package probe

import (
	"context"
	"net/netip"
	"strings"
)

// protocol is one row of the table of things that a probe can do.
type protocol struct {
	// key is the field that chooses the protocol in the YAML form.
	key string
	// name is what Check.Protocol returns, and tlsName what it returns over TLS, if that differs.
	name, tlsName string
	// schemes choose the protocol in a URL, and tlsSchemes turn TLS on as well.
	schemes, tlsSchemes []string
	// port is the default, and tlsPort the default over TLS, if that differs.
	port, tlsPort uint16
	// dials is false for a protocol that has no address, port or TLS of its own.
	dials bool
	// hasStatus and hasBody say which fields of expect apply.
	hasStatus, hasBody bool
	// hasRole is set if the action can learn a server's role.
	hasRole bool
	// replaces names the commands that people run to make the same check, and example is
	// what to write instead.
	replaces []string
	example  string
	// blank holds the protocol's own fields, all unset.
	blank action
}

// protocols returns new rows each time, so the caller may hand one to Spec.use.
func protocols() []*protocol {
	return []*protocol{httpProtocol(), tcpProtocol(), grpcProtocol(), postgresProtocol(), mysqlProtocol(), redisProtocol(), execProtocol(), allProtocol()}
}

// action is a protocol's own fields and what it does with them. It is immutable once settled.
type action interface {
	// read takes in the value of the protocol's key.
	read(s *Spec, n node) error
	// settle fills in defaults and checks the fields against the rest of the probe. It is
	// called once, whatever form the probe came in.
	settle(s *Spec) error
	// describe gives Check.String. It is stored with every pass, so it must never change.
	describe(c *Check) string
	// unshown adds every field that describe does not show in full. The two together
	// decide whether checks are Equal.
	unshown(u *unshown)
	// probe makes the attempt at one address, which the policy has permitted.
	probe(ctx context.Context, a *attempt, to netip.AddrPort) finding
}

// What an action may do besides.
type (
	// urlUser takes the part of a URL before the @, still escaped.
	urlUser interface{ setURLUser(escaped string) error }
	// urlName takes a URL's path as one name, without the slash and still escaped.
	urlName interface{ setURLName(escaped string) error }
	// urlTarget takes a URL's path and query.
	urlTarget interface{ setPath(text string) error }
	// warner knows ways in which a check may not prove what its author hopes.
	warner interface{ warnings(c *Check) []string }
	// keeper may hand a connection to attempt.keep.
	keeper interface{ keeps(c *Check) bool }
	// spender holds another number of descriptors than one for each address.
	spender interface{ sockets(c *Check) int }
)

// defaultPort returns 0 for a protocol that has none.
func (p *protocol) defaultPort(secure bool) uint16 {
	if secure && p.tlsPort != 0 {
		return p.tlsPort
	}
	return p.port
}

// oneOf lists what the protocols are called, as in "a, b or c".
func oneOf(names func(*protocol) []string) string {
	var all []string
	for _, p := range protocols() {
		all = append(all, names(p)...)
	}
	last := len(all) - 1
	return strings.Join(all[:last], ", ") + " or " + all[last]
}
