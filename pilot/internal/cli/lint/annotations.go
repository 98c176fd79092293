package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// kindsFor returns the kinds on which one of our annotations has an effect, and none for any other name.
func kindsFor(name string) []string {
	switch name {
	case api.OptIn, api.Probe, api.Drain, api.DrainUntil, api.DrainedBy:
		return []string{kindEntry, kindGroup, kindServiceEntry, kindService, kindGateway}
	case api.Brake, api.DrainUntilFor, api.DrainPending:
		return []string{kindEntry, kindGroup, kindServiceEntry, kindService}
	case api.MinHealthy:
		return []string{kindGroup, kindServiceEntry, kindService}
	case api.StartupProbe:
		return []string{kindEntry, kindGroup}
	case api.Group, api.ServerName, api.EnforcedBy, api.Reached, api.FormerPrimary, api.RoleServices,
		api.AgentReplica, api.AgentExpiry, api.AgentRefused, api.AutoRegistered:
		return []string{kindEntry}
	case api.Discover:
		return []string{kindGroup}
	case api.ConvertedFrom:
		return []string{kindServiceEntry}
	case api.RemoteSecret:
		return []string{kindGateway}
	case api.WithdrawnBy:
		return []string{kindSecret}
	default:
		return nil
	}
}

// resembles reports whether a name looks like ours, or like a slip for one.
func resembles(name string) bool {
	letters := strings.NewReplacer("-", "", "_", "", ".", "").Replace(strings.ToLower(name))
	return strings.HasPrefix(letters, "pilotstatus") || strings.Contains(letters, "istioio/healthcheck")
}

// checkAnnotations examines annotations that will stand on an object of the given kind.
func (l *linter) checkAnnotations(o *object, kind string, at path, given map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		typo := api.CheckSpelling(name, given[name], slices.Contains([]string{kindGroup, kindServiceEntry, kindService}, kind))
		switch kinds := kindsFor(name); {
		case kinds == nil && slices.Contains(labelNames(), name):
			l.note(Error, o, at.to(name), "it is a label, and has no effect as an annotation")
		case typo != nil:
			l.note(Error, o, at.to(name), "%v", typo)
		case kinds == nil && resembles(name):
			l.note(Error, o, at.to(name), "unknown annotation; the known ones are %s", strings.Join(api.Settings(), ", "))
		case kinds == nil:
		case !slices.Contains(kinds, kind):
			l.note(Warning, o, at.to(name), "it has no effect on a %s, only on a %s", kind, strings.Join(kinds, " or "))
		default:
			l.checkAnnotation(o, kind, at.to(name), given)
		}
	}
}

func (l *linter) checkAnnotation(o *object, kind string, at path, given map[string]string) {
	name := at[len(at)-1]
	value := given[name]
	word := strings.ToLower(strings.TrimSpace(value))
	var err error
	switch name {
	case api.OptIn:
		if typo := api.CheckSpelling(name, value, true); typo != nil && kind == kindEntry {
			l.note(Warning, o, at, "the entry is observe-only: %v", typo)
		}
	case api.Probe, api.StartupProbe:
		if name == api.StartupProbe || word != api.ProbeAgent && word != api.ProbeNone {
			var spec *probe.Spec
			spec, err = probe.Parse(value)
			if err == nil && name == api.Probe && o.kind != kindEntry {
				l.checkSharedProbe(o, at, spec)
			}
		}
	case api.MinHealthy:
		_, err = health.ParseFloor(value)
	case api.Brake:
		if word != api.BrakeOff {
			l.note(Warning, o, at, "only %q has an effect", api.BrakeOff)
		}
	case api.Drain:
		if word == "false" || word == "no" {
			l.note(Warning, o, at, "any value drains, %q too: remove the annotation to undrain", value)
		}
	case api.DrainUntil:
		if _, drained := given[api.Drain]; !drained {
			l.note(Warning, o, at, "it has no effect without %s", api.Drain)
		}
		_, err = api.ParseDrainUntil(value)
	}
	if err != nil {
		l.note(Error, o, at, "%v", err)
	}
}
