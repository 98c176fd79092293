package lint

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

const localhostAdvice = "the probe's host is a loopback address, which pilot-status would dial in its own pod: " +
	"write localhost, which stands for each entry's own address"

// checkSharedProbe examines a probe that is written for many entries, whether or not the files hold one.
func (l *linter) checkSharedProbe(o *object, at path, spec *probe.Spec) {
	l.noteEjection(o, at, spec.Rules())
	// With an address that is not loopback, only a host of the probe's own can be refused for it.
	check, err := spec.Bind(probe.Endpoint{Address: "192.0.2.1"})
	if err == nil && l.refusedForLoopback(check) {
		l.note(Warning, o, at, "%s", localhostAdvice)
	}
}

func (l *linter) refusedForLoopback(check *probe.Check) bool {
	options := l.Dial
	options.Policy = probe.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}}
	if _, allowed := l.prober.Vet(check); allowed {
		return false
	}
	_, allowed := probe.New(options).Vet(check)
	return allowed
}

// checkProbes examines the probes of one entry. A warning about a probe is given once for all entries that have it.
func (l *linter) checkProbes(o *object, at path, target *api.Target) {
	text, own := o.meta.Annotations[api.Probe]
	for _, warning := range target.Probe.Warnings() {
		l.noteOnce(repeat{o.meta.Namespace, target.Source, text, warning}, Warning, o, at)
	}
	checks := []*probe.Check{target.Probe, target.Startup}
	address, _ := netip.ParseAddr(o.entry.Spec.GetAddress())
	severity, unless := Warning, "with the server's default flags, "
	if l.DialKnown {
		severity, unless = Error, ""
	}
	for _, check := range slices.DeleteFunc(checks, func(c *probe.Check) bool { return c == nil }) {
		switch result, allowed := l.prober.Vet(check); {
		case allowed:
		case address.IsLoopback() || !l.refusedForLoopback(check):
			l.note(severity, o, at, "%s%s", unless, result.Message)
		case own || l.DialKnown: // Otherwise its group or service has had the warning.
			l.note(severity, o, at, "%s", localhostAdvice)
		}
	}
}

// noteEjection states a probe's worst time to ejection, once for all probes that share it.
func (l *linter) noteEjection(o *object, at path, rules health.Rules) {
	l.noteOnce(repeat{text: "a member is " + strings.Join(explain.Ejection(rules), "; ")}, Note, o, at)
}

// repeat is what makes findings one: their text, and for a warning the probe that it is about.
type repeat struct{ namespace, source, probe, text string }

func (l *linter) noteOnce(key repeat, severity Severity, o *object, at path) {
	if first := l.repeats[key]; first != nil {
		first.more++
	} else {
		l.repeats[key] = l.note(severity, o, at, "%s", key.text)
	}
}

func (l *linter) countRepeats() {
	for _, first := range l.repeats {
		switch {
		case first.more == 0:
		case first.Severity == Note:
			first.Message += " (the same for " + explain.Count(first.more, "more probe", "more probes") + ")"
		default:
			first.Message += " (the same for " + explain.Count(first.more, "more entry", "more entries") + ")"
		}
	}
}
