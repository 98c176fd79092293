package cli

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/spf13/pflag"

	"github.com/pilot-status/pilot-status/pilot/pkg/server"
)

func TestTheDefaultOfMaxStreamsFitsTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for limit, want := range map[int64]int{math.MaxInt64: 50_000, 8 << 30: 50_000, 1 << 30: 10_922} {
		debug.SetMemoryLimit(limit)
		var options server.AgentOptions
		if bindAgentFlags(pflag.NewFlagSet("serve", pflag.ContinueOnError), &options); options.MaxStreams != want {
			t.Errorf("a limit of %d bytes allows %d streams, want %d", limit, options.MaxStreams, want)
		}
	}
}
