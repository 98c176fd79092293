package discovery

import (
	"fmt"
	"strings"
	"testing"
	"time"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"sigs.k8s.io/yaml"
)

// entries reads "NAME ADDRESS [healthy|held|hidden|drained|undrained|canary]", separated by commas.
func entries(t *testing.T, text string) (all []*istiov1.WorkloadEntry) {
	for description := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		words := append(strings.Fields(description), "")
		metadata := map[string]string{
			"drained":   "annotations: {pilot-status/drain: work}",
			"undrained": "annotations: {pilot-status/drain: work, pilot-status/drain-until: '2001-01-01T00:00:00Z'}",
			"hidden":    "labels: {istio.io/rev: pilot-status-out}",
			"canary":    "labels: {istio.io/rev: canary}",
		}[words[2]]
		status := map[string]string{
			"healthy": "conditions: [{type: Healthy, status: 'True'}]",
			"held":    "conditions: [{type: Healthy, status: 'True'}, {type: pilot-status/Held, reason: MinHealthy}]",
		}[words[2]]
		entry := &istiov1.WorkloadEntry{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: %s, %s}, spec: {address: %s}, status: {%s}}", words[0], metadata, words[1], status), entry); err != nil {
			t.Fatal(err)
		}
		all = append(all, entry)
	}
	return all
}

func TestEntriesFollowTheirNameWithoutAGap(t *testing.T) {
	for name, c := range map[string]struct{ existing, wanted, writes string }{
		"nothing has changed":        {"a 10.0.0.1 healthy", "a 10.0.0.1", ""},
		"an address has left":        {"a 10.0.0.1 healthy, b 10.0.0.2 healthy", "a 10.0.0.1", "delete b;"},
		"its successor is new":       {"a 10.0.0.1 healthy", "b 10.0.0.2", "create b;"},
		"its successor fails":        {"a 10.0.0.1 healthy, b 10.0.0.2, c 10.0.0.3", "b 10.0.0.2", "delete c;"},
		"what remains is held":       {"a 10.0.0.1 held, b 10.0.0.2 healthy, c 10.0.0.3 healthy", "a 10.0.0.1", ""},
		"it is hidden from istiod":   {"a 10.0.0.1 hidden", "a 10.0.0.1 canary", ""},
		"it is drained":              {"a 10.0.0.1 healthy, b 10.0.0.2 drained", "a 10.0.0.1", ""},
		"its drain has ended":        {"a 10.0.0.1 healthy, b 10.0.0.2 undrained", "a 10.0.0.1", "delete b;"},
		"only its name would differ": {"a 10.0.0.1 drained", "a-80 10.0.0.1", ""},
		"the group has a revision":   {"a 10.0.0.1", "a 10.0.0.1 canary", "patch a;"},
		"the group has lost it":      {"a 10.0.0.1 canary", "a 10.0.0.1", "patch a;"},
		"discovery has ended":        {"a 10.0.0.1 healthy, b 10.0.0.2 drained", "", "delete a;delete b;"},
	} {
		var got strings.Builder
		due := plan(entries(t, c.existing), entries(t, c.wanted), time.Now())
		for _, change := range due.changes {
			if change.have == nil {
				fmt.Fprintf(&got, "create %s;", change.want.Name)
			} else {
				fmt.Fprintf(&got, "patch %s;", change.have.Name)
			}
		}
		for _, entry := range due.deletions {
			fmt.Fprintf(&got, "delete %s;", entry.Name)
		}
		if got.String() != c.writes {
			t.Errorf("%s: got %q, want %q", name, &got, c.writes)
		}
	}
}
