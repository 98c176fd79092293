package dial

import (
	"testing"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestAnAddressThatWasBarredOutweighsOneThatFailed(t *testing.T) {
	if Decisive([]Branch{{Finding: Failed(health.BadStatus, "")}, {Finding: NotAllowed("")}}, oneMustPass) != 1 {
		t.Error("a name fails although one of its addresses was barred")
	}
}
