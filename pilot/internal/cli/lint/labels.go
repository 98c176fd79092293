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

// place is what a set of labels is for.
type place uint8

const (
	inOtherMetadata place = iota
	inEntryMetadata
	inSecretMetadata
	// inEntrySpec is an entry's spec.labels, or the labels that a group gives its entries.
	inEntrySpec
	inSelector
)

func (l *linter) checkLabels(o *object, where place, at path, given map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch isAnnotation := slices.ContainsFunc(annotations(), func(a annotation) bool { return a.name == name }); {
		case isAnnotation:
			l.note(Error, o, at.to(name), "it is an annotation, and has no effect as a label")
		case slices.Contains(labelNames(), name):
			if problem := labelProblem(where, name, given[name]); problem != "" {
				l.note(Warning, o, at.to(name), "%s", problem)
			}
		case strings.HasPrefix(name, "pilot-status/"):
			l.note(Error, o, at.to(name), "unknown label; the known ones are %s", strings.Join(labelNames(), ", "))
		}
	}
}

// labelProblem allows what pilot-status itself writes, since live objects are validated too.
func labelProblem(where place, name, value string) string {
	switch name {
	case api.Routable:
		if where == inEntryMetadata && value != "false" {
			return "put it in spec.labels: pilot-status overrides it in metadata.labels while the entry is out"
		}
		if where != inEntryMetadata && where != inOtherMetadata && value != "true" {
			return `only "true" has an effect`
		}
	case api.RoleLabel:
		if value != string(health.Primary) && value != string(health.Replica) {
			return "a role is " + string(health.Primary) + " or " + string(health.Replica)
		}
		if where == inEntrySpec {
			return "pilot-status sets it from the probe, and this value would stand whenever the role is unknown: remove it"
		}
	case api.ProbeSecretLabel:
		if where != inSecretMetadata {
			return "it has an effect only on a Secret"
		}
		if value != "true" {
			return `probes may use the Secret only if it is "true"`
		}
	}
	return ""
}
