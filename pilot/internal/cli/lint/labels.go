package lint

import (
	"maps"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/health"
)

func labelNames() []string {
	return []string{api.Routable, api.RoleLabel, api.ProbeSecretLabel, api.Discovered, api.ServiceLabel}
}

func (l *linter) checkLabels(o *object, at path, given map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch {
		case kindsFor(name) != nil:
			l.note(Error, o, at.to(name), "it is an annotation, and has no effect as a label")
		case slices.Contains(labelNames(), name):
			if problem := labelProblem(o.kind, at, name, given[name]); problem != "" {
				l.note(Warning, o, at.to(name), "%s", problem)
			}
		case strings.HasPrefix(name, "pilot-status/"):
			l.note(Error, o, at.to(name), "unknown label; the known ones are %s", strings.Join(labelNames(), ", "))
		}
	}
}

// labelProblem allows what pilot-status itself writes, since live objects are validated too.
func labelProblem(kind string, at path, name, value string) string {
	// Labels that are not in the metadata are for entries, or else a selector.
	inMetadata := at[0] == "metadata"
	switch name {
	case api.Routable:
		if inMetadata && kind == kindEntry && value != "false" {
			return "put it in spec.labels: pilot-status overrides it in metadata.labels while the entry is out"
		}
		if !inMetadata && value != "true" {
			return `only "true" has an effect`
		}
	case api.RoleLabel:
		if value != string(health.Primary) && value != string(health.Replica) {
			return "a role is " + string(health.Primary) + " or " + string(health.Replica)
		}
		if !inMetadata && (kind == kindEntry || kind == kindGroup) {
			return "pilot-status sets it from the probe, and this value would stand whenever the role is unknown: remove it"
		}
	case api.ProbeSecretLabel:
		if kind != kindSecret {
			return "it has an effect only on a Secret"
		}
		if value != "true" {
			return `probes may use the Secret only if it is "true"`
		}
	}
	return ""
}
