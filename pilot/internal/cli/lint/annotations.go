package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

// annotation is one of ours, with the kinds on which it has an effect.
type annotation struct {
	name  string
	kinds []string
	// written is set for those that pilot-status writes, and people do not.
	written bool
}

func annotations() []annotation {
	services := []string{kindGroup, kindServiceEntry, kindService}
	entry := []string{kindEntry}
	both := slices.Concat(entry, services)
	all := slices.Concat(both, []string{kindGateway})
	return []annotation{
		{name: api.OptIn, kinds: all},
		{name: api.Probe, kinds: all},
		{name: api.StartupProbe, kinds: []string{kindEntry, kindGroup}},
		{name: api.Group, kinds: entry},
		{name: api.ServerName, kinds: entry},
		{name: api.Drain, kinds: all},
		{name: api.DrainUntil, kinds: all},
		{name: api.DrainedBy, kinds: all},
		{name: api.Brake, kinds: both},
		{name: api.MinHealthy, kinds: services},
		{name: api.Discover, kinds: []string{kindGroup}},
		{name: api.DrainUntilFor, kinds: both, written: true},
		{name: api.RemoteSecret, kinds: []string{kindGateway}},
		{name: api.WithdrawnBy, kinds: []string{"Secret"}, written: true},
		{name: api.DrainPending, kinds: both, written: true},
		{name: api.ConvertedFrom, kinds: []string{kindServiceEntry}, written: true},
		{name: api.EnforcedBy, kinds: entry, written: true},
		{name: api.Reached, kinds: entry, written: true},
		{name: api.FormerPrimary, kinds: entry, written: true},
		{name: api.RoleServices, kinds: entry, written: true},
		{name: api.AgentReplica, kinds: entry, written: true},
		{name: api.AgentExpiry, kinds: entry, written: true},
		{name: api.AgentRefused, kinds: entry, written: true},
		{name: api.AutoRegistered, kinds: entry, written: true},
	}
}

// resembles reports whether a name looks like ours, or like a slip for one.
func resembles(name string) bool {
	letters := strings.NewReplacer("-", "", "_", "", ".", "").Replace(strings.ToLower(name))
	return strings.HasPrefix(letters, "pilotstatus") || strings.Contains(letters, "istioio/healthcheck")
}

// checkAnnotations examines annotations that will stand on an object of the given kind.
func (l *linter) checkAnnotations(o *object, kind string, at path, given map[string]string) {
	known := annotations()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		typo := api.CheckSpelling(name, given[name], slices.Contains([]string{kindGroup, kindServiceEntry, kindService}, kind))
		switch i := slices.IndexFunc(known, func(a annotation) bool { return a.name == name }); {
		case i < 0 && slices.Contains(labelNames(), name):
			l.note(Error, o, at.to(name), "it is a label, and has no effect as an annotation")
		case typo != nil:
			l.note(Error, o, at.to(name), "%v", typo)
		case i < 0 && resembles(name):
			l.note(Error, o, at.to(name), "unknown annotation; the known ones are %s", annotationNames())
		case i < 0:
		case !slices.Contains(known[i].kinds, kind):
			l.note(Warning, o, at.to(name), "it has no effect on a %s, only on a %s", kind, strings.Join(known[i].kinds, " or "))
		default:
			l.checkAnnotation(o, kind, at.to(name), given)
		}
	}
}

func annotationNames() string {
	var names []string
	for _, a := range annotations() {
		if !a.written {
			names = append(names, a.name)
		}
	}
	return strings.Join(names, ", ")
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
