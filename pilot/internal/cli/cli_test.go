package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

func TestEveryCommandHasAnExampleAndIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRoot(&app{name: programName}).Commands() {
		if !strings.Contains(cmd.Example, programName+" "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		if !strings.Contains(string(manual), "`"+cmd.Name()+"`") {
			t.Errorf("docs/cli.md does not mention %s", cmd.Name())
		}
	}
}

func TestArgumentsSelectAsInKubectl(t *testing.T) {
	for args, want := range map[string]fleet.Selection{
		"":                                    {Kind: fleet.Entries},
		"a b a":                               {Kind: fleet.Entries, Names: []string{"a", "b"}},
		"WorkloadGroups a":                    {Kind: fleet.Groups, Names: []string{"a"}},
		"gw/a gateway/b":                      {Kind: fleet.Gateways, Names: []string{"a", "b"}},
		"entries groups":                      {Kind: fleet.Entries, Names: []string{"groups"}},
		"workloadentry.networking.istio.io/a": {Kind: fleet.Entries, Names: []string{"a"}},
	} {
		var flags selector
		got, err := flags.parse(strings.Fields(args))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", args, err, diff)
		}
	}
}

func TestAnUnclearSelectionIsRefused(t *testing.T) {
	for _, c := range []struct {
		flags      selector
		args, want string
	}{
		{selector{}, "", "say which entries"},
		// An empty variable in a script must not select everything.
		{selector{labels: " "}, "", "say which entries"},
		{selector{entriesOnly: true}, "group/a", "works on entries, not on groups"},
		{selector{}, "entry/", `"" is not a valid name`},
		{selector{}, "shop/a", "a namespace goes after -n"},
		{selector{}, "a group/b", "cannot be mixed"},
		{selector{labels: "a=b"}, "a", "only one of them"},
		{selector{labels: "a=b=c"}, "", "invalid --selector"},
		{selector{allNamespaces: true}, "a", "use -n instead of -A"},
		{selector{namespace: "a/b"}, "a", "not a valid namespace"},
	} {
		c.flags.explicit = true
		if _, err := c.flags.parse(strings.Fields(c.args)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %+v: got %v, want %q", c.args, c.flags, err, c.want)
		}
	}
}
