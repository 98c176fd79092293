package steer

import (
	"crypto/rand"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

// intentLife bounds how long a run that was killed keeps others from draining.
const intentLife = 2 * time.Minute

// NewIntent returns a value for api.DrainPending: when it lapses, and a mark of this run.
//
// Two drains of different entries share no object whose version could order them. So each
// first announces itself on its own objects, and only then counts what would be left. Of two
// that overlap, at least one sees the other's announcement or its drain.
func NewIntent(now time.Time) string {
	return now.Add(intentLife).UTC().Format(time.RFC3339) + " " + rand.Text()
}

// Announce is the Plan that puts the Intent on the objects that a drain would change.
// It passes over one that another run has announced, and DrainRisks then names that.
func (p Draining) Announce(_ *fleet.Surroundings, _, now *fleet.Object) Move {
	if p.rival(now) || p.announced(now) || selectsNothing(now) {
		return Move{State: Done}
	}
	return annotate(changes{api.DrainPending: &p.Intent}, "")
}

// Retract is the Plan that removes the Intent.
func (p Draining) Retract(_ *fleet.Surroundings, _, now *fleet.Object) Move {
	if p.announced(now) {
		return annotate(changes{api.DrainPending: nil}, "")
	}
	return Move{State: Done}
}

func (p Draining) announced(o metav1.Object) bool {
	return p.Intent != "" && o.GetAnnotations()[api.DrainPending] == p.Intent
}

// rival reports whether another run has announced a drain of the object. Only a run that has
// announced itself takes notice.
func (p Draining) rival(o metav1.Object) bool {
	text, _, _ := strings.Cut(o.GetAnnotations()[api.DrainPending], " ")
	lapses, err := time.Parse(time.RFC3339, text)
	return p.Intent != "" && !p.announced(o) && err == nil && p.Now.Before(lapses)
}
