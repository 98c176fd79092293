package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// addFlags adds the flags in a command's help: their names and shorthands, and which of them take no value.
// The help is their documentation, so the docs need not show them.
func (s surface) addFlags(command, help string) {
	flags := regexp.MustCompile(`(?m)^(?:  (-\w), |      )(--[\w-]+)( \S+)?  `)
	for _, match := range flags.FindAllStringSubmatch(help, -1) {
		short, name, value := match[1], match[2], match[3]
		if value == "" {
			s.add("", "%s %s", command, name)
		} else {
			s.add("", "%s %s VALUE", command, name)
		}
		if short != "" {
			s.add("", "%s %s is also %s", command, name, short)
		}
	}
}

func TestNoCommandOrFlagIsLost(t *testing.T) {
	t.Parallel()
	program := harness.Binary(t, "pilot-status")
	found := surface{}
	found.addFlags("pilot-status-agent", output(t, harness.Binary(t, "pilot-status-agent"), "--help"))
	found.addFlags("pilot-status", output(t, program, "--help"))
	for line := range strings.Lines(output(t, program, "__complete", "")) {
		if command, _, ok := strings.Cut(line, "\t"); ok {
			found.add(command, "pilot-status %s", command)
			found.addFlags("pilot-status "+command, output(t, program, command, "--help"))
		}
	}
	harness.Must(t, found.covers(t, "commands"))
}
