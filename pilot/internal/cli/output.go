package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
)

// outputFlag is --output, limited to the formats that one command has.
type outputFlag struct {
	format  display.Format
	choices []string
}

func (f *outputFlag) bind(cmd *cobra.Command, formats ...display.Format) {
	for _, format := range formats {
		f.choices = append(f.choices, string(format))
	}
	cmd.Flags().VarP(f, "output", "o", "output format: "+strings.Join(f.choices, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(f.choices, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlag) String() string { return string(f.format) }
func (f *outputFlag) Type() string   { return "format" }

func (f *outputFlag) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(f.choices, text) {
		return fmt.Errorf("use one of %s", strings.Join(f.choices, ", "))
	}
	f.format = display.Format(text)
	return nil
}
