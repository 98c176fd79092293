package bench

import (
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

func startHAProxy(tb testing.TB, sections string) *harness.Process {
	return harness.StartOther(tb, haproxy(tb, sections))
}

// haproxy runs HAProxy with the given sections. It gets one thread, on which it is cheapest.
func haproxy(tb testing.TB, sections string) harness.Command {
	const common = `
global
 nbthread 1
 maxconn 100
defaults
 mode http
 timeout connect 1s
 timeout client 10m
 timeout server 1s
`
	config := harness.WriteFile(tb, "haproxy.cfg", common+sections+"\n")
	return harness.Command{Path: harness.Need(tb, "haproxy"), Args: []string{"-db", "-f", config}}
}
