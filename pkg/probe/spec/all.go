package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// maxParts is the most checks that all may list.
const maxParts = 8

// withAll adds the row of all, which lists checks of the other protocols.
func (known Protocols) withAll() Protocols {
	all := &Protocol{Key: "all", Name: "all", NewAction: func() Action { return &allAction{known: known} }}
	return append(slices.Clip(known), all)
}

// All returns a probe with the default rules that passes when each of the parts does.
func (known Protocols) All(parts ...*Spec) (*Spec, error) {
	s := New(known.withAll()[len(known)])
	s.parts = parts
	return s.Seal()
}

// allAction passes when each of its parts does. The parts are in the Spec and in the Check.
type allAction struct {
	known  Protocols
	drafts []*draft
}

func (all *allAction) Read(_ *Spec, n Node) error {
	if len(n.Content) > maxParts {
		return n.Blame(fmt.Errorf("there are more than %d checks", maxParts))
	}
	return List(func(item Node) error {
		d := &draft{Spec: &Spec{}, known: all.known, path: item.Path}
		all.drafts = append(all.drafts, d)
		f := d.checkFields()
		for i := 0; i+1 < len(item.Content); i += 2 {
			if key := item.Content[i].Value; key == "all" || d.probeFields()[key] != nil {
				return item.Blame(fmt.Errorf("%s applies to the whole probe, so it goes beside the list, not in it", key))
			}
		}
		return f.Read(item)
	})(n)
}

func (all *allAction) Settle(s *Spec) error {
	if len(all.drafts)+len(s.parts) == 0 {
		return errors.New("all: no check is listed")
	}
	for _, d := range all.drafts {
		d.Timing = s.Timing
		d.Keep = s.Keep
		d.Mesh = s.Mesh
		part, err := d.settle()
		if err != nil {
			return err
		}
		if s.Role && part.Role {
			return fmt.Errorf("%s.role: only one check can give the role", d.path)
		}
		s.parts = append(s.parts, part)
		s.Role = s.Role || part.Role
	}
	*all = allAction{}
	return nil
}

func (all *allAction) Describe(c *Check) string {
	parts := c.Parts()
	if len(parts) == 2 {
		return parts[0].String() + " and 1 more check"
	}
	return parts[0].String() + " and " + strconv.Itoa(len(parts)-1) + " more checks"
}

func (all *allAction) Unshown(*Unshown) {}

func (all *allAction) Keeps(c *Check) bool { return slices.ContainsFunc(c.Parts(), (*Check).CanKeep) }

func (all *allAction) Sockets(c *Check) (n int) {
	for _, part := range c.Parts() {
		n += part.Sockets()
	}
	return n
}

func (all *allAction) Warnings(c *Check) (warnings []string) {
	for _, part := range c.Parts() {
		if w, ok := part.Spec.Action.(Warner); ok {
			warnings = append(warnings, w.Warnings(part)...)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
