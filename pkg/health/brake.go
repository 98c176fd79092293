package health

import "math"

const (
	// BrakeMinimum is the fewest healthy targets from which a mass failure can be told.
	BrakeMinimum = 10
	// FullSample is the size at which a sample is taken at its word.
	FullSample = 1024
	// sureBy is how many standard errors a smaller sample must be from the threshold.
	sureBy = 3
)

// Brake tells a failure of targets from a failure of the prober that observes them.
type Brake struct {
	// Threshold is the share of healthy targets beyond which failing together is
	// suspect. Zero turns the brake off.
	Threshold float64
}

// Tally is what is known of the targets that count as healthy.
type Tally struct {
	Members int
	// Asked of them were picked without regard to their health, and Failed of those failed.
	Asked, Failed int
}

// Ruling is what a Brake makes of the evidence.
type Ruling uint8

const (
	// AskMore means that too few targets have answered to tell.
	AskMore Ruling = iota
	// Believe means that the prober can see, so failures are real.
	Believe
	// Suspect means that too much fails at once.
	Suspect
)

// Weigh rules on a sample of the fleet.
func (b Brake) Weigh(t Tally) Ruling {
	if b.Threshold <= 0 || t.Members < BrakeMinimum {
		return Believe
	}
	if t.Asked == 0 {
		return AskMore
	}
	asked, members := float64(t.Asked), float64(t.Members)
	var margin float64
	if t.Asked < min(t.Members, FullSample) {
		// The standard error of a sample drawn without replacement.
		margin = sureBy * math.Sqrt(b.Threshold*(1-b.Threshold)/asked*(members-asked)/(members-1))
	}
	switch share := float64(t.Failed) / asked; {
	case share <= b.Threshold-margin:
		return Believe
	case share > b.Threshold+margin:
		return Suspect
	default:
		return AskMore
	}
}
