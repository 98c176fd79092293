package explain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestEachStateIsDatedByItsOwnStartOrNotAtAll(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2030, 1, 1, 0, minute, 0, 0, time.UTC) }
	event := func(minute int, reason, message string) *corev1.Event {
		return &corev1.Event{Source: corev1.EventSource{Component: api.EventSource}, LastTimestamp: metav1.NewTime(at(minute)), Reason: reason, Message: message}
	}
	stored := func(status health.Status, reason, hold health.Reason, probed int) api.Stored {
		return api.Stored{Health: health.Verdict{Status: status, Reason: reason, ProbedAt: at(probed)}, Since: at(1), Hold: api.Hold{Reason: hold}}
	}
	failed, drained := event(1, "Timeout", "Healthy is False: no answer"), event(5, "Drained", "Healthy is False: drained: disk")
	for want, c := range map[string]struct {
		kind   api.Kind
		stored api.Stored
		events []*corev1.Event
	}{
		"01 ProbeSucceeded":           {api.KindEntry, stored(health.Healthy, health.ProbeSucceeded, "", 1), nil},
		"01 Timeout":                  {api.KindEntry, stored(health.Unhealthy, health.Timeout, "", 1), nil},
		"- BadStatus":                 {api.KindEntry, stored(health.Unhealthy, health.BadStatus, "", 9), nil},
		"- Drained":                   {api.KindEntry, stored(health.Unhealthy, health.Drained, "", 1), nil},
		"- Degraded":                  {api.KindGateway, stored(health.Healthy, health.Degraded, "", 1), nil},
		"- ProbeSucceeded MinHealthy": {api.KindEntry, stored(health.Healthy, health.ProbeSucceeded, health.MinHealthy, 1), nil},
		"01 Timeout, 05 Drained":      {api.KindEntry, stored(health.Unhealthy, health.Drained, "", 1), []*corev1.Event{failed, {Reason: "Other"}, drained}},
		"01 Timeout, - Drained":       {api.KindEntry, stored(health.Unhealthy, health.Drained, "", 1), []*corev1.Event{failed}},
		"03 ProbeSucceeded Disputed, 04 ProbeSucceeded": {api.KindEntry, stored(health.Healthy, health.ProbeSucceeded, "", 1), []*corev1.Event{
			event(3, "Disputed", "Health is held: a peer reaches it"), event(4, "HoldLifted", "The Disputed hold has ended"),
		}},
		"03  MinHealthy, 04 Timeout": {api.KindEntry, stored(health.Unhealthy, health.Timeout, "", 1), []*corev1.Event{
			event(3, "MinHealthy", "Health is held"), event(4, "HoldLifted", "The MinHealthy hold has ended"), event(4, "Timeout", "Healthy is False"),
		}},
	} {
		var got []string
		for _, s := range History(c.events, StoredState(c.kind, c.stored)) {
			minute := "-"
			if !s.Start.IsZero() {
				minute = s.Start.Format("04")
			}
			got = append(got, strings.TrimSpace(fmt.Sprint(minute, " ", s.Health.Reason, " ", s.Hold.Reason)))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
