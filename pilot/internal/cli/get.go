package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

type getCommand struct {
	selector
	format    display.Format
	watch     bool
	unhealthy bool
	noHeaders bool

	columns []column
	table   *display.Table
	// shown holds each object's last row, as it would look at a fixed time.
	shown map[api.Key][]display.Cell
}

func newGet(a *app) *cobra.Command {
	g := &getCommand{selector: selector{app: a}}
	cmd := &cobra.Command{
		Use:   "get [entries|services|groups|gateways] [NAME...]",
		Short: "List entries, services or gateways with their health",
		Long: `List WorkloadEntries, services or gateways with their stored health. A service is a
ServiceEntry, a WorkloadGroup, or a Kubernetes Service that is checked or selects entries.

An entry's STATE is Passing, Failing,KeptIn, Out, Drained or Pending. HELD says what keeps a
failing entry in: a hold, or NotEnforced if istiod ignores its health.`,
		Example: `  # Everything that needs a look, with who decided and why
  pilot-status get -A --unhealthy -o wide

  # Follow one service's entries
  pilot-status get -n shop -l app=pay --watch

  pilot-status get services -A
  pilot-status get gateways -A`,
		RunE: g.run,
	}
	g.bind(cmd)
	bindOutput(cmd, &g.format, display.Wide, display.Name, display.JSON, display.YAML)
	cmd.Flags().BoolVarP(&g.watch, "watch", "w", false, "after listing, print each change")
	cmd.Flags().BoolVar(&g.unhealthy, "unhealthy", false, "show only what is failing, out, drained, degraded, pending or held")
	cmd.Flags().BoolVar(&g.noHeaders, "no-headers", false, "leave out the table's headings")
	return cmd
}

func (g *getCommand) run(cmd *cobra.Command, args []string) error {
	g.ownStateOnly = !g.watch && g.format != display.Wide
	ctx := cmd.Context()
	if err := g.read(ctx, args); err != nil {
		return err
	}
	s := g.Selection
	g.shown = map[api.Key][]display.Cell{}
	g.columns = columnsFor(s, g.format == display.Wide)
	g.table = g.out.Table()
	for i, c := range g.columns {
		if !g.noHeaders {
			g.table.Headings = append(g.table.Headings, c.heading)
		}
		if g.watch {
			g.table.Widths[i] = len(c.longest)
		}
	}

	if s.Kind == fleet.Entries && g.format == display.Wide && g.around.Incomplete != nil {
		g.notes.Linef("warning: OWNER and GROUP may be wrong: %v", g.around.Incomplete)
	}
	g.readPods(ctx)
	rows := g.rows(g.Objects)
	if g.format.IsData() && !g.watch && (len(s.Names) != 1 || len(rows) != 1) {
		g.out.Data(g.format, asList(rows))
		return nil
	}
	if len(rows) == 0 {
		g.sayNone(s)
	}
	g.print(rows)
	if g.watch && g.out.Err() == nil {
		g.follow(ctx)
	}
	return nil
}

// follow prints each change until it is interrupted, which is how a watch is meant to end.
func (g *getCommand) follow(ctx context.Context) {
	g.around.Follow(ctx)
	for update := range g.client.Follow(ctx, g.Listing) {
		if update.Notice != "" {
			g.notes.Linef("%s", update.Notice)
		}
		changes := slices.DeleteFunc(update.Changes, g.isNoise)
		_ = g.around.ReadPods(ctx, changes) // The first listing has warned.
		g.print(g.rows(changes))
		if g.out.Err() != nil {
			break
		}
	}
}

func (g *getCommand) sayNone(s fleet.Selection) {
	if g.unhealthy {
		g.notes.Linef("No unhealthy %s %s.", s.Kind, s.Where())
	} else {
		g.notes.Linef("No %s %s.", s.Kind, s.Where())
	}
}

func (g *getCommand) isNoise(change *fleet.Object) bool {
	return g.shown[change.Key] == nil && g.hides(change)
}

// rows keeps the changes that are worth a line.
func (g *getCommand) rows(changes []*fleet.Object) []row {
	var rows []row
	now := time.Now()
	for _, change := range changes {
		if g.watch {
			// The members' watch may be behind this one, and a count from it would hide the change for good.
			change = g.around.Complete(change)
		} else {
			change = g.around.Current(change)
		}
		r := row{Object: change, around: g.around}
		if change.IsEntry() && g.format == display.Wide {
			r.target = g.around.Resolve(change)
		}
		// With --unhealthy, the line that shows an object's recovery is its last.
		wanted := !g.unhealthy || change.Troubled()
		before, known := g.shown[change.Key]
		cells := g.cells(r)
		g.shown[change.Key] = cells
		if change.Gone || !wanted {
			delete(g.shown, change.Key)
		}
		if (wanted || known) && (g.format.IsData() || !slices.Equal(before, cells)) {
			r.now = now
			rows = append(rows, r)
		}
	}
	return rows
}

func (g *getCommand) cells(r row) []display.Cell {
	cells := make([]display.Cell, len(g.columns))
	for i, c := range g.columns {
		cells[i] = c.cell(r)
	}
	return cells
}

func (g *getCommand) print(rows []row) {
	var lines [][]display.Cell
	for _, r := range rows {
		switch {
		case g.format == display.Name:
			g.out.Linef("%s", r.Ref())
		case g.format.IsData():
			if g.watch && g.format == display.YAML {
				g.out.Linef("---")
			}
			g.out.Data(g.format, r.Manifest())
		default:
			lines = append(lines, g.cells(r))
		}
	}
	g.table.Print(lines...)
}

func asList(rows []row) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for _, r := range rows {
		list.Items = append(list.Items, *r.Manifest())
	}
	return list
}
