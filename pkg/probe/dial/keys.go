package dial

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	maxKeyFileBytes = 1 << 20
	maxKeySets      = 256
)

// keyStore reads the TLS files that probes name. It reads them for every attempt,
// which is cheap beside a handshake and makes rotation take effect at once, and
// parses them only when they have changed.
type keyStore struct {
	dir        string
	namespaces map[string][]string // see Options.ClientCertNamespaces

	mu     sync.Mutex
	parsed map[spec.TLSFiles]*keySet
}

// keySet is immutable.
type keySet struct {
	ca, cert, key []byte
	config        *tls.Config
}

// locate returns the paths of a check's files: inside the directory and relative
// to it, unless the check is local. It looks only at the names.
func (k *keyStore) locate(c *spec.Check) (spec.TLSFiles, error) {
	files := c.Spec.TLS.TLSFiles
	for _, name := range [...]*string{&files.CAFile, &files.CertFile, &files.KeyFile} {
		if *name == "" {
			continue
		}
		path, err := k.path(*name, c.Local)
		if err != nil {
			return spec.TLSFiles{}, fmt.Errorf("TLS file %s is not allowed: %w", spec.Quote(*name), err)
		}
		*name = path
	}
	if files.KeyFile != "" && !c.Local && !k.serves(files.KeyFile, c.Namespace) {
		return spec.TLSFiles{}, fmt.Errorf("--client-cert-namespaces does not give %s to namespace %s", spec.Quote(files.KeyFile), c.Namespace)
	}
	return files, nil
}

// serves reports whether the operator has named a namespace for a key, or for a folder above it.
func (k *keyStore) serves(keyFile, namespace string) bool {
	for path := keyFile; ; path = filepath.Dir(path) {
		if named := k.namespaces[path]; slices.Contains(named, namespace) || slices.Contains(named, "*") {
			return true
		}
		if path == "." {
			return false
		}
	}
}

func (k *keyStore) path(name string, local bool) (string, error) {
	switch {
	case local && filepath.IsAbs(name):
		return name, nil
	case local:
		return filepath.Join(k.dir, name), nil
	case k.dir == "":
		return "", errors.New("--probe-tls-dir is not set")
	}
	if inside, err := filepath.Rel(k.dir, name); err == nil && filepath.IsAbs(name) {
		name = inside
	}
	if !filepath.IsLocal(name) {
		return "", errors.New("it is outside --probe-tls-dir")
	}
	return filepath.Clean(name), nil
}

// load returns a check's roots and client certificate, or nil if it names no file.
func (k *keyStore) load(c *spec.Check) (*tls.Config, error) {
	if c.Spec.TLS.TLSFiles == (spec.TLSFiles{}) {
		return nil, nil
	}
	files, err := k.locate(c)
	if err != nil {
		return nil, err
	}
	set := &keySet{}
	for _, file := range []struct {
		path string
		into *[]byte
	}{{files.CAFile, &set.ca}, {files.CertFile, &set.cert}, {files.KeyFile, &set.key}} {
		if file.path == "" {
			continue
		}
		*file.into, err = k.read(file.path, c.Local)
		if err != nil {
			if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
				err = pathErr.Err
			}
			return nil, fmt.Errorf("TLS file %s cannot be read: %w", spec.Quote(file.path), err)
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	if old := k.parsed[files]; old != nil && bytes.Equal(old.ca, set.ca) && bytes.Equal(old.cert, set.cert) && bytes.Equal(old.key, set.key) {
		return old.config, nil
	}
	if err := set.parse(files); err != nil {
		return nil, err
	}
	if k.parsed == nil || len(k.parsed) >= maxKeySets {
		k.parsed = map[spec.TLSFiles]*keySet{}
	}
	k.parsed[files] = set
	return set.config, nil
}

func (k *keyStore) read(path string, local bool) ([]byte, error) {
	open := os.OpenFile
	if !local {
		// A Root follows the links of a mounted Secret, but none that lead out.
		root, err := os.OpenRoot(k.dir)
		if err != nil {
			return nil, err
		}
		defer func() { _ = root.Close() }()
		open = root.OpenFile
	}
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxKeyFileBytes:
		return nil, errors.New("it is over the limit of 1 MiB")
	}
	content, err := io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

// parse passes on none of crypto/tls's errors, which can quote from a file.
func (s *keySet) parse(files spec.TLSFiles) error {
	s.config = &tls.Config{}
	if files.CAFile != "" {
		s.config.RootCAs = x509.NewCertPool()
		if !s.config.RootCAs.AppendCertsFromPEM(s.ca) {
			return fmt.Errorf("TLS file %s holds no PEM certificate", spec.Quote(files.CAFile))
		}
	}
	if files.CertFile != "" {
		pair, err := tls.X509KeyPair(s.cert, s.key)
		if err != nil {
			return fmt.Errorf("TLS files %s and %s are not a PEM certificate and its key", spec.Quote(files.CertFile), spec.Quote(files.KeyFile))
		}
		s.config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return nil
}
