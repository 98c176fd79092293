package probe

import (
	"reflect"
	"slices"
)

// recentSettings is how many different settings a Parser remembers.
const recentSettings = 16

// Parser reads the probes of a fleet. Probes that differ only in their port and their protocol's
// own fields, such as the path, share the rest of their memory. The zero value is ready for use,
// by one goroutine at a time.
type Parser struct {
	// recent has the latest first.
	recent []*settings
}

// Parse is the package's Parse.
func (p *Parser) Parse(text string) (*Spec, error) {
	s, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(p.recent, func(known *settings) bool { return reflect.DeepEqual(known, s.settings) }); i >= 0 {
		s.settings = p.recent[i]
	} else {
		p.recent = slices.Insert(p.recent[:min(len(p.recent), recentSettings-1)], 0, s.settings)
	}
	return s, nil
}
