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
type report interface {
	// rows returns the heading and then the body.
	rows(now time.Time) [][]string
	staleView() *api.StaleView
}

// answer is what every report says of the replica that made it.
type answer struct {
	AnsweredBy string         `json:"answeredBy"`
	StaleView  *api.StaleView `json:"staleView,omitempty"`
}

func (f *Fleet) answer() answer { return answer{f.options.Self, f.options.Stale()} }

func (a answer) staleView() *api.StaleView { return a.StaleView }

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
func (f *Fleet) views() map[string]func(snapshot) report {
	return map[string]func(snapshot) report{
		"health":  f.healthReport,
		"history": f.historyReport,
		"queue":   f.queueReport,
		"shards":  f.shardsReport,
	}
}

type healthReport struct {
	answer
	Targets []Summary `json:"targets"`
}

func (f *Fleet) healthReport(s snapshot) report { return healthReport{f.answer(), s.targets} }

func (r healthReport) rows(now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "STATE", "REASON", "SINCE", "HELD", "OWNER", "REPLICA", "MESSAGE"}}
	for i := range r.Targets {
		t := &r.Targets[i]
		rows = append(rows, []string{
			t.Namespace, string(t.Kind), t.Name, cmp.Or(string(t.Standing), string(t.State)),
			string(cmp.Or(t.Failure.Reason, t.Reason)), age(t.Changed, now),
			string(t.Hold.Reason), string(t.Owner), t.Replica, cmp.Or(t.Hold.Message, t.Message),
		})
	}
	return rows
}

type historyReport struct {
	answer
	Transitions []historyLine `json:"transitions"`
	// Omitted counts the older transitions past maxHistory.
	Omitted int `json:"omitted,omitempty"`
}

type historyLine struct {
	Kind      api.Kind `json:"kind"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Transition
}

func (f *Fleet) historyReport(s snapshot) report {
	lines := []historyLine{}
	for i := range s.targets {
		of := &s.targets[i]
		r := f.find(of.Key())
		if r == nil {
			continue
		}
		for _, t := range r.transitions(of.Owner, f.seen(of).Transitions) {
			lines = append(lines, historyLine{of.Kind, of.Namespace, of.Name, t})
		}
	}
	slices.SortStableFunc(lines, func(a, b historyLine) int { return a.At.Compare(b.At) })
	omitted := max(len(lines)-maxHistory, 0)
	return historyReport{f.answer(), lines[omitted:], omitted}
}

func (r historyReport) rows(time.Time) [][]string {
	rows := [][]string{{"TIME", "NAMESPACE", "KIND", "NAME", "STATE", "REASON", "HELD", "BY", "MESSAGE"}}
	for i := range r.Transitions {
		t := &r.Transitions[i]
		rows = append(rows, []string{
			api.FormatTime(t.At), t.Namespace, string(t.Kind), t.Name, t.Word(), string(cmp.Or(t.Failure.Reason, t.Reason)),
			string(t.Hold.Reason), string(t.By), cmp.Or(t.Hold.Message, t.Message),
		})
	}
	if r.Omitted > 0 {
		rows = append(rows, []string{fmt.Sprintf("(%d older transitions are left out; filter by namespace or name)", r.Omitted)})
	}
	return rows
}

type queueReport struct {
	answer
	Pending       int              `json:"pending"`
	Contested     int              `json:"contested"`
	PausedSeconds float64          `json:"pausedSeconds"`
	Oldest        []status.Pending `json:"oldest"`
}

func (f *Fleet) queueReport(s snapshot) report {
	oldest := append([]status.Pending{}, s.queue.Oldest...)
	for i := range oldest {
		oldest[i].Problem = api.Clean(oldest[i].Problem)
	}
	return queueReport{f.answer(), s.queue.Pending, s.queue.Contested, s.queue.PausedFor.Seconds(), oldest}
}

func (r queueReport) rows(now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "RESOURCE", "NAME", "WAITING", "PROBLEM"}}
	for _, p := range r.Oldest {
		rows = append(rows, []string{p.Namespace, p.Resource, p.Name, age(p.Since, now), p.Problem})
	}
	return append(rows, []string{fmt.Sprintf("(%s: %d pending, %d contested)", r.AnsweredBy, r.Pending, r.Contested)})
}

type shardsReport struct {
	answer
	Replicas []shardsLine `json:"replicas"`
}

type shardsLine struct {
	Member
	Targets   int `json:"targets"`
	Unhealthy int `json:"unhealthy"`
	Held      int `json:"held"`
}

func (f *Fleet) shardsReport(s snapshot) report {
	members, _ := f.options.Split()
	lines := make([]shardsLine, len(members))
	for i, member := range members {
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
		lines[i] = line
	}
	slices.SortFunc(lines, func(a, b shardsLine) int { return cmp.Compare(a.ID, b.ID) })
	return shardsReport{f.answer(), lines}
}

func (r shardsReport) rows(time.Time) [][]string {
	rows := [][]string{{"REPLICA", "TARGETS", "UNHEALTHY", "HELD", "BLIND"}}
	for _, l := range r.Replicas {
		rows = append(rows, []string{l.ID, strconv.Itoa(l.Targets), strconv.Itoa(l.Unhealthy), strconv.Itoa(l.Held), strconv.FormatBool(l.Blind)})
	}
	return rows
}

// table lays a report out in columns, with a dash in each empty cell.
func table(r report, now time.Time) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range r.rows(now) {
		for i, cell := range row {
			row[i] = cmp.Or(api.Clean(cell), "-")
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // A Builder cannot fail.
	}
	_ = columns.Flush()
	if view := r.staleView(); view != nil {
		text.WriteString("(" + view.String() + ")\n")
	}
	return text.String()
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(now.Sub(since), 0))
}
