package meshcert

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"
)

// ReadRoots reads a file of PEM certificates.
func ReadRoots(file string) (*x509.CertPool, error) {
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("read the CA: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("read the CA: %s holds no PEM certificate", file)
	}
	return roots, nil
}

// ReadToken reads a file that holds one bearer token.
func ReadToken(file string) (string, error) {
	token, err := readText(file)
	if err != nil {
		return "", fmt.Errorf("read the token: %w", err)
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("read the token: %s must hold one token and nothing else", file)
	}
	return token, nil
}

func readText(file string) (string, error) {
	text, err := os.ReadFile(file)
	return strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), err
}
