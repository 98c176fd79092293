package dial

import (
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestARefusedLoginIsRetriedSlowlyOrWhenTheSecretChanges(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		var (
			r      Refusals
			tried  []time.Duration
			start  = time.Now()
			answer = LoginRefused("no")
		)
		probe := func(password string) Finding {
			return r.Throttle(ServerKey{}, SecretsSum{password[0]}, func() Finding {
				tried = append(tried, time.Since(start)/time.Second)
				return answer
			})
		}
		for ; time.Since(start) < 40*time.Minute; time.Sleep(time.Second) {
			if f := probe("wrong"); f.Outcome != health.Barred {
				t.Fatalf("got %+v", f)
			}
		}
		if want := []time.Duration{0, 30, 90, 210, 450, 930, 1530, 2130}; !slices.Equal(tried, want) {
			t.Errorf("tried at %d s, want %d", tried, want)
		}
		answer = Passed("")
		if probe("wrong").Outcome != health.Barred || probe("right").Outcome != health.Passed {
			t.Error("only a new value is tried at once")
		}
	})
}
