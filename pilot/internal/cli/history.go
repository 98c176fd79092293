package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

type historyCommand struct {
	selector
	format display.Format
	since  time.Duration
}

// historyRow is one state of one object. Time is absent if the state's start is not known.
type historyRow struct {
	Time      time.Time     `json:"time,omitzero"`
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Healthy   string        `json:"healthy,omitempty"`
	Reason    health.Reason `json:"reason,omitempty"`
	Held      health.Reason `json:"held,omitempty"`
	Message   string        `json:"message,omitempty"`
	// shown is the reason for the table: that of the failure, while a hold keeps a pass stored.
	shown health.Reason
}

func newHistory(a *app) *cobra.Command {
	h := &historyCommand{selector: selector{app: a}}
	cmd := &cobra.Command{
		Use:   "history [entries|services|groups|gateways] [NAME...]",
		Short: "List past changes of health, holds and drains",
		Long: `List the changes of entries, of the members of services, or of gateways, oldest first.

They are read from Kubernetes Events, so they survive a restart of pilot-status, and last as
long as the API server keeps Events: an hour by default. For longer, run the server with
--metrics-per-entry. A state whose start is not known has no time.`,
		Example: `  pilot-status history pay-1 -n shop
  pilot-status history service/pay -n shop
  pilot-status history -A --since 30m`,
		RunE: h.run,
	}
	h.bind(cmd)
	bindOutput(cmd, &h.format, display.JSON, display.YAML)
	cmd.Flags().DurationVar(&h.since, "since", 0, "show only changes that are newer than this, as in 30m")
	return cmd
}

func (h *historyCommand) run(cmd *cobra.Command, args []string) error {
	if h.since < 0 {
		return errors.New("--since cannot be negative")
	}
	ctx := cmd.Context()
	if err := h.read(ctx, args); err != nil {
		return err
	}
	objects := h.Objects
	if h.around.Entries != nil {
		objects = h.around.MembersOf(objects).Objects
	}
	events, err := h.client.Events(ctx, h.Selection.Namespace, objects, api.EventSource)
	if err != nil {
		return fmt.Errorf("history is read from Events: %w", err)
	}
	rows := h.rows(objects, events)
	if h.format.IsData() {
		h.out.Data(h.format, rows)
		return nil
	}
	if len(rows) == 0 {
		h.notes.Linef("No changes of %s %s are on record.", h.Selection.Kind, h.Selection.Where())
	}
	var lines [][]display.Cell
	for _, r := range rows {
		lines = append(lines, display.Texts(api.FormatTime(r.Time), r.Namespace, r.Name, r.Healthy, string(r.shown), string(r.Held), r.Message))
	}
	h.out.Table("TIME", "NAMESPACE", "NAME", "HEALTHY", "REASON", "HELD", "MESSAGE").Print(lines...)
	return nil
}

// rows leaves out an object that is well and has no Events, unless it was named. A state
// with no time comes last, since it can only be the present one.
func (h *historyCommand) rows(objects []*fleet.Object, byObject map[types.UID][]*corev1.Event) []historyRow {
	rows, now := []historyRow{}, time.Now()
	for _, o := range objects {
		past := byObject[o.GetUID()]
		if len(past) == 0 && len(h.Selection.Names) == 0 && !o.Troubled() {
			continue
		}
		for _, s := range explain.History(past, explain.StoredState(o.Key.Kind, o.Stored)) {
			if h.since == 0 || now.Sub(cmp.Or(s.Start, now)) <= h.since {
				rows = append(rows, historyRow{
					s.Start.UTC(), o.Key.Namespace, o.Key.Name, s.Health.Status.String(), s.Health.Reason, s.Hold.Reason, cmp.Or(s.Hold.Message, s.Health.Message),
					explain.Shown(s.Health, s.Hold).Reason,
				})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b historyRow) int { return cmp.Or(a.Time, now).Compare(cmp.Or(b.Time, now)) })
	return rows
}
