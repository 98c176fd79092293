package describe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// maxHistory is the most Events, and the most transitions, that are shown.
const maxHistory = 10

// condition is any writer's condition, on any of the kinds.
type condition struct {
	Type, Status, Reason, Message string
	LastTransitionTime            time.Time
	// ObservedGeneration is a number, or from Istio's types a quoted one.
	ObservedGeneration json.Number
}

func (d *Describer) conditions(o *fleet.Object) {
	var object struct {
		Status struct{ Conditions []condition }
	}
	err := json.Unmarshal(o.JSON, &object)
	switch conditions := object.Status.Conditions; {
	case err != nil:
		d.Out.Field("Conditions", unknown("conditions", err))
	case len(conditions) == 0:
		d.Out.Field("Conditions", "none")
	default:
		var rows [][]display.Cell
		for _, c := range conditions {
			if c.Type == api.Healthy && o.HeldIn() && !health.Reason(c.Reason).IsHold() {
				c.Message = "from before the hold, which keeps it " + c.Status + ": " + c.Message
			}
			rows = append(rows, display.Texts(c.Type, c.Status, c.Reason, age(c.LastTransitionTime), c.ObservedGeneration.String(), c.Message))
		}
		d.Out.Section("Conditions", []string{"TYPE", "STATUS", "REASON", "SINCE", "GENERATION", "MESSAGE"}, rows)
	}
}

func (d *Describer) events(events []*corev1.Event) {
	switch {
	case d.EventsErr != nil:
		d.Out.Field("Events", unknown("Events", d.EventsErr))
	case len(events) == 0:
		d.Out.Field("Events", "none")
	default:
		var rows [][]display.Cell
		for _, event := range latest(events) {
			when := age(api.EventTime(event))
			if event.Count > 1 {
				when += " (x" + strconv.Itoa(int(event.Count)) + ")"
			}
			row := display.Texts(when, event.Reason, event.Message)
			if event.Type == corev1.EventTypeWarning {
				row[1].Tone = display.Caution
			}
			rows = append(rows, row)
		}
		d.Out.Section("Events", []string{"AGE", "REASON", "MESSAGE"}, rows)
	}
}

func (d *Describer) live(ctx context.Context, o *fleet.Object) {
	detail, err := d.Live(ctx, o.Key)
	if err != nil {
		d.Out.Field("Live", "unknown ("+err.Error()+")")
		return
	}
	d.Out.Field("Live", liveLines(detail)...)
	var rows [][]display.Cell
	for _, t := range latest(detail.Transitions) {
		rows = append(rows, display.Texts(age(t.At), t.Word(), string(cmp.Or(t.Failure.Reason, t.Reason)), string(t.Hold.Reason), string(t.By),
			cmp.Or(t.Hold.Message, t.Message)))
	}
	if len(rows) > 0 {
		d.Out.Section("Transitions", []string{"AGE", "STATE", "REASON", "HELD", "BY", "MESSAGE"}, rows)
	}
}

func liveLines(detail *inspect.Detail) []string {
	lines := []string{"from replica " + detail.AnsweredBy}
	if detail.Replica != "" && detail.Replica != detail.AnsweredBy {
		return append(lines, "only replica "+detail.Replica+" has the latest attempts")
	}
	if detail.Owner == api.OwnerAgent && detail.AgentConnected {
		lines = append(lines, "its agent is connected")
	} else if detail.Owner == api.OwnerAgent {
		lines = append(lines, "its agent is not connected")
	}
	if last := detail.Last; !last.At.IsZero() {
		lines = append(lines, fmt.Sprintf("last attempt %s ago: %s in %.2f ms (%s)",
			age(last.At), last.Outcome, last.LatencyMS, explain.Cause(last.Reason, last.Message)))
	}
	var latencies []float64
	passed := 0
	for _, sample := range detail.Samples {
		if latencies = append(latencies, sample.LatencyMS); sample.Outcome == health.Passed.String() {
			passed++
		}
	}
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		lines = append(lines, fmt.Sprintf("%d of the last %d passed; median %.2f ms, slowest %.2f ms", passed, n, (latencies[(n-1)/2]+latencies[n/2])/2, latencies[n-1]))
	}
	return lines
}

func latest[T any](history []T) []T { return history[max(0, len(history)-maxHistory):] }

func age(at time.Time) string { return display.Age(at, time.Now()) }
