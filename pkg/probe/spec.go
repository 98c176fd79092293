// Package probe reads probe definitions and makes single attempts.
//
// A Spec is a definition, shared by any number of targets. Binding it to an
// Endpoint gives a Check, which a Prober runs. The package guarantees that:
//
//   - no address is dialled unless the Policy permits it, after resolution;
//   - no command runs, and no file outside Options.TLSDir is read, unless the
//     Endpoint is Local;
//   - an attempt ends at its timeout and uses bounded memory, whatever the target sends;
//   - trouble on the prober's side is Void, never Failed;
//   - messages are stable, and hold no secret, header value, query, command argument or
//     text that a target sent.
package probe

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// MaxSpecBytes is the longest text that Parse accepts.
const MaxSpecBytes = 16 << 10

// Spec is a valid probe definition. It is immutable.
type Spec struct {
	// A copy would share its settings, so this has go vet report one.
	_ [0]sync.Mutex

	*settings
	action action
	port   uint16

	// Derived by seal.
	digest      [sha256.Size]byte
	fingerprint string
}

// settings are the part of a Spec that is mostly the same across a fleet. A Parser keeps equal ones once.
type settings struct {
	*protocol
	rules  health.Rules
	tls    tlsSpec
	expect expectation
	keep   choice
	parts  []*Spec // the checks that all lists

	role        bool
	primaryPath string      // where HTTP asks for the role
	secretRefs  []secretRef // all that the action names

	// Bind settles these and the port, so they are no part of the digest.
	host, portName string
}

// Rules returns the probe's timings and thresholds, with defaults filled in.
func (s *Spec) Rules() health.Rules { return s.rules }

func blankSpec() *Spec { return &Spec{settings: &settings{}} }

func newSpec(p *protocol) *Spec {
	s := &Spec{settings: &settings{rules: health.DefaultRules()}}
	s.use(p)
	return s
}

// use chooses the protocol. It moves the action out of the row, so that the rows of one protocol stay equal.
func (s *Spec) use(p *protocol) { s.protocol, s.action, p.blank = p, p.blank, nil }

// addressAnd adds host and port to a protocol's own fields.
func (s *Spec) addressAnd(own fields) fields {
	own["host"], own["port"] = scalar(s.setHost), scalar(s.setPort)
	return own
}

// seal works out, once, what all checks of the spec share.
func (s *Spec) seal() (*Spec, error) {
	if err := s.action.settle(s); err != nil {
		return nil, err
	}
	if len(s.parts) == 1 {
		return s.parts[0], nil
	}
	if s.role {
		// Switchovers restart servers, and damping would keep the new primary out.
		s.rules.Damping = health.Damping{}
	}
	s.fingerprint = s.unshown().fingerprint()
	identity := s.name
	if s.parts == nil {
		identity = s.canonical()
	}
	s.digest = sha256.Sum256(fmt.Appendf(nil, "%s\n%#v%v", identity, s.rules, s.keep))
	return s, nil
}

// scheme names the protocol as a probe URL does.
func (s *Spec) scheme() string {
	if s.tls.enabled && s.tlsName != "" {
		return s.tlsName
	}
	return s.name
}
