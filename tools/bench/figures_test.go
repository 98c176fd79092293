package bench

import (
	"cmp"
	"slices"
	"testing"
)

// report reports a figure. The testing package prints none of a benchmark that failed, so then it is logged.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(value, unit)
	b.Cleanup(func() {
		if b.Failed() {
			b.Logf("%.4g %s", value, unit)
		}
	})
}

// atMost reports a figure, and fails the benchmark if it is above its limit.
func atMost(b *testing.B, value, limit float64, unit string) {
	b.Helper()
	report(b, value, unit)
	if value > limit {
		b.Errorf("%.4g %s, but the limit is %.4g", value, unit, limit)
	}
}

// reportSpread reports the least, the median and the most of several rounds, and returns the median.
func reportSpread(b *testing.B, rounds []float64, unit string) float64 {
	report(b, slices.Min(rounds), unit+"-least")
	report(b, quantile(rounds, 0.5), unit)
	report(b, slices.Max(rounds), unit+"-most")
	return quantile(rounds, 0.5)
}

// reportMean is reportSpread with the mean, for costs such as garbage collection that fall on only some rounds.
func reportMean(b *testing.B, rounds []float64, unit string) (mean float64) {
	for _, round := range rounds {
		mean += round / float64(len(rounds))
	}
	report(b, slices.Min(rounds), unit+"-least")
	report(b, mean, unit)
	report(b, slices.Max(rounds), unit+"-most")
	return mean
}

func quantile[T cmp.Ordered](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}
