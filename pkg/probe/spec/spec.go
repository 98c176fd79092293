// Package spec reads probe definitions, and aims them at endpoints. It does no I/O, and
// knows protocols only through the rows of a table.
package spec

import (
	"crypto/sha256"
	"fmt"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// MaxSpecBytes is the longest text that Parse accepts.
const MaxSpecBytes = 16 << 10

// Spec is a valid probe definition. It is immutable.
type Spec struct {
	*Protocol
	Action Action
	Timing health.Rules
	TLS    TLS
	Expect expectation
	Keep   Choice
	Mesh   Choice
	parts  []*Spec // the checks that all lists

	Role        bool
	PrimaryPath string      // where HTTP asks whether a server is the primary
	ReplicaPath string      // and whether it may take reads
	SecretRefs  []SecretRef // all that the action names

	// Bind settles these, so they are no part of the digest.
	host     string
	PortName string
	Port     uint16

	// Derived from the rest.
	Digest      [sha256.Size]byte
	fingerprint string
	remoteErr   error // why only a Local endpoint will do
}

// Rules returns the probe's timings and thresholds, with defaults filled in.
func (s *Spec) Rules() health.Rules { return s.Timing }

// New starts a probe with the default rules. Seal completes it.
func New(p *Protocol) *Spec {
	s := &Spec{Timing: health.DefaultRules()}
	s.use(p)
	return s
}

// AddressAnd adds host and port to a protocol's own fields.
func (s *Spec) AddressAnd(own Fields) Fields {
	own["host"] = Scalar(s.setHost)
	own["port"] = Scalar(s.setPort)
	return own
}

// Seal works out, once, what all checks of the spec share.
func (s *Spec) Seal() (*Spec, error) {
	if err := s.Action.Settle(s); err != nil {
		return nil, err
	}
	if len(s.parts) == 1 {
		return s.parts[0], nil
	}
	if s.Role {
		// Switchovers restart servers, and damping would keep the new primary out.
		s.Timing.Damping = health.Damping{}
	}
	s.fingerprint = s.unshown().fingerprint()
	identity := s.Name
	if s.parts == nil {
		identity = s.canonical()
	}
	if s.TLS.GuardsSecret {
		identity += "\nguarded" // Fingerprints are stored, and so cannot take this in.
	}
	s.Digest = sha256.Sum256(fmt.Appendf(nil, "%s\n%#v%v", identity, s.Timing, s.Keep))
	return s, nil
}

// Scheme names the protocol as a probe URL does.
func (s *Spec) Scheme() string {
	if s.TLS.Enabled && s.TLSName != "" {
		return s.TLSName
	}
	return s.Name
}

func (s *Spec) use(p *Protocol) {
	s.Protocol = p
	s.Action = p.NewAction()
}
