package spec

import (
	"errors"
	"fmt"
)

// HasRole reports whether the check asks its target for a role. It is false for a nil Check.
func (c *Check) HasRole() bool { return c != nil && c.Spec.Role }

// readRole is the reader of role: true, or for HTTP role: {primary: PATH, replica: PATH}.
func (d *draft) readRole(n Node) error {
	path := func(into *string) func(string) error {
		return func(text string) (err error) {
			*into, err = ParsePath(text)
			return err
		}
	}
	paths := Fields{"primary": Scalar(path(&d.PrimaryPath)), "replica": Scalar(path(&d.ReplicaPath))}
	return toggle(func(on bool) { d.Role = on }, paths)(n)
}

func (d *draft) settleRole() error {
	_, byPath := d.Action.(URLTarget)
	switch {
	case !d.Role:
		return nil
	case d.Key == "all":
		return errors.New("role: this goes in the list, beside the check that asks for it")
	case !d.HasRole:
		return fmt.Errorf("role: only postgres, mysql, redis and httpGet have a role, not %s", d.Key)
	case byPath && d.PrimaryPath == "":
		return errors.New("role: name the path that only the primary answers with 200, as in role: {primary: /primary}")
	case !byPath && d.PrimaryPath != "":
		return fmt.Errorf("role.primary: %s needs no path: write role: true", d.Key)
	case !byPath && d.ReplicaPath != "":
		return fmt.Errorf("role.replica: %s needs no path: write role: true", d.Key)
	default:
		return nil
	}
}
