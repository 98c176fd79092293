// Package probe reads probe definitions and makes single attempts.
//
// A Spec is a definition, shared by any number of targets. Binding it to an
// Endpoint gives a Check, which a Prober runs. Package spec does the reading, package dial
// all that protocols share, and each protocol has a folder and a row in protocols.
//
// The package guarantees that:
//
//   - no address is dialled unless the Policy permits it, after resolution;
//   - no command runs, and no file outside Options.TLSDir is read, unless the
//     Endpoint is Local;
//   - an attempt ends at its timeout and uses bounded memory, whatever the target sends;
//   - trouble on the prober's side is Void, never Failed;
//   - messages are stable, and hold no secret, header value, query, command argument or
//     text that a target sent.
package probe

import (
	"slices"

	networkingv1alpha3 "istio.io/api/networking/v1alpha3"

	"github.com/pilot-status/pilot-status/pkg/probe/database"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/exec"
	"github.com/pilot-status/pilot-status/pkg/probe/grpc"
	"github.com/pilot-status/pilot-status/pkg/probe/http"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
	"github.com/pilot-status/pilot-status/pkg/probe/tcp"
)

// protocols is the table of all that a probe can do.
var protocols = spec.Protocols{ //nolint:gochecknoglobals // It never changes, and every Spec points to its row.
	http.Protocol(),
	tcp.Protocol(),
	grpc.Protocol(),
	database.Postgres(),
	database.MySQL(),
	database.Redis(),
	exec.Protocol(),
}

type (
	// Spec is a probe as it is written.
	Spec = spec.Spec
	// Endpoint is what a Spec is aimed at.
	Endpoint = spec.Endpoint
	// Workload is what an Endpoint's sidecar would be.
	Workload = spec.Workload
	// Check is a Spec that is bound to an Endpoint.
	Check = spec.Check
	// Options configure a Prober.
	Options = dial.Options
	// Policy says which addresses may be dialled.
	Policy = dial.Policy
	// Prober makes attempts.
	Prober = dial.Prober
	// Kept makes one Check's attempts on a connection that it keeps.
	Kept = dial.Kept
	// Timings say how long the steps of an attempt took.
	Timings = dial.Timings
	// Listener is a port of a gateway.
	Listener = tcp.Listener
)

// Parse reads a probe: a URL, or a ReadinessProbe in YAML or JSON with this
// package's further fields. An error names the field at fault, and is one short line.
func Parse(text string) (*Spec, error) { return protocols.Parse(text) }

// FromReadinessProbe converts the probe of a WorkloadGroup, under the same defaults and limits as Parse.
func FromReadinessProbe(p *networkingv1alpha3.ReadinessProbe) (*Spec, error) {
	return protocols.FromReadinessProbe(p)
}

// Connect returns a probe that passes when every one of the ports accepts a TCP connection.
// MySQL blocks a host for bare connects, so its usual port must greet as MySQL instead.
func Connect(ports ...uint32) (*Spec, error) {
	others := slices.DeleteFunc(slices.Clone(ports), func(port uint32) bool { return port == uint32(database.MySQL().UsualPort) })
	if len(others) == len(ports) {
		return tcp.Connect(ports...)
	}
	greeting, err := Parse("mysql://")
	if err != nil || len(others) == 0 {
		return greeting, err
	}
	connect, err := tcp.Connect(others...)
	if err != nil {
		return nil, err
	}
	return protocols.All(greeting, connect)
}

// New returns a Prober.
func New(o Options) *Prober { return dial.New(o) }
