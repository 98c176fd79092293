package api

import (
	"testing"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestAHoldGivesItsCauseAndFailureBack(t *testing.T) {
	failure := health.Verdict{Status: health.Unhealthy, Reason: health.BadStatus, Message: "GET http://192.0.2.1/: status 500"}
	for cause := NonePasses; cause <= UnderFloor; cause++ {
		hold := cause.Hold("a detail", failure)
		if got, _ := hold.Failure(); hold.Cause() != cause || got != failure || !hold.Reason.IsHold() {
			t.Errorf("%v has the cause %d and the failure %v, want %d and %v", hold, hold.Cause(), got, cause, failure)
		}
	}
}

func TestAHoldInOtherWordsGoesByItsReason(t *testing.T) {
	for reason, want := range map[health.Reason]Cause{
		"": NoCause, health.InvalidProbe: NoCause, health.MassFailure: NonePasses, health.Disputed: PeerPasses, health.MinHealthy: UnderFloor,
	} {
		if got := (Hold{Reason: reason, Message: "other words"}).Cause(); got != want {
			t.Errorf("%q has the cause %d, want %d", reason, got, want)
		}
	}
}
