package bench

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

// BenchmarkCommands times commands among 10,000 entries of one service, over the time that kubectl
// takes to list them. BENCH_COMMAND_ENTRIES overrides that number.
func BenchmarkCommands(b *testing.B) {
	const rounds = 3
	entries, err := strconv.Atoi(cmp.Or(os.Getenv("BENCH_COMMAND_ENTRIES"), "10000"))
	harness.Must(b, err)
	env := ownCluster(b)
	createEntries(env, 0, entries, func(i int) (address, probe string) { return fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250), "tcp://:80" })
	inParallel(b, 0, entries, func(i int) error { return patchBare(env, i, health.Healthy) })
	env.Apply(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: pay},
		spec: {hosts: [pay.test], resolution: STATIC, ports: [{name: http, number: 80}], workloadSelector: {labels: {app: pay}}}}`)
	rest(env)

	run := func(args string, stdout string) {
		if result := env.CLI(strings.Fields(args)...); result.Code != 0 || !strings.Contains(result.Stdout, stdout) {
			b.Fatalf("%s: %.2000s", args, fmt.Sprint(result))
		}
	}
	commands := []struct {
		unit, args, says, undo string
		limit                  float64
	}{
		{"drain-safe/list", "drain vm-1 --safe", "is marked as drained", "undrain vm-1", 1.2},
		{"drain-all/list", "drain --all --dry-run", fmt.Sprintf("[%d/%[1]d]", entries), "", 2},
	}
	var lists []float64
	ratios := map[string][]float64{}
	for range rounds {
		list := seconds(func() { env.Kubectl("get", "workloadentries") })
		lists = append(lists, list)
		for _, c := range commands {
			ratios[c.unit] = append(ratios[c.unit], seconds(func() { run(c.args, c.says) })/list)
			if c.undo != "" {
				run(c.undo, "")
			}
		}
	}
	report(b, quantile(lists, 0.5), "s-kubectl-list")
	for _, c := range commands {
		atMost(b, quantile(ratios[c.unit], 0.5), c.limit, c.unit)
	}

	file := harness.WriteFile(b, "entries.json", env.Kubectl("get", "workloadentries", "-o", "json"))
	var result harness.Result
	report(b, seconds(func() { result = env.CLI("validate", "-f", file, "--allow-cidr", "127.0.0.0/8") }), "s-validate")
	if result.Code != 0 {
		b.Fatalf("validate: %.2000s", fmt.Sprint(result))
	}
	// The one probe has a note and a warning, and then there is the summary.
	atMost(b, float64(strings.Count(result.Stdout, "\n")), 3, "lines-of-validate")
}

func seconds(do func()) float64 {
	start := time.Now()
	do()
	return time.Since(start).Seconds()
}
