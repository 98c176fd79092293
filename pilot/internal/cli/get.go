package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// recountEvery is how often a watch counts the members of services anew.
const recountEvery = time.Second

type getCommand struct {
	selector
	format    display.Format
	watch     bool
	unhealthy bool
	noHeaders bool

	columns []column
	table   *display.Table
	// shown holds what tells whether an object's last row is out of date.
	shown map[api.Key][]display.Cell
	// services holds the latest state of each, since its row also changes with its members.
	services map[api.Key]*fleet.Object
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
	g.services = map[api.Key]*fleet.Object{}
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
	if len(rows) == 0 && g.unhealthy {
		g.notes.Linef("No unhealthy %s %s.", s.Kind, s.Where())
	} else if len(rows) == 0 {
		g.notes.Linef("No %s %s.", s.Kind, s.Where())
	}
	g.print(rows)
	if g.watch {
		g.follow(ctx)
	}
	return nil
}

// follow prints each change until it is interrupted, which is how a watch is meant to end.
func (g *getCommand) follow(ctx context.Context) {
	g.around.Follow(ctx)
	updates := g.client.Follow(ctx, g.Listing)
	recount := time.Tick(recountEvery)
	for ctx.Err() == nil && g.out.Err() == nil {
		select {
		case update := <-updates:
			if update.Notice != "" {
				g.notes.Linef("%s", update.Notice)
			}
			changes := slices.DeleteFunc(update.Changes, func(o *fleet.Object) bool { return g.services[o.Key] == nil && g.hides(o) })
			_ = g.around.ReadPods(ctx, changes) // The first listing has warned.
			g.print(g.rows(changes))
		case <-recount:
			g.print(g.rows(slices.SortedFunc(maps.Values(g.services), fleet.ByName)))
		}
	}
}

// rows keeps the states that are worth a line.
func (g *getCommand) rows(objects []*fleet.Object) []row {
	var rows []row
	now := time.Now()
	for _, o := range objects {
		if o.Gone {
			delete(g.services, o.Key)
		} else if o.IsService() {
			g.services[o.Key] = o
		}
		r := row{Object: g.around.Current(o), around: g.around}
		if o.IsEntry() && g.format == display.Wide {
			r.target = g.around.Resolve(r.Object)
		}
		// A manifest changes with its version. Cells are compared as they would look at a fixed time.
		cells := display.Texts(o.GetResourceVersion())
		if !g.format.IsData() {
			cells = g.cells(r)
		}
		// With --unhealthy, the line that shows an object's recovery is its last.
		wanted := !g.unhealthy || r.Troubled()
		before, known := g.shown[o.Key]
		g.shown[o.Key] = cells
		if o.Gone || !wanted {
			delete(g.shown, o.Key)
		}
		if (wanted || known) && (o.Gone || !slices.Equal(before, cells)) {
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
