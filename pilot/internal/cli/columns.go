package cli

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// row is one line of get.
type row struct {
	*fleet.Object
	// target is set for entries in wide output.
	target *api.Target
	around *fleet.Surroundings
	now    time.Time
}

type column struct {
	display.Column
	cell func(row) display.Cell
}

func textColumn(heading string, text func(row) string) column {
	return column{display.Column{Heading: heading}, func(r row) display.Cell { return display.Text(text(r)) }}
}

// columnsFor returns the columns of get. Only the last may hold spaces.
func columnsFor(s fleet.Selection, wide, watching bool) []column {
	var columns []column
	if s.Namespace == "" {
		columns = append(columns, textColumn("NAMESPACE", func(r row) string { return r.Key.Namespace }))
	}
	columns = append(columns, textColumn("NAME", func(r row) string { return r.Key.Name }))
	message := textColumn("MESSAGE", func(r row) string { return r.Shown().Message })
	switch s.Kind {
	case fleet.Entries:
		columns = append(columns, textColumn("ADDRESS", func(r row) string { return r.Entry.Spec.GetAddress() }))
		columns = append(columns, healthColumns("STATE", display.KeptIn, watching)...)
		columns = append(columns, textColumn("MODE", func(r row) string { return r.Mode() }))
		if !wide {
			return columns
		}
		columns = append(columns,
			textColumn("OWNER", ownerOf),
			textColumn("GROUP", func(r row) string { return r.target.Group }),
			textColumn("LOCALITY", func(r row) string { return r.Entry.Spec.GetLocality() }))
	case fleet.Groups:
		columns = append(columns, healthColumns("HEALTH", "Unhealthy", watching)...)
		if wide {
			columns = append(columns, textColumn("MIN-HEALTHY", func(r row) string { return r.GetAnnotations()[api.MinHealthy] }))
		}
	case fleet.Services, fleet.ServiceEntries, fleet.KubeServices:
		columns = append(columns, textColumn("KIND", func(r row) string { return string(r.Key.Kind) }))
		columns = append(columns, healthColumns("HEALTH", "Unhealthy", watching)...)
		columns = append(columns, textColumn("IN-ROTATION", inRotation), textColumn("MODE", func(r row) string { return r.around.Mode(r.Object) }))
		if wide {
			columns = append(columns, textColumn("MIN-HEALTHY", func(r row) string { return r.GetAnnotations()[api.MinHealthy] }))
		}
	case fleet.Gateways:
		columns = append(columns, textColumn("API", func(r row) string { return gatewayAPI(r.Object) }))
		columns = append(columns, healthColumns("HEALTH", "Unhealthy", watching)...)
		if wide {
			columns = append(columns,
				textColumn("CLASS", func(r row) string { return gatewayClass(r.Object) }),
				textColumn("SELECTOR", func(r row) string { return gatewaySelector(r.Object) }),
				textColumn("ADDRESS", func(r row) string { return gatewayAddresses(r.Object) }))
		}
	}
	return append(columns, message)
}

func healthColumns(first, longestOfFirst string, watching bool) []column {
	// A watch keeps room for the longest values that are likely to come.
	heading := func(heading, longest string) display.Column {
		if !watching {
			longest = ""
		}
		return display.Column{Heading: heading, Reserve: len(longest)}
	}
	return []column{
		{heading(first, longestOfFirst), func(r row) display.Cell {
			if r.Gone {
				return display.Text("Deleted")
			}
			return display.Health(r.Subject)
		}},
		{heading("REASON", string(health.ConnectionRefused)), func(r row) display.Cell {
			return display.Text(string(r.Shown().Reason))
		}},
		{heading("HELD", string(health.MassFailure)), func(r row) display.Cell { return display.Held(r.Standing()) }},
		textColumn("SINCE", func(r row) string { return display.Age(r.Since(), r.now) }),
	}
}

// inRotation counts the members that istiod routes to, whatever the roll-up says.
func inRotation(r row) string {
	view := r.around.View(r.Key)
	if view == nil || r.around.Entries == nil {
		return ""
	}
	rotation := explain.RotationOf(view)
	if rotation == nil {
		return ""
	}
	return fmt.Sprintf("%d/%d", rotation.In, rotation.Total)
}

func ownerOf(r row) string {
	if !r.Checked() {
		return ""
	}
	return string(r.target.Owner)
}

func gatewayAPI(o *fleet.Object) string {
	if o.IstioGateway != nil {
		return "istio"
	}
	return "gateway-api"
}

func gatewayClass(o *fleet.Object) string {
	if o.Gateway == nil {
		return ""
	}
	return string(o.Gateway.Spec.GatewayClassName)
}

func gatewaySelector(o *fleet.Object) string {
	if o.IstioGateway == nil {
		return ""
	}
	return labels.Set(o.IstioGateway.Spec.GetSelector()).String()
}

func gatewayAddresses(o *fleet.Object) string {
	if o.Gateway == nil {
		return ""
	}
	var addresses []string
	for _, address := range o.Gateway.Status.Addresses {
		addresses = append(addresses, address.Value)
	}
	return strings.Join(addresses, ",")
}
