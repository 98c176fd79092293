package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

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
	heading string
	// wanted is unset for a column of another kind, or of wide output alone.
	wanted bool
	cell   func(row) display.Cell
	// longest is the longest value that is likely to come, for which a watch keeps room.
	longest string
}

// columnsFor returns the columns of get. Only the last may hold spaces.
func columnsFor(s fleet.Selection, wide bool) []column {
	text := func(heading string, wanted bool, text func(row) string) column {
		return column{heading: heading, wanted: wanted, cell: func(r row) display.Cell { return display.Text(text(r)) }}
	}
	entries, gateways := s.Kind == fleet.Entries, s.Kind == fleet.Gateways
	routed := s.Kind.IsService() && s.Kind != fleet.Groups
	return slices.DeleteFunc([]column{
		text("NAMESPACE", s.Namespace == "", func(r row) string { return r.Key.Namespace }),
		text("NAME", true, func(r row) string { return r.Key.Name }),
		text("ADDRESS", entries, func(r row) string { return r.Entry.Spec.GetAddress() }),
		text("KIND", routed, func(r row) string { return string(r.Key.Kind) }),
		text("API", gateways, gatewayAPI),
		{"STATE", entries, healthOf, display.KeptIn},
		{"HEALTH", !entries, healthOf, "Unhealthy"},
		{"REASON", true, func(r row) display.Cell { return display.Text(string(r.Shown().Reason)) }, string(health.ConnectionRefused)},
		{"HELD", true, func(r row) display.Cell { return display.Held(r.Standing()) }, string(health.MassFailure)},
		text("SINCE", true, func(r row) string { return display.Age(r.Since(), r.now) }),
		text("IN-ROTATION", routed, inRotation),
		text("MODE", entries, row.Mode),
		text("MODE", routed, func(r row) string { return r.around.Mode(r.Object) }),
		text("OWNER", wide && entries, ownerOf),
		text("GROUP", wide && entries, func(r row) string { return r.target.Group }),
		text("LOCALITY", wide && entries, func(r row) string { return r.Entry.Spec.GetLocality() }),
		text("MIN-HEALTHY", wide && s.Kind.IsService(), func(r row) string { return r.GetAnnotations()[api.MinHealthy] }),
		text("CLASS", wide && gateways, row.Class),
		text("SELECTOR", wide && gateways, row.Selector),
		text("ADDRESS", wide && gateways, func(r row) string { return strings.Join(r.Addresses(), ",") }),
		text("MESSAGE", wide || !entries, func(r row) string { return r.Shown().Message }),
	}, func(c column) bool { return !c.wanted })
}

func healthOf(r row) display.Cell {
	if r.Gone {
		return display.Text("Deleted")
	}
	return display.Health(r.Subject)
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

func gatewayAPI(r row) string {
	if r.IstioGateway != nil {
		return "istio"
	}
	return "gateway-api"
}
