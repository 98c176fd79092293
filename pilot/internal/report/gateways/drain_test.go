package gateways

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// steerDrained returns what is to be stored of a passing Gateway with a drain, and whether its cluster is to be off.
func steerDrained(t *testing.T, name, until string, withdrawn bool) (judgement, bool) {
	annotations := map[string]string{api.OptIn: "true", api.RemoteSecret: "east", api.Drain: "upgrade", name: until}
	s := subject{key: api.Key{Kind: api.KindGateway, Name: "east"}, object: &metav1.ObjectMeta{Generation: 1, Annotations: annotations}}
	s.stored = api.Stored{Generation: 1, Health: health.Verdict{Reason: health.Drained}}
	c, err := kube.New(&rest.Config{Host: "127.0.0.1:1"}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	r.options.Cluster = c
	r.finder = newFinder(&r.options, r.work)
	r.options.RemoteSecrets = []string{"east"}
	r.switches = newSwitches(&r.options, nil)
	known := reading{askedAt: time.Now().Add(time.Hour)}
	if withdrawn {
		known.WithdrawnBy = []api.Key{s.key}
	}
	r.switches.secrets["east"] = known
	found := r.steer(newGateway(s), s, judgement{verdict: health.Verdict{Status: health.Healthy, Message: "1 of 1 addresses up"}})
	return found, r.switches.wishes[s.key] != nil && r.switches.wishes[s.key].secret == "east"
}

func TestADrainWhoseEndCannotBeReadGoesOnUnderAHold(t *testing.T) {
	for name, until := range map[string]string{api.DrainUntil + "l": "2001-01-01T00:00:00Z", api.DrainUntil: "tonight"} {
		found, off := steerDrained(t, name, until, true)
		if !off || found.verdict.Reason != health.Drained || found.hold.Reason != health.InvalidProbe || !strings.HasSuffix(found.hold.Message, "the drain has no end") {
			t.Errorf("with %s: %s the cluster is off: %t, and the Gateway has %+v", name, until, off, found)
		}
		object := &metav1.ObjectMeta{Annotations: map[string]string{api.Drain: "upgrade", name: until}}
		if !showsProof(subject{object: object, stored: api.Stored{Health: found.verdict, Hold: found.hold}}) {
			t.Errorf("with %s: %s the next replica would not know that the probe has passed", name, until)
		}
	}
}

func TestTheHoldOfAMendedTypoProvesNoProbeOfADrainedGateway(t *testing.T) {
	typo := api.Invalid(api.Typo(&metav1.ObjectMeta{Annotations: map[string]string{api.Drain + "s": "upgrade"}}, false))
	s := subject{
		object: &metav1.ObjectMeta{Annotations: map[string]string{api.Drain: "upgrade"}},
		stored: api.Stored{Health: health.Verdict{Status: health.Unhealthy, Reason: health.Drained}, Hold: typo},
	}
	if newGateway(s).remoteFor(s, "east").proven {
		t.Error("a probe that may never have passed can withdraw the cluster")
	}
}

func TestAnEndedDrainWithdrawsNothingAndIsShown(t *testing.T) {
	found, off := steerDrained(t, api.DrainUntil, "2001-01-01T00:00:00Z", false)
	if off || found.hold.Active() || found.verdict.Status != health.Healthy || !strings.Contains(found.verdict.Message, "its drain ended at 2001-01-01T00:00:00Z") {
		t.Errorf("the cluster is off: %t, and the Gateway has %+v", off, found)
	}
}
