package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/pkg/status"
	"github.com/pilot-status/pilot-status/pkg/faketime"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestATransitionSaysWhatChanged(t *testing.T) {
	up := health.Verdict{Status: health.Healthy, Reason: health.ProbeSucceeded}
	down := health.Verdict{Status: health.Unhealthy, Reason: health.Timeout, Message: "no answer\nin 1s"}
	brake := api.Hold{Reason: health.MassFailure, Message: "90 of 100 fail"}
	open := api.NonePasses.Hold("", down)
	const (
		foreign  = "Od\x1b[2J\nd"
		keptIn   = "failing, but kept in because no other endpoint of its service passes; last failure: Timeout: no answer in 1s"
		wentDown = "Warning Timeout: Healthy is False: no answer in 1s"
		lifted   = "Normal HoldLifted: The MassFailure hold has ended: health follows probes again"
	)
	for name, test := range map[string]struct {
		transition api.Transition
		want       []string
	}{
		"first pass":    {api.Transition{Health: up}, nil},
		"first failure": {api.Transition{Health: down}, []string{wentDown}},
		"failure":       {api.Transition{From: health.Healthy, Health: down}, []string{wentDown}},
		"new reason":    {api.Transition{From: health.Unhealthy, Health: down}, []string{wentDown}},
		"recovery":      {api.Transition{From: health.Unhealthy, Health: up}, []string{"Normal ProbeSucceeded: Healthy is True"}},
		"drain": {
			api.Transition{From: health.Healthy, Health: health.Verdict{Status: health.Unhealthy, Reason: health.Drained, Message: "patching"}},
			[]string{"Normal Drained: Healthy is False: patching"},
		},
		"degraded": {
			api.Transition{From: health.Healthy, Health: health.Verdict{Status: health.Healthy, Reason: health.Degraded}},
			[]string{"Warning Degraded: Healthy is True"},
		},
		"hold":                {api.Transition{From: health.Healthy, Health: up, Hold: brake}, []string{"Warning MassFailure: Health is held: 90 of 100 fail"}},
		"hold with no health": {api.Transition{Hold: api.Hold{Reason: health.InvalidProbe}}, []string{"Warning InvalidProbe: Health is held"}},
		"false alarm":         {api.Transition{From: health.Healthy, FromHold: brake.Reason, Health: up}, []string{lifted}},
		"true outage":         {api.Transition{From: health.Healthy, FromHold: brake.Reason, Health: down}, []string{lifted, wentDown}},
		"brought back": {
			api.Transition{From: health.Unhealthy, Health: health.Verdict{Status: health.Healthy, Reason: brake.Reason}, Hold: open},
			[]string{"Warning MassFailure: Health is held: " + keptIn, "Warning MassFailure: Healthy is True: " + keptIn},
		},
		"another writer's hold": {
			api.Transition{From: health.Healthy, Health: up, Hold: api.Hold{Reason: foreign, Message: foreign}},
			[]string{"Warning Od[2J d: Health is held: Od[2J d"},
		},
		"its end": {
			api.Transition{From: health.Healthy, FromHold: foreign, Health: up},
			[]string{"Normal HoldLifted: The Od[2J d hold has ended: health follows probes again"},
		},
	} {
		var got []string
		for _, n := range describe(&test.transition) {
			got = append(got, n.severity+" "+n.reason+": "+n.message)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// bench is a running Recorder, with an API server and a write queue that the test sets.
type bench struct {
	*Recorder
	log bytes.Buffer

	mu       sync.Mutex
	requests []*corev1.Event
	answer   func(*corev1.Event) error
	queue    status.Stats
}

func onBench(t *testing.T, test func(*testing.T, *bench)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		b := &bench{answer: func(*corev1.Event) error { return nil }}
		create := func(_ context.Context, event *corev1.Event) (err error) {
			b.with(func() { b.requests, err = append(b.requests, event), b.answer(event) })
			return err
		}
		b.Recorder = newRecorder(create, func() {}, Options{
			Queue:   func() (queue status.Stats) { b.with(func() { queue = b.queue }); return queue },
			Log:     slog.New(slog.NewTextHandler(&b.log, nil)),
			Metrics: prometheus.NewRegistry(),
		})
		go func() { _ = b.Run(t.Context()) }()
		test(t, b)
	})
}

func (b *bench) with(locked func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	locked()
}

func (b *bench) fail(kind api.Kind, namespace, name string) {
	b.Record(api.Transition{
		Key: api.Key{Kind: kind, Namespace: namespace, Name: name}, At: time.Now(),
		From: health.Healthy, Health: health.Verdict{Status: health.Unhealthy, Reason: health.Timeout},
	})
}

// after returns the requests so far once some time has passed.
func (b *bench) after(d time.Duration) (requests []*corev1.Event) {
	time.Sleep(d)
	synctest.Wait()
	b.with(func() { requests = slices.Clone(b.requests) })
	return requests
}

func (b *bench) counted(outcome string) int {
	var metric dto.Metric
	_ = b.outcomes.WithLabelValues(outcome).Write(&metric)
	return int(metric.GetCounter().GetValue())
}

func TestEventsNameRealObjectsOnly(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		long := strings.Repeat("a", 235) + "." + strings.Repeat("b", 17)
		for _, kind := range api.Kinds() {
			b.fail(kind.Kind, "shop", long)
		}
		var got []string
		for _, event := range b.after(time.Second) {
			got = append(got, event.InvolvedObject.APIVersion+" "+event.InvolvedObject.Kind)
			if problems := validation.IsDNS1123Subdomain(event.Name); problems != nil {
				t.Errorf("the name %s: %v", event.Name, problems)
			}
		}
		want := []string{
			"networking.istio.io/v1 WorkloadEntry", "networking.istio.io/v1 WorkloadGroup",
			"networking.istio.io/v1 ServiceEntry", "v1 Service",
			"networking.istio.io/v1 Gateway", "gateway.networking.k8s.io/v1 Gateway",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestAMassFlipWaitsForStatusWritesAndThenTrickles(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		const flips = 3000
		start := time.Now()
		b.with(func() { b.queue.Pending = flips })
		for i := range flips {
			b.fail(api.KindEntry, "shop", fmt.Sprint("vm-", i))
		}
		if n := len(b.after(time.Minute)); n != 0 {
			t.Fatalf("%d Events were sent while the queue was busy", n)
		}
		b.with(func() { b.queue = status.Stats{Pending: 1, PausedFor: time.Second} })
		if n := len(b.after(time.Minute)); n != 0 {
			t.Fatalf("%d Events were sent while the API server was away", n)
		}
		b.with(func() { b.queue = status.Stats{} })
		if n := len(b.after(10 * time.Second)); n < 90 || n > 102 {
			t.Errorf("%d Events were sent in ten seconds", n)
		}
		sent := b.after(time.Hour)
		if len(sent) > maxBacklog+1 || b.counted(written) != len(sent) || b.counted(dropped) != flips-len(sent) {
			t.Errorf("%d sent, %d counted as written and %d as dropped", len(sent), b.counted(written), b.counted(dropped))
		}
		if at := sent[len(sent)-1].LastTimestamp.Time; !at.Equal(start) {
			t.Errorf("an Event that waited is dated %v, not %v", at, start)
		}
	})
}

func TestStuckWritesDoNotSilenceEvents(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		b.with(func() {
			b.queue = status.Stats{Pending: 109, Stuck: 109}
		})
		b.fail(api.KindEntry, "shop", "vm")
		if n := len(b.after(time.Second)); n != 1 {
			t.Errorf("%d Events were sent", n)
		}
	})
}

func TestARestlessObjectDoesNotCrowdOutOthers(t *testing.T) {
	onBench(t, func(t *testing.T, b *bench) {
		for range 2 * maxBacklog {
			b.fail(api.KindEntry, "shop", "restless")
		}
		b.fail(api.KindEntry, "shop", "other")
		if sent := b.after(objectEvery); len(sent) != objectBurst+1 || sent[objectBurst].InvolvedObject.Name != "other" {
			t.Errorf("%d Events were sent", len(sent))
		}
		b.fail(api.KindEntry, "shop", "restless")
		if n := len(b.after(time.Second)); n != objectBurst+2 || b.counted(limited) != 2*maxBacklog-objectBurst {
			t.Errorf("a minute later %d were sent and %d limited", n, b.counted(limited))
		}
	})
}

func TestARefusalMutesOneNamespaceForAWhileAndIsLoggedOnce(t *testing.T) {
	for _, refusal := range []error{
		apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no role")),
		apierrors.NewNotFound(corev1.Resource("events"), ""),
	} {
		onBench(t, func(t *testing.T, b *bench) {
			b.with(func() {
				b.answer = func(event *corev1.Event) error { return map[string]error{"bank": refusal}[event.Namespace] }
			})
			for round := 1; round <= 2; round++ {
				for i := range 50 {
					b.fail(api.KindEntry, "bank", fmt.Sprint("vm-", i))
				}
				b.fail(api.KindEntry, "shop", "vm")
				if n := len(b.after(2 * muteFor)); n != 2*round || b.counted(written) != round || b.counted(refused) != 50*round {
					t.Errorf("round %d: %d requests, %d written, %d refused", round, n, b.counted(written), b.counted(refused))
				}
			}
			if lines := strings.Count(b.log.String(), "\n"); lines != 1 {
				t.Errorf("the log has %d lines:\n%s", lines, &b.log)
			}
		})
	}
}
