package spec

import "strings"

// Protocol is one row of the table of things that a probe can do.
type Protocol struct {
	// Key is the field that chooses the protocol in the YAML form.
	Key string
	// Name is what Check.Protocol returns, and TLSName what it returns over TLS, if that differs.
	Name, TLSName string
	// Schemes choose the protocol in a URL, and TLSSchemes turn TLS on as well.
	Schemes, TLSSchemes []string
	// UsualPort is the default, and UsualTLSPort the default over TLS, if that differs.
	UsualPort, UsualTLSPort uint16
	// Dials is false for a protocol that has no address, port or TLS of its own.
	Dials bool
	// HasStatus and HasBody say which fields of expect apply.
	HasStatus, HasBody bool
	// HasRole is set if the action can learn a server's role.
	HasRole bool
	// MeshOffers are the application protocols to offer a sidecar, unless it is to see a stream of bytes.
	MeshOffers []string
	// Replaces names the commands that people run to make the same check, and Example is
	// what to write instead.
	Replaces []string
	Example  string
	// NewAction returns the protocol's own fields, all unset. It must be a dial.Action too.
	NewAction func() Action
}

// Protocols is the table.
type Protocols []*Protocol

// Action is a protocol's own fields and what it does with them. It is immutable once settled.
type Action interface {
	// Read takes in the value of the protocol's key.
	Read(s *Spec, n Node) error
	// Settle fills in defaults and checks the fields against the rest of the probe. It is
	// called once, whatever form the probe came in.
	Settle(s *Spec) error
	// Describe gives Check.String. It is stored with every pass, so it must never change.
	Describe(c *Check) string
	// Unshown adds every field that Describe does not show in full. The two together
	// decide whether checks are Equal.
	Unshown(u *Unshown)
}

// What an action may do besides.
type (
	// URLUser takes the part of a URL before the @, still escaped.
	URLUser interface{ SetURLUser(escaped string) error }
	// URLName takes a URL's path as one name, without the slash and still escaped.
	URLName interface{ SetURLName(escaped string) error }
	// URLTarget takes a URL's path and query.
	URLTarget interface{ SetPath(text string) error }
	// Warner knows ways in which a check may not prove what its author hopes.
	Warner interface{ Warnings(c *Check) []string }
	// Keeper may hand a connection to Attempt.KeepLink.
	Keeper interface{ Keeps(c *Check) bool }
	// SessionKeeper is a Keeper whose connection takes one of a server's few sessions, and so is kept only on request.
	SessionKeeper interface{ KeepsSession() }
	// Spender holds another number of descriptors than one for each address.
	Spender interface{ Sockets(c *Check) int }
	// HostBound runs only on the workload's own host, and says why.
	HostBound interface{ Refusal(known Protocols) error }
)

// DefaultPort returns 0 for a protocol that has none.
func (p *Protocol) DefaultPort(secure bool) uint16 {
	if secure && p.UsualTLSPort != 0 {
		return p.UsualTLSPort
	}
	return p.UsualPort
}

// oneOf lists what the protocols are called, as in "a, b or c".
func (known Protocols) oneOf(names func(*Protocol) []string) string {
	var all []string
	for _, p := range known {
		all = append(all, names(p)...)
	}
	last := len(all) - 1
	return strings.Join(all[:last], ", ") + " or " + all[last]
}
