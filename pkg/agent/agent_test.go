package agent

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/monitor"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// scripted returns an Agent with default timings, whose attempts end as outcome says.
func scripted(t *testing.T, client *Client, report func(health.Verdict), outcome func() health.Outcome) *Agent {
	spec, err := probe.Parse("tcp://localhost:1")
	if err != nil {
		t.Fatal(err)
	}
	a, err := New(Options{ClientOptions: goodOptions(), Probe: spec})
	if err != nil {
		t.Fatal(err)
	}
	a.client = client
	a.monitor = monitor.New(monitor.Options[struct{}]{
		Report: newReporter(a.target.Probe.Rules(), report, slog.New(slog.DiscardHandler)).attempted,
		Probe: func(context.Context, *probe.Check) health.Result {
			return health.Result{Outcome: outcome(), Message: outcome().String(), Start: time.Now()}
		},
	})
	return a
}

func TestAWorkloadWhoseHostCannotProbeItDoesNotLookHealthy(t *testing.T) {
	type phase struct {
		outcome health.Outcome
		lasts   time.Duration
	}
	const cannot = "False the agent cannot probe: void"
	passing, starved := phase{health.Passed, time.Minute}, phase{health.Void, time.Minute}
	up, down := phase{health.Passed, 15 * time.Second}, phase{health.Failed, 15 * time.Second}
	for name, c := range map[string]struct {
		phases []phase
		want   []string
	}{
		"for a moment":   {[]phase{passing, {health.Void, 20 * time.Second}, passing}, []string{"True passed"}},
		"and recovers":   {[]phase{passing, starved, passing}, []string{"True passed", cannot, "True passed"}},
		"and then fails": {[]phase{passing, starved, {health.Failed, time.Minute}}, []string{"True passed", cannot, "False failed"}},
		"as configured":  {[]phase{passing, {health.Barred, time.Minute}, passing}, []string{"True passed", " the agent cannot probe: barred", "True passed"}},
		"from the start": {[]phase{starved}, []string{cannot}},
		"or keeps failing": {
			[]phase{up, down, up, down, up, down, passing},
			[]string{"True passed", "False failed", "True passed", "False failed", "True passed", "False " + health.Damped(health.Verdict{}).Message, "True passed"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			faketime.Test(t, func(t *testing.T) {
				var got []string
				began := time.Now()
				client, _ := connect(t)
				a := scripted(t, client, func(v health.Verdict) {
					got = append(got, v.Status.String()+" "+v.Message)
				}, func() health.Outcome {
					left := time.Since(began)
					for _, p := range c.phases {
						if left -= p.lasts; left < 0 {
							return p.outcome
						}
					}
					return c.phases[len(c.phases)-1].outcome
				})
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
				defer cancel()
				if err := a.Run(ctx); err != nil || !slices.Equal(got, c.want) {
					t.Errorf("reported %q, want %q (%v)", got, c.want, err)
				}
			})
		})
	}
}

func TestOnlyARestartLeavesWithoutAFailure(t *testing.T) {
	for cause, want := range map[error][]string{nil: {"the agent was stopped"}, ErrRestart: nil} {
		faketime.Test(t, func(t *testing.T) {
			client, server := connect(t)
			a := scripted(t, client, client.Report, func() health.Outcome { return health.Passed })
			ctx, cancel := context.WithCancelCause(t.Context())
			go func() { _ = a.Run(ctx) }()
			time.Sleep(20 * time.Second)
			server.wantHeard(t, "open", "healthy", "healthy", "healthy")
			cancel(cause)
			server.wantHeard(t, want...)
		})
	}
}
