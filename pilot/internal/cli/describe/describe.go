// Package describe prints all that can be learnt of one object.
//
// The object itself is all that it needs. Whatever else cannot be read (Events,
// Leases, Services, a replica's detail) is named as unknown, and the rest is printed.
package describe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/shard"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// Describer describes objects, given what they have in common.
type Describer struct {
	Client *fleet.Client
	Around *fleet.Surroundings
	// Network is the Istio network that pilot-status runs in, if that is known.
	Network string
	Out     *display.Printer
	// Program and ClusterFlags are those of explain.Situation.
	Program, ClusterFlags string
	// Events are those of the objects, unless EventsErr says why they are not known.
	Events    map[types.UID][]*corev1.Event
	EventsErr error
	// Members returns the live replicas.
	Members func() ([]shard.Member, error)
	// Live is nil unless the user has named a replica to ask.
	Live func(context.Context, api.Key) (*inspect.Detail, error)
}

// ClusterFlags returns the flags by which the user chose a cluster, ready for a shell.
func ClusterFlags(flags *pflag.FlagSet) string {
	var text strings.Builder
	for _, name := range []string{"kubeconfig", "context"} {
		if value, _ := flags.GetString(name); value != "" {
			fmt.Fprintf(&text, " --%s '%s'", name, strings.ReplaceAll(value, "'", `'\''`))
		}
	}
	return text.String()
}

// Describe prints one object.
func (d *Describer) Describe(ctx context.Context, o *fleet.Object) {
	o = d.Around.Current(o)
	s := explain.Situation{
		Subject: o.Subject, NamespaceLabels: d.Client.CallerLabels(ctx, o.Key.Namespace), Network: d.Network,
		Program: d.Program, ClusterFlags: d.ClusterFlags,
	}
	d.Out.Field("Name", o.Key.Name)
	d.Out.Field("Namespace", o.Key.Namespace)
	info := o.Key.Kind.Info()
	d.Out.Field("Kind", info.ObjectKind+" ("+info.Resource.GroupVersion().String()+")")
	switch {
	case o.IsEntry():
		d.entry(o, &s)
	case o.IsService():
		d.service(o, &s)
	case o.IsGateway():
		d.gateway(o, &s)
	}
	d.Out.Blank()
	d.conditions(o)
	d.events(d.Events[o.GetUID()])
	if d.Live != nil {
		d.live(ctx, o)
	}
	d.Out.Blank()
	d.verdict(s)
}

// verdict comes last, where it stays on the screen.
func (d *Describer) verdict(s explain.Situation) {
	state := display.Health(s.Subject)
	if state.Text == display.KeptIn {
		state.Text = "Failing but kept in"
	}
	if shown := s.Shown(); state.Text != "" && (shown.Status != health.Undecided || shown.Reason != "") {
		// A drain of an entry that was out already does not move the time.
		if age := display.Age(s.Since(), time.Now()); age != "" && s.Standing().State != mesh.Drained {
			state.Text += " for " + age
		}
		state.Text = explain.WithCause(state.Text, shown)
	}
	outdated := display.Cell{Tone: display.Caution}
	if !s.Current() {
		outdated.Text = fmt.Sprintf("about generation %d; the spec is at %d", s.Stored.Generation, s.GetGeneration())
	}
	d.Out.TonedField("Health", state, outdated)
	if hold := s.Stored.Hold; hold.Active() {
		d.Out.TonedField("Held", display.Cell{Text: explain.Cause(hold.Reason, hold.Message), Tone: display.Caution})
	}
	traffic := s.Traffic()
	tones := map[explain.Answer]display.Tone{explain.Yes: display.Good, explain.Partly: display.Caution, explain.No: display.Bad}
	d.Out.TonedField("Traffic", display.Cell{Text: traffic.String(), Tone: tones[traffic.Answer]})
	d.Out.Prose("Next", s.Next()...)
}

// replica prints the replica that writes for a placement.
func (d *Describer) replica(s *explain.Situation, placement api.Placement) {
	all, err := d.Members()
	if err != nil {
		d.Out.Field("Replica", unknown("Leases", err))
		return
	}
	members := slices.DeleteFunc(slices.Clone(all), func(member shard.Member) bool { return !member.Watches(s.Key.Namespace) })
	id := shard.Assign(placement, members)
	s.Unattended = id == ""
	if s.Unattended {
		d.Out.TonedField("Replica", display.Cell{Text: "none is live", Tone: display.Bad})
		return
	}
	d.Out.Field("Replica", id+" ("+strconv.Itoa(len(members))+" live)")
}

func (d *Describer) gateway(o *fleet.Object, s *explain.Situation) {
	d.Out.Field("Class", o.Class())
	d.Out.Field("Addresses", o.Addresses()...)
	d.Out.Field("Selector", o.Selector())
	if !api.Checked(s) && s.Stored.Health.Status == health.Undecided {
		d.Out.Field("Mode", "unchecked")
		return
	}
	d.replica(s, api.Placement{Key: s.Key})
	d.drain(o, nil)
	if text, set := s.GetAnnotations()[api.Probe]; set {
		d.Out.Field("Probe", outline(text, "annotation "+api.Probe)...)
	} else {
		d.Out.Field("Probe", "the default for gateways")
	}
}

// unknown says in a few words why something optional could not be read.
func unknown(what string, err error) string {
	switch {
	case errors.Is(err, fleet.ErrNotServed), apierrors.IsNotFound(err):
		return "unknown (the API server does not serve " + what + ")"
	case apierrors.IsForbidden(err):
		return "unknown (you may not list " + what + ")"
	default:
		return "unknown (" + err.Error() + ")"
	}
}
