package install_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/tools/e2e/harness"
)

const tutorial = "docs/getting-started.md"

// inTutorial returns what the group of a pattern captures in the tutorial.
func inTutorial(t *testing.T, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(readFile(t, tutorial))
	if match == nil {
		t.Fatalf("%s has nothing like %s", tutorial, pattern)
	}
	return match[1]
}

// tutorialInstall returns the tutorial's arguments for helm install, with the checkout's chart in place of a pushed one.
func tutorialInstall(t *testing.T) []string {
	t.Helper()
	flags := inTutorial(t, `(?m)^helm install pilot-status oci://\S+ (.*)$`)
	return append([]string{harness.Chart(t)}, strings.Fields(flags)...)
}

// theTutorialWorksAsWritten does to the servers what each section asks of the reader, and then runs its commands.
func theTutorialWorksAsWritten(t *testing.T, s shop) {
	s.stock(t, 0)
	// The tutorial counts its VMs from 1.
	for range 4 {
		s.apps = append(s.apps, s.newApp())
	}
	here := strings.NewReplacer("10.0.0.1", s.apps[1].Host, "10.0.0.2", s.apps[2].Host, "10.0.0.3", s.apps[3].Host, "8080", strconv.Itoa(s.apps[0].Port))
	s.manifest = harness.WriteFile(t, "pay.yaml", here.Replace(inTutorial(t, "(?s)```yaml\n(.*?)```")))

	ran := 0
	for _, section := range []struct {
		heading               string
		stop, start, rotation []int
	}{
		{heading: "Opt a service in", rotation: []int{1, 2, 3}},
		{heading: "Lose a VM", stop: []int{3}, rotation: []int{1, 2}},
		{heading: "Drain a VM", rotation: []int{1}},
		{heading: "See a hold", stop: []int{1}, rotation: []int{1}},
		{heading: "End the hold", rotation: []int{2}},
		{heading: "Recover", start: []int{1, 3}, rotation: []int{1, 2, 3}},
	} {
		for _, i := range section.stop {
			s.apps[i].Down()
		}
		for _, i := range section.start {
			s.apps[i].Up()
		}
		session := inTutorial(t, "(?s)## "+section.heading+"\n.*?```console(\n.*?)```")
		for _, exchange := range strings.Split(here.Replace(session), "\n$ ")[1:] {
			line, shown, _ := strings.Cut(exchange, "\n")
			s.typeIn(line, shown)
			ran++
		}
		s.waitRotation(section.rotation...)
	}
	if all := strings.Count(readFile(t, tutorial), "\n$ "); ran != all {
		t.Errorf("ran %d of the tutorial's %d commands", ran, all)
	}
}

// typeIn runs a line in a shell, where it must succeed. A line whose output is shown only reads, and is repeated until it prints that.
func (s *shop) typeIn(line, shown string) {
	s.T.Helper()
	shell := s.Command("/bin/sh", "-c", `cd "$0" && `+line, filepath.Dir(s.manifest))
	path := filepath.Dir(harness.Binary(s.T, "pilot-status")) + ":" + filepath.Dir(harness.Need(s.T, "kubectl"))
	shell.Env = append(shell.Env, "PATH="+path, "KUBECACHEDIR="+s.T.TempDir())
	harness.Eventually(s.T, func() error {
		result := harness.Run(s.T, shell)
		if result.Code != 0 {
			s.T.Fatalf("%s: %v", line, result)
		}
		for part := range strings.SplitSeq(shown, "...") {
			if !strings.Contains(timeless(result.Stdout), timeless(part)) {
				return fmt.Errorf("%s prints\n%s\nand the tutorial shows\n%s", line, result.Stdout, shown)
			}
		}
		return nil
	})
}

// timeless drops what differs from run to run: ages, and the padding and wrapping that follow from the widths of values.
func timeless(output string) string {
	ageless := regexp.MustCompile(`\b(\d+[ms])+\b`).ReplaceAllString(output, "AGE")
	return strings.Join(strings.Fields(ageless), " ")
}
