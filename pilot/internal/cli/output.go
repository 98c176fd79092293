package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
)

// bindOutput adds --output, limited to the formats that one command has.
func bindOutput(cmd *cobra.Command, format *display.Format, formats ...display.Format) {
	var choices []string
	for _, choice := range formats {
		choices = append(choices, string(choice))
	}
	cmd.Flags().FuncP("output", "o", "output `format`: "+strings.Join(choices, ", "), func(text string) error {
		*format = display.Format(strings.ToLower(text))
		if !slices.Contains(formats, *format) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return nil
	})
	completeFlag(cmd, "output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
