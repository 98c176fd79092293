package probes

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestTheLatestAttemptsComeBackAsTheyWere(t *testing.T) {
	const day = 24 * time.Hour
	rapid.Check(t, func(t *rapid.T) {
		var h history
		var wantLast health.Result
		var want []api.Sample
		at := time.Unix(1_800_000_000, 0)
		for range rapid.IntRange(0, 2*keptSamples).Draw(t, "attempts") {
			// The clock may be set back, and a drain may last for months.
			gap := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 10 * time.Second, -time.Hour, 20 * day, 60 * day}).Draw(t, "gap")
			if at = at.Add(gap); gap == 60*day {
				want = nil
			}
			wantLast = health.Result{
				Outcome: health.Outcome(rapid.Uint8Max(uint8(health.Barred)).Draw(t, "outcome")), Reason: health.Timeout, Message: at.String(),
				Start: at, Latency: time.Duration(rapid.Int64Range(0, 500e6).Draw(t, "latency")) * time.Microsecond,
			}
			h.add(wantLast)
			want = append(want, api.Sample{At: at, Latency: wantLast.Latency, Outcome: wantLast.Outcome})
		}
		last, samples := h.describe()
		if diff := cmp.Diff(wantLast, last) + cmp.Diff(want[max(len(want)-keptSamples, 0):], samples); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	})
}
