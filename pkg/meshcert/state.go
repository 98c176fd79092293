package meshcert

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// identityFile holds the key and its chain together, so that no crash can part them.
	identityFile = "identity.pem"
	rootsFile    = "roots.pem"
)

// load returns what a state folder holds, which may be nothing.
func load(dir string) (issued, error) {
	roots, _ := os.ReadFile(filepath.Join(dir, rootsFile)) // They only add to the configured ones.
	file := filepath.Join(dir, identityFile)
	identity, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return issued{roots: roots}, nil
	} else if err != nil {
		return issued{roots: roots}, err
	}
	stored, err := parse(identity, roots)
	if err != nil {
		return issued{roots: roots}, fmt.Errorf("%s is corrupt: %w", file, err)
	}
	return stored, nil
}

func save(dir string, current issued) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(replace(dir, rootsFile, current.roots), replace(dir, identityFile, current.identity))
}

// replace writes a file that only its owner can read, whole or not at all.
func replace(dir, name string, content []byte) error {
	temporary, err := os.CreateTemp(dir, "."+name)
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(content)
	if err := errors.Join(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), filepath.Join(dir, name))
}
