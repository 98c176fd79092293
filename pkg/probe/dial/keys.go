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
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const (
	maxKeyFileBytes = 1 << 20
	maxKeySets      = 256
)

// keySet is the paths of a check's TLS files, and what they hold.
type keySet struct {
	spec.TLSFiles
	ca, cert, key string
}

// locateKeys returns the paths of a check's files: inside the directory and relative
// to it, unless the check is local. It looks only at the names.
func (p *Prober) locateKeys(c *spec.Check) (spec.TLSFiles, error) {
	files := c.Spec.TLS.TLSFiles
	for _, name := range [...]*string{&files.CAFile, &files.CertFile, &files.KeyFile} {
		if *name == "" {
			continue
		}
		path, err := p.keyPath(*name, c.Local)
		if err != nil {
			return spec.TLSFiles{}, fmt.Errorf("TLS file %s is not allowed: %w", spec.Quote(*name), err)
		}
		*name = path
	}
	if files.KeyFile != "" && !c.Local && !p.serves(files.KeyFile, c.Namespace) {
		return spec.TLSFiles{}, fmt.Errorf("--client-cert-namespaces does not give %s to namespace %s", spec.Quote(files.KeyFile), c.Namespace)
	}
	return files, nil
}

// serves reports whether the operator has named a namespace for a key, or for a folder above it.
func (p *Prober) serves(keyFile, namespace string) bool {
	for path := keyFile; ; path = filepath.Dir(path) {
		if named := p.ClientCertNamespaces[path]; slices.Contains(named, namespace) || slices.Contains(named, "*") {
			return true
		}
		if path == "." {
			return false
		}
	}
}

func (p *Prober) keyPath(name string, local bool) (string, error) {
	switch {
	case local && filepath.IsAbs(name):
		return name, nil
	case local:
		return filepath.Join(p.TLSDir, name), nil
	case p.TLSDir == "":
		return "", errors.New("--probe-tls-dir is not set")
	}
	if inside, err := filepath.Rel(p.TLSDir, name); err == nil && filepath.IsAbs(name) {
		name = inside
	}
	if !filepath.IsLocal(name) {
		return "", errors.New("it is outside --probe-tls-dir")
	}
	return filepath.Clean(name), nil
}

// loadKeys returns a check's roots and client certificate, or nil if it names no file. It reads the files for every
// attempt, which is cheap beside a handshake and makes rotation take effect at once, and seldom parses the same content.
func (p *Prober) loadKeys(c *spec.Check) (*tls.Config, error) {
	if c.Spec.TLS.TLSFiles == (spec.TLSFiles{}) {
		return nil, nil
	}
	files, err := p.locateKeys(c)
	if err != nil {
		return nil, err
	}
	var contents [3]string
	for i, path := range [...]string{files.CAFile, files.CertFile, files.KeyFile} {
		if path == "" {
			continue
		}
		content, err := p.readFile(path, c.Local)
		if err != nil {
			return nil, fmt.Errorf("TLS file %s cannot be read: %w", spec.Quote(path), err)
		}
		contents[i] = string(content)
	}
	set := keySet{files, contents[0], contents[1], contents[2]}
	if config, known := p.parsedKeys.Get(set); known {
		return config, nil
	}
	config, err := set.parse()
	if err == nil {
		p.parsedKeys.Put(set, config, time.Now().Add(RenewAfter), maxKeySets)
	}
	return config, err
}

// readFile leaves the path out of its error.
func (p *Prober) readFile(path string, local bool) (content []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
	}()
	open := os.OpenFile
	if !local {
		// A Root follows the links of a mounted Secret, but none that lead out.
		root, err := os.OpenRoot(p.TLSDir)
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
	content, err = io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

// parse passes on none of crypto/tls's errors, which can quote from a file.
func (s keySet) parse() (*tls.Config, error) {
	config := &tls.Config{}
	if s.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(s.ca)) {
			return nil, fmt.Errorf("TLS file %s holds no PEM certificate", spec.Quote(s.CAFile))
		}
	}
	if s.CertFile != "" {
		pair, err := tls.X509KeyPair([]byte(s.cert), []byte(s.key))
		if err != nil {
			return nil, fmt.Errorf("TLS files %s and %s are not a PEM certificate and its key", spec.Quote(s.CertFile), spec.Quote(s.KeyFile))
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
