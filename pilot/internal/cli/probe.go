package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

type probeCommand struct {
	selector
	format    display.Format
	options   probe.Options
	override  string
	startup   bool
	showReply bool
}

// attempt is the output of probe.
type attempt struct {
	Probe   string        `json:"probe"`
	Source  string        `json:"source,omitempty"`
	Outcome string        `json:"outcome"`
	Reason  health.Reason `json:"reason,omitempty"`
	Message string        `json:"message"`
	// A step that did not run takes no time.
	DNS      milliseconds `json:"dnsMs"`
	Connect  milliseconds `json:"connectMs"`
	TLS      milliseconds `json:"tlsMs"`
	Reply    milliseconds `json:"replyMs"`
	Total    milliseconds `json:"totalMs"`
	Warnings []string     `json:"warnings,omitempty"`
	Received string       `json:"reply,omitempty"`
}

type milliseconds float64

func inMilliseconds(d time.Duration) milliseconds {
	return milliseconds(d) / milliseconds(time.Millisecond)
}

func (m milliseconds) String() string {
	if m == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f ms", float64(m))
}

func newProbe(a *app) *cobra.Command {
	p := &probeCommand{selector: selector{app: a, entriesOnly: true}}
	cmd := &cobra.Command{
		Use:   "probe (ENTRY | URL)",
		Short: "Try a probe once from this machine, with timings",
		Long: `Make one attempt from this machine and show where its time went. Nothing is stored. The
exit code is 0 only for a pass. A replica may see the network differently.

Someone else may have written an entry's probe, so it never runs a command, and reaches
loopback only with --allow-cidr. A URL needs no cluster, and may name loopback.`,
		Example: `  pilot-status probe pay-1 -n shop

  # Try another probe on an entry before saving it
  pilot-status probe pay-1 -n shop --probe https://:8443/ready

  # See why a probe fails
  pilot-status probe pay-1 -n shop --show-reply

  pilot-status probe postgres://10.0.4.7:5432`,
		RunE: p.run,
	}
	p.bindNamespace(cmd)
	bindOutput(cmd, &p.format, display.JSON, display.YAML)
	bindDialFlags(cmd.Flags(), &p.options)
	p.options.ClientCertNamespaces = map[string][]string{".": {"*"}} // The files are the caller's own.
	cmd.Flags().StringVar(&p.override, "probe", "", "use this probe (a URL, YAML or JSON) instead of the entry's")
	cmd.Flags().BoolVar(&p.startup, "startup", false, "try the entry's startup probe")
	cmd.Flags().BoolVar(&p.showReply, "show-reply", false, "also print what an HTTP, TCP or gRPC server replied")
	cmd.MarkFlagsMutuallyExclusive("probe", "startup")
	return cmd
}

func (p *probeCommand) run(cmd *cobra.Command, args []string) error {
	check, source, err := p.choose(cmd, args)
	if err != nil {
		return err
	}
	result, timings, reply := probe.New(p.options).Inspect(cmd.Context(), check)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	a := attempt{
		Probe: check.String(), Source: source, Warnings: check.Warnings(),
		Outcome: result.Outcome.String(), Reason: result.Reason, Message: result.Message,
		DNS: inMilliseconds(timings.DNS), Connect: inMilliseconds(timings.Connect), TLS: inMilliseconds(timings.TLS),
		Reply: inMilliseconds(timings.Reply), Total: inMilliseconds(result.Latency),
	}
	if p.showReply {
		a.Received = reply
	}
	if p.format.IsData() {
		p.out.Data(p.format, a)
	} else if result.Outcome == health.Passed || result.Outcome == health.Failed {
		a.print(p.out)
	}
	switch result.Outcome {
	case health.Passed:
	case health.Failed:
		return errors.New("the probe failed: " + explain.Cause(result.Reason, result.Message))
	case health.Void, health.Barred:
		return errors.New("the probe did not run: " + explain.Cause(result.Reason, result.Message))
	}
	return nil
}

func (a attempt) print(out *display.Printer) {
	tone := display.Bad
	if a.Reason == health.ProbeSucceeded {
		tone = display.Good
	}
	out.Field("Probe", a.Probe)
	out.Field("From", a.Source)
	out.TonedField("Result", display.Cell{Text: fmt.Sprintf("%s (%s)", a.Outcome, a.Reason), Tone: tone})
	out.Field("DNS", a.DNS.String())
	out.Field("Connect", a.Connect.String())
	out.Field("TLS", a.TLS.String())
	out.Field("Reply", a.Reply.String())
	out.Field("Total", a.Total.String())
	out.Prose("Warning", a.Warnings...)
	if a.Received != "" {
		out.Blank()
		out.Verbatim(a.Received)
	}
}

func (p *probeCommand) choose(cmd *cobra.Command, args []string) (check *probe.Check, source string, err error) {
	if len(args) != 1 || !strings.Contains(args[0], "://") {
		return p.fromEntry(cmd, args)
	}
	if p.override != "" || p.startup {
		return nil, "", errors.New("--probe and --startup go with an entry, not with a URL")
	}
	// Anything but a URL could be a command.
	if scheme, _, _ := strings.Cut(args[0], "://"); strings.ContainsAny(scheme, ":{ \t\r\n") {
		return nil, "", errors.New("that is not a URL; a probe in YAML or JSON goes after --probe, with an entry")
	}
	spec, err := probe.Parse(args[0])
	if err == nil {
		check, err = spec.Bind(probe.Endpoint{Address: "localhost", Local: len(p.options.Policy.Allow) == 0})
	}
	return check, "", err
}

func (p *probeCommand) fromEntry(cmd *cobra.Command, args []string) (*probe.Check, string, error) {
	s, err := p.parse(args)
	if err != nil || len(s.Names) != 1 {
		return nil, "", cmp.Or(err, errors.New("give the name of one entry, or a URL such as http://10.0.0.1:8080/healthz"))
	}
	if err := p.list(cmd.Context(), s); err != nil {
		return nil, "", err
	}
	entry := p.Objects[0]
	if p.override != "" {
		spec, err := probe.Parse(p.override)
		if err != nil {
			return nil, "", fmt.Errorf("--probe: %w", err)
		}
		check, err := spec.Bind(probe.Endpoint{Address: entry.Entry.Spec.GetAddress(), Ports: entry.Entry.Spec.GetPorts()})
		return check, "--probe", err
	}
	p.readAround(cmd.Context())
	if p.around.Incomplete != nil {
		p.notes.Linef("warning: pilot-status may use another probe: %v", p.around.Incomplete)
	}
	// An entry that an agent reports on may still have a probe worth trying from here.
	maps.DeleteFunc(entry.Entry.Annotations, func(name, _ string) bool {
		return name == api.IstioController || name == api.AgentReplica || name == api.AutoRegistered
	})
	switch target := p.around.Resolve(entry); {
	case target.Problem.Active():
		return nil, "", fmt.Errorf("%s cannot be probed: %s", entry, target.Problem.Message)
	case target.Probe == nil:
		return nil, "", fmt.Errorf("%s has no probe, since an agent or another controller checks it: give one with --probe", entry)
	case p.startup && target.Startup == nil:
		return nil, "", fmt.Errorf("%s has no startup probe", entry)
	case p.startup:
		return target.Startup, "annotation " + api.StartupProbe, nil
	default:
		return target.Probe, target.Source, nil
	}
}
