package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint stands for whatever decides a pass and is not shown by String, such as
// headers, the query, expectations and TLS settings. It is six hex digits, or empty if
// String shows everything. Timings, thresholds, the address and the values of secrets
// are no part of it. It is the same in every release, so it may be stored.
func (c *Check) Fingerprint() string { return c.Spec.fingerprint }

// Unshown collects what a check's description leaves out. Fingerprints are stored, so
// neither a name nor the spelling of a value may ever change.
type Unshown []string

// Add leaves out an empty value, so that a new field changes no fingerprint.
func (u *Unshown) Add(name, value string) {
	if value != "" {
		*u = append(*u, name+"="+strconv.Quote(value))
	}
}

// AddUnless leaves out a field's default too.
func (u *Unshown) AddUnless(usual, name, value string) {
	if value != usual {
		u.Add(name, value)
	}
}

// String does not depend on the order in which things were added.
func (u *Unshown) String() string { return strings.Join(slices.Sorted(slices.Values(*u)), "\n") }

func (u *Unshown) fingerprint() string {
	if len(*u) == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(u.String()))
	return hex.EncodeToString(sum[:3])
}

func (s *Spec) unshown() *Unshown {
	u := &Unshown{}
	s.Action.Unshown(u)
	s.Expect.unshown(u)
	s.TLS.unshown(u)
	if s.Mesh.stated {
		u.Add("mesh", strconv.FormatBool(s.Mesh.on))
	}
	if s.Role {
		u.Add("role", "true"+s.PrimaryPath)
		u.Add("role.replica", s.ReplicaPath)
	}
	for _, part := range s.parts {
		u.Add("all", fmt.Sprintf("%s %d %s %s", part.host, part.Port, part.PortName, part.canonical()))
	}
	return u
}

// canonical spells out what a single check does, wherever it is aimed.
func (s *Spec) canonical() string {
	return s.Action.Describe(&Check{Spec: s}) + "\n" + s.unshown().String()
}
