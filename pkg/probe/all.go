package probe

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxParts is the most checks that all may list.
const maxParts = 8

func allProtocol() *protocol { return &protocol{key: "all", name: "all", blank: &allAction{}} }

// allAction passes when each of its parts does. The parts are in the Spec and in the Check.
type allAction struct{ drafts []*draft }

func (all *allAction) read(_ *Spec, n node) error {
	if len(n.Content) > maxParts {
		return n.blame(fmt.Errorf("there are more than %d checks", maxParts))
	}
	return list(func(item node) error {
		d := &draft{Spec: blankSpec(), path: item.path}
		all.drafts = append(all.drafts, d)
		f := d.checkFields()
		delete(f, "all")
		for i := 0; i+1 < len(item.Content); i += 2 {
			if key := item.Content[i].Value; key == "all" || d.probeFields()[key] != nil {
				return item.blame(fmt.Errorf("%s applies to the whole probe, so it goes beside the list, not in it", key))
			}
		}
		return f.read(item)
	})(n)
}

func (all *allAction) settle(s *Spec) error {
	if len(all.drafts) == 0 {
		return errors.New("all: no check is listed")
	}
	for _, d := range all.drafts {
		d.rules, d.keep = s.rules, s.keep
		part, err := d.settle()
		if err != nil {
			return err
		}
		if s.role && part.role {
			return fmt.Errorf("%s.role: only one check can give the role", d.path)
		}
		s.parts, s.role = append(s.parts, part), s.role || part.role
	}
	all.drafts = nil
	return nil
}

func (all *allAction) describe(c *Check) string {
	parts := c.each()
	if len(parts) == 2 {
		return parts[0].String() + " and 1 more check"
	}
	return parts[0].String() + " and " + strconv.Itoa(len(parts)-1) + " more checks"
}

func (all *allAction) unshown(*unshown) {}

func (all *allAction) keeps(c *Check) bool { return slices.ContainsFunc(c.each(), (*Check).canKeep) }

func (all *allAction) sockets(c *Check) (n int) {
	for _, part := range c.each() {
		n += part.Sockets()
	}
	return n
}

func (all *allAction) warnings(c *Check) (warnings []string) {
	for _, part := range c.each() {
		if w, ok := part.spec.action.(warner); ok {
			warnings = append(warnings, w.warnings(part)...)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

func (all *allAction) probe(ctx context.Context, a *attempt, _ netip.AddrPort) finding {
	parts := a.each()
	branches := a.together(len(parts), func(i int, a *attempt) finding {
		a.Check = parts[i]
		return a.run(ctx)
	})
	i := decisive(branches, allMustPass)
	f := branches[i].finding
	f.reply = ""
	for i := range branches {
		if reply := branches[i].reply; reply != "" {
			f.reply += "--- " + parts[i].String() + "\n" + strings.TrimRight(reply, "\r\n") + "\n"
		}
	}
	if f.outcome != health.Passed {
		return f.ofPart(i, parts[i])
	}
	for i := range branches {
		if f.detail == "" {
			f.detail = branches[i].detail
		}
		if f.role == "" {
			f.role = branches[i].role
		}
	}
	return f
}

// ofPart says which check of a list a finding is about. The first is named already.
func (f finding) ofPart(i int, part *Check) finding {
	name := "check " + strconv.Itoa(i+1)
	if i > 0 {
		name += " (" + part.String() + ")"
	}
	f.detail = name + ": " + f.detail
	return f
}
