package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
)

// maxHistory bounds the history view.
const maxHistory = 1000

// report is a view's answer. It is sent as JSON, or as the table of its rows.
type report struct {
	AnsweredBy string         `json:"answeredBy"`
	StaleView  *api.StaleView `json:"staleView,omitempty"`

	// Each view sets only its own of these.
	Targets     []Summary     `json:"targets,omitzero"`
	Transitions []historyLine `json:"transitions,omitzero"`
	// Omitted counts the older transitions past maxHistory.
	Omitted  int          `json:"omitted,omitempty"`
	Replicas []shardsLine `json:"replicas,omitzero"`
	*queueFigures

	// rows are the heading and then the body.
	rows [][]string
}

func (f *Fleet) newReport(heading ...string) *report {
	return &report{AnsweredBy: f.options.Self, StaleView: f.options.Stale(), rows: [][]string{heading}}
}

func (r *report) addRow(cells ...string) { r.rows = append(r.rows, cells) }

// snapshot is what one caller asked for and may see.
type snapshot struct {
	targets []Summary
	queue   status.Stats
}

// snapshot selects from the fleet and from the queue, the most urgent first.
func (f *Fleet) snapshot(by filter) snapshot {
	targets := f.summaries(by)
	slices.SortFunc(targets, byUrgency)
	return snapshot{targets, f.queue(by)}
}

func (f *Fleet) queue(by filter) status.Stats {
	queue := f.options.Queue()
	queue.Oldest = slices.DeleteFunc(queue.Oldest, func(p status.Pending) bool {
		return !by.selectsName(p.Namespace, p.Name) || by.kind != "" && resourceOf(by.kind) != schema.ParseGroupResource(p.Resource)
	})
	return queue
}

// views returns what is served by name, to istioctl and over HTTP alike.
func (f *Fleet) views() map[string]func(snapshot) *report {
	return map[string]func(snapshot) *report{
		"health":  f.healthReport,
		"history": f.historyReport,
		"queue":   f.queueReport,
		"shards":  f.shardsReport,
	}
}

func (f *Fleet) healthReport(s snapshot) *report {
	r := f.newReport("NAMESPACE", "KIND", "NAME", "STATE", "REASON", "SINCE", "HELD", "OWNER", "REPLICA", "MESSAGE")
	r.Targets = s.targets
	for _, t := range r.Targets {
		r.addRow(t.Namespace, string(t.Kind), t.Name, cmp.Or(string(t.Standing), string(t.State)), string(cmp.Or(t.Failure.Reason, t.Reason)),
			age(t.Changed), string(t.Hold.Reason), string(t.Owner), t.Replica, cmp.Or(t.Hold.Message, t.Message))
	}
	return r
}

type historyLine struct {
	Kind      api.Kind `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Transition
}

func (f *Fleet) historyReport(s snapshot) *report {
	lines := []historyLine{}
	for i := range s.targets {
		of := &s.targets[i]
		r := f.find(of.Key())
		if r == nil {
			continue
		}
		for _, t := range r.transitions(of.Owner, f.seen(of).Decision) {
			lines = append(lines, historyLine{of.Kind, of.Namespace, of.Name, t})
		}
	}
	slices.SortStableFunc(lines, func(a, b historyLine) int { return a.At.Compare(b.At) })
	r := f.newReport("TIME", "NAMESPACE", "KIND", "NAME", "STATE", "REASON", "HELD", "BY", "MESSAGE")
	r.Omitted = max(len(lines)-maxHistory, 0)
	r.Transitions = lines[r.Omitted:]
	for _, t := range r.Transitions {
		r.addRow(api.FormatTime(t.At), t.Namespace, string(t.Kind), t.Name, t.Word(), string(cmp.Or(t.Failure.Reason, t.Reason)),
			string(t.Hold.Reason), string(t.By), cmp.Or(t.Hold.Message, t.Message))
	}
	if r.Omitted > 0 {
		r.addRow(fmt.Sprintf("(%d older transitions are left out; filter by namespace or name)", r.Omitted))
	}
	return r
}

type queueFigures struct {
	Pending       int              `json:"pending"`
	Contested     int              `json:"contested"`
	PausedSeconds float64          `json:"pausedSeconds"`
	Oldest        []status.Pending `json:"oldest"`
}

func (f *Fleet) queueReport(s snapshot) *report {
	r := f.newReport("NAMESPACE", "RESOURCE", "NAME", "WAITING", "PROBLEM")
	r.queueFigures = &queueFigures{s.queue.Pending, s.queue.Contested, s.queue.PausedFor.Seconds(), []status.Pending{}}
	for _, p := range s.queue.Oldest {
		p.Problem = api.Clean(p.Problem)
		r.Oldest = append(r.Oldest, p)
		r.addRow(p.Namespace, p.Resource, p.Name, age(p.Since), p.Problem)
	}
	r.addRow(fmt.Sprintf("(%s: %d pending, %d contested)", r.AnsweredBy, r.Pending, r.Contested))
	return r
}

type shardsLine struct {
	Member
	Targets   int `json:"targets"`
	Unhealthy int `json:"unhealthy"`
	Held      int `json:"held"`
}

func (f *Fleet) shardsReport(s snapshot) *report {
	r := f.newReport("REPLICA", "TARGETS", "UNHEALTHY", "HELD", "BLIND")
	r.Replicas = []shardsLine{}
	members, _ := f.options.Split()
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	for _, member := range members {
		line := shardsLine{Member: member}
		for j := range s.targets {
			t := &s.targets[j]
			if t.Replica != member.ID || isService(t.Kind) {
				continue
			}
			line.Targets++
			if t.State == StateUnhealthy {
				line.Unhealthy++
			}
			if t.Hold.Reason != "" {
				line.Held++
			}
		}
		r.Replicas = append(r.Replicas, line)
		r.addRow(line.ID, strconv.Itoa(line.Targets), strconv.Itoa(line.Unhealthy), strconv.Itoa(line.Held), strconv.FormatBool(line.Blind))
	}
	return r
}

// table lays a report out in columns, with a dash in each empty cell.
func (r *report) table() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range r.rows {
		for i, cell := range row {
			row[i] = cmp.Or(api.Clean(cell), "-")
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // A Builder cannot fail.
	}
	_ = columns.Flush()
	if r.StaleView != nil {
		text.WriteString("(" + r.StaleView.String() + ")\n")
	}
	return text.String()
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(since), 0))
}
