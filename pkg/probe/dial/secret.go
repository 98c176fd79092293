package dial

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// maxSecretBytes is well above the longest tokens, and within what servers take in a header.
const maxSecretBytes = 16 << 10

// SecretFunc returns one value of a Secret, without blocking. The text of its error goes
// into the Result.
type SecretFunc func(namespace, name, key string) ([]byte, error)

// SecretsSum stands for all the values that an attempt uses.
type SecretsSum [sha256.Size]byte

// loadSecrets reads, once for the attempt, every value that its check names.
func (a *Attempt) loadSecrets() error {
	if a.Spec.SecretRefs == nil {
		return nil
	}
	var all []byte
	a.SecretValues = make(map[spec.SecretRef]string, len(a.Spec.SecretRefs))
	for _, ref := range a.Spec.SecretRefs {
		value, err := a.readValue(ref)
		if err != nil {
			return err
		}
		a.SecretValues[ref] = value
		all = append(append(all, value...), 0)
	}
	a.SecretsSum = sha256.Sum256(all)
	return nil
}

// readValue returns a value as it is now. The line break that
// editors and echo leave at its end is no part of it.
func (a *Attempt) readValue(ref spec.SecretRef) (string, error) {
	var (
		value []byte
		err   error
	)
	switch {
	case ref.File != "":
		value, err = a.readFile(ref.File, true)
	case a.Secrets == nil:
		err = errors.New("only pilot-status serve reads Secrets")
	default:
		value, err = a.Secrets(a.Namespace, ref.Name, ref.Key)
	}
	text := strings.TrimRight(strings.TrimPrefix(string(value), "\ufeff"), "\r\n")
	switch {
	case err != nil:
		return "", fmt.Errorf("%s cannot be read: %w", ref, err)
	case text == "":
		return "", fmt.Errorf("%s is empty", ref)
	case len(text) > maxSecretBytes:
		return "", fmt.Errorf("%s is over the limit of 16 KiB", ref)
	case strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return "", fmt.Errorf("%s is not one line of UTF-8 text", ref)
	default:
		return text, nil
	}
}
