package health

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func epoch() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }

// resultOf reads a letter: p passes, r is refused, t times out, v is void, b is barred.
func resultOf(letter rune, at time.Time) Result {
	result := map[rune]Result{
		'p': {Outcome: Passed, Reason: ProbeSucceeded},
		'r': {Outcome: Failed, Reason: ConnectionRefused},
		't': {Outcome: Failed, Reason: Timeout},
		'v': {Outcome: Void, Reason: ProberOverloaded},
		'b': {Outcome: Barred, Reason: AddressNotAllowed},
	}[letter]
	result.Start = at
	return result
}

// play feeds results, gap apart, and spells the verdict after each: . is undecided, P
// healthy, and other capitals start the reason of an unhealthy one.
func play(rules Rules, stored Verdict, startup bool, results string, gap time.Duration) string {
	state := Resume(stored, startup)
	damper := Damper{Damping: rules.Damping, penalty: rules.Damping.Resume(stored, epoch()), last: stored.Status}
	var verdicts strings.Builder
	for i, letter := range results {
		result := resultOf(letter, epoch().Add(time.Duration(i)*gap))
		state = state.Step(rules, result)
		verdict := state.Verdict()
		if verdict.Status != Undecided {
			verdict = damper.Step(verdict, result.Start)
		}
		verdicts.WriteByte((string(verdict.Reason) + ".")[0])
	}
	return verdicts.String()
}

func TestVerdictsFollowThresholds(t *testing.T) {
	up, down := Verdict{Status: Healthy}, Verdict{Status: Unhealthy, Reason: ConnectionRefused}
	for name, c := range map[string]struct {
		stored        Verdict
		startup       bool
		successes     int
		results, want string
	}{
		"a new target's first failure counts at once":       {results: "r", want: "C"},
		"a new target needs its success threshold":          {successes: 2, results: "pp", want: ".P"},
		"a stored True flips only after a full threshold":   {stored: up, results: "rrr", want: "..C"},
		"one pass confirms a stored True":                   {stored: up, successes: 3, results: "p", want: "P"},
		"a pass ends a run":                                 {stored: up, results: "rrprrp", want: "..PPPP"},
		"different failures make one run":                   {stored: up, results: "prtr", want: "PPPC"},
		"no evidence neither counts nor ends a run":         {stored: up, results: "prvbrvr", want: "PPPPPPC"},
		"a stored False returns only after its threshold":   {stored: down, successes: 2, results: "prpp", want: ".CCP"},
		"alternating failures keep one reason":              {results: "rtrtrt", want: "CCCCCC"},
		"a lasting new failure changes the reason":          {results: "rttt", want: "CCCT"},
		"a hold's False is no evidence":                     {stored: Verdict{Status: Unhealthy, Reason: InvalidProbe}, startup: true, results: "r", want: "S"},
		"the probe starts only after the startup probe":     {startup: true, results: "rrrrpp", want: "SSSSSP"},
		"the first failure after starting shows at once":    {startup: true, results: "rpt", want: "SST"},
		"a quick start is never Starting":                   {startup: true, results: "pp", want: ".P"},
		"a restart does not gate a running target":          {stored: up, startup: true, results: "p", want: "P"},
		"nor one that has failed since it started":          {stored: down, startup: true, results: "r", want: "C"},
		"a restart keeps gating one that is still starting": {stored: Verdict{Status: Unhealthy, Reason: Starting}, startup: true, results: "rpp", want: "SSP"},
		"a drain is no way round the gate":                  {stored: Verdict{Status: Unhealthy, Reason: Drained}, startup: true, results: "rpp", want: "SSP"},
		"the third quick fall is flapping":                  {stored: up, results: "rrrprrrprrrpp", want: "..CPPPCPPPFFF"},
		"a restart keeps a flapping target out":             {stored: Verdict{Status: Unhealthy, Reason: Flapping}, results: "pr", want: "FF"},
	} {
		t.Run(name, func(t *testing.T) {
			rules := DefaultRules()
			rules.SuccessThreshold = max(c.successes, 1)
			if got := play(rules, c.stored, c.startup, c.results, time.Second); got != c.want {
				t.Errorf("results %s gave %s, want %s", c.results, got, c.want)
			}
		})
	}
}

func TestOnlyARunTowardsAFlipSetsTheGap(t *testing.T) {
	fast, kubelet := DefaultRules(), DefaultRules()
	kubelet.Recheck = 0
	state := Resume(Verdict{Status: Healthy}, false)
	for i, want := range []time.Duration{time.Second, time.Second, 0} {
		state = state.Step(fast, resultOf('r', epoch()))
		if state.Gap(fast) != want || state.Gap(kubelet) != 10*want {
			t.Errorf("after %d failures the gaps are %v and %v, want %v and %v", i+1, state.Gap(fast), state.Gap(kubelet), want, 10*want)
		}
	}
}

func drawRules(t *rapid.T) Rules {
	rules := DefaultRules()
	rules.SuccessThreshold, rules.FailureThreshold = rapid.IntRange(1, 4).Draw(t, "successes"), rapid.IntRange(1, 4).Draw(t, "failures")
	rules.Damping = Damping{Flaps: rapid.IntRange(2, 5).Draw(t, "flaps"), HalfLife: time.Duration(rapid.IntRange(1, 300).Draw(t, "half-life")) * time.Second}
	return rules
}

func TestStatusIsThatOfTheLatestFullRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := drawRules(t)
		want := Status(rapid.IntRange(int(Healthy), int(Unhealthy)).Draw(t, "stored"))
		state, evidence := Resume(Verdict{Status: want}, false), ""
		for _, letter := range rapid.StringMatching(`[pprtvb]{1,60}`).Draw(t, "results") {
			state = state.Step(rules, resultOf(letter, epoch()))
			evidence += map[rune]string{'p': "+", 'r': "-", 't': "-"}[letter]
			if strings.HasSuffix(evidence, strings.Repeat("+", rules.SuccessThreshold)) {
				want = Healthy
			} else if strings.HasSuffix(evidence, strings.Repeat("-", rules.FailureThreshold)) {
				want = Unhealthy
			}
			if got := state.Verdict().Status; got != want && got != Undecided {
				t.Fatalf("after %s the status is %v, want %v", evidence, got, want)
			}
		}
	})
}

func TestOneFailureAndRecoveryIsNeverFlapping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		results := rapid.StringMatching(`p{0,9}[rt]{1,30}p{4,9}`).Draw(t, "results")
		if got := play(drawRules(t), Verdict{Status: Healthy}, false, results, time.Second); strings.Contains(got, "F") || !strings.HasSuffix(got, "P") {
			t.Fatalf("verdicts %s, want no flapping and health at the end", got)
		}
	})
}

func TestASteadyTargetIsBackWithinTwoHalfLives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := drawRules(t)
		steady := strings.Repeat("p", int(2*rules.Damping.HalfLife/time.Second)+rules.SuccessThreshold)
		results := rapid.StringMatching(`(r{1,5}p{1,5}){0,40}`).Draw(t, "results") + steady
		if got := play(rules, Verdict{}, false, results, time.Second); !strings.HasSuffix(got, "P") {
			t.Fatalf("verdicts %s, want health at the end", got)
		}
	})
}

func TestDampingOnlyEverKeepsATargetOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		damped, results := drawRules(t), rapid.StringMatching(`(r{1,5}p{1,5}){0,20}`).Draw(t, "results")
		plain := damped
		plain.Damping = Damping{}
		with, without := play(damped, Verdict{}, false, results, time.Second), play(plain, Verdict{}, false, results, time.Second)
		for i := range with {
			// It never starts on a target that the thresholds call healthy.
			if with[i] != without[i] && with[i] != 'F' || with[i] == 'F' && with[i-1] != 'F' && without[i] == 'P' {
				t.Fatalf("with damping %s, without %s", with, without)
			}
		}
	})
}
