package display

import (
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Health is the stored health in one word, or none if the object is not checked.
func Health(s explain.Subject) Cell {
	switch verdict := s.Stored.Health; {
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
