package spec

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// SecretRef says where a value is kept: in a Secret or in a file. The zero value is nowhere.
type SecretRef struct{ Name, Key, File string }

// IsSet reports whether the probe names a value.
func (r SecretRef) IsSet() bool { return r != SecretRef{} }

func (r SecretRef) String() string {
	if r.File != "" {
		return "file " + Quote(r.File)
	}
	return "key " + Quote(r.Key) + " of Secret " + Quote(r.Name)
}

// Identity is empty for the zero value. It goes into fingerprints, so it must never change.
func (r SecretRef) Identity() string {
	if r.Name == "" {
		return r.File
	}
	return r.Name + "/" + r.Key
}

// ReadSecret returns the reader of valueFrom and passwordFrom.
func (s *Spec) ReadSecret(into *SecretRef) Reader {
	return func(n Node) error {
		err := into.read(n)
		s.SecretRefs = append(s.SecretRefs, *into)
		return err
	}
}

func (r *SecretRef) read(n Node) error {
	inSecret := false
	err := Fields{
		"file": Scalar(NameSetter(&r.File)),
		"secretKeyRef": func(n Node) error {
			inSecret = true
			return Fields{"name": Scalar(NameSetter(&r.Name)), "key": Scalar(NameSetter(&r.Key))}.Read(n)
		},
	}.Read(n)
	switch {
	case err != nil:
		return err
	case inSecret == (r.File != ""):
		return n.Blame(errors.New("give either secretKeyRef or, on the agent, file"))
	case inSecret && (r.Name == "" || r.Key == ""):
		return n.Blame(errors.New("secretKeyRef needs a name and a key"))
	case strings.Contains(r.Name, "/"):
		return n.Blame(errors.New("secretKeyRef takes no namespace: the Secret must be in the entry's own"))
	case !spelledWith(r.Name, "") || strings.HasSuffix(r.Name, "."):
		return n.Blame(fmt.Errorf("%s is not the name of a Secret, which has only a to z, digits, - and inner dots", Quote(r.Name)))
	case !spelledWith(strings.ToLower(r.Key), "_"):
		return n.Blame(fmt.Errorf("%s is not the key of a Secret, which has only ASCII letters, digits, -, _ and dots", Quote(r.Key)))
	case !inSecret && !filepath.IsAbs(r.File):
		return n.Blame(errors.New("the file's path must start with /"))
	default:
		return nil
	}
}

func spelledWith(text, further string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-."+further) == ""
}

// usableAt says why a probe that is aimed at an endpoint may not use the value.
func (r SecretRef) usableAt(at Endpoint) error {
	switch {
	case r.File != "" && !at.Local:
		return fmt.Errorf("%s is read only by pilot-status-agent: use secretKeyRef", r)
	case r.Name != "" && at.NoSecrets:
		return errors.New("only the probes of WorkloadEntries can use Secrets")
	case r.Name != "" && at.Local:
		return fmt.Errorf("%s is not read on the workload's own host: use file", r)
	default:
		return nil
	}
}

// WarnOfCleartext returns the warning for a check that sends a secret to another host without TLS.
func (c *Check) WarnOfCleartext(what, advice string) []string {
	if c.Spec.SecretRefs == nil || c.Spec.TLS.Enabled || c.Local {
		return nil
	}
	return []string{what + " is sent without TLS, so whoever is on the way can read it: " + advice}
}

// HasCredential reports whether the check names a secret or a TLS file. It is false for a nil Check.
func (c *Check) HasCredential() bool {
	return c != nil && (c.Spec.SecretRefs != nil || c.Spec.TLS.TLSFiles != TLSFiles{} || slices.ContainsFunc(c.Parts(), (*Check).HasCredential))
}
