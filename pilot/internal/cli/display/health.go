package display

import (
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// KeptIn is mesh.KeptIn without spaces, so that a table's columns can be counted.
const KeptIn = "Failing,KeptIn"

// State is where a member stands, or nothing if it is not checked.
func State(state mesh.State) Cell {
	return map[mesh.State]Cell{
		mesh.Passing: {"Passing", Good},
		mesh.KeptIn:  {KeptIn, Bad},
		mesh.Out:     {"Out", Bad},
		mesh.Drained: {"Drained", Caution},
		mesh.Pending: {"Pending", Caution},
	}[state]
}

// Held is what keeps a failing member in: its hold or, without one, its mode.
func Held(standing mesh.Standing) Cell {
	switch {
	case standing.Hold != "":
		return Cell{string(standing.Hold), Caution}
	case standing.State == mesh.KeptIn:
		return Cell{"NotEnforced", Caution}
	default:
		return Cell{}
	}
}

// Health is an entry's State, and the stored health of anything else in one word.
func Health(s explain.Subject) Cell {
	switch verdict := s.Stored.Health; {
	case s.IsEntry():
		return State(s.Standing().State)
	case verdict.Status == health.Healthy && verdict.Reason == health.Degraded:
		return Cell{Text: "Healthy", Tone: Caution}
	case verdict.Status == health.Healthy:
		return Cell{Text: "Healthy", Tone: Good}
	case verdict.Status == health.Unhealthy:
		return Cell{Text: "Unhealthy", Tone: Bad}
	case s.Checked():
		return Cell{Text: "Pending", Tone: Caution}
	default:
		return Cell{}
	}
}
