package health

import (
	"testing"
)

func TestAnAnswerWithoutTheCredentialEndsARunAndDisprovesOnlyADeath(t *testing.T) {
	rules := DefaultRules()
	answered := Result{Outcome: Barred, Reason: InvalidProbe, Partial: true}
	after := func(results ...Result) State {
		s := Resume(Verdict{Status: Healthy}, false)
		for _, result := range results {
			s = s.Step(rules, result)
		}
		return s
	}
	stopping := Result{Outcome: Failed, Reason: NotServing, Partial: true}
	if s := after(stopping, stopping, answered, stopping); s.Verdict().Status == Unhealthy {
		t.Error("failures with an answer between them add up")
	}
	if !after(stopping, stopping, stopping).OutForDead() {
		t.Error("what failed without the credential cannot come back without it")
	}
	stopping.Partial = false
	if after(stopping, stopping, stopping).OutForDead() {
		t.Error("what only a login found is disproved without one")
	}
}
