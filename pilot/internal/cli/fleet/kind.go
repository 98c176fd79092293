// Package fleet reads and annotates the objects that have health, straight from the
// API server.
//
// Only the labels of namespaces are cached. An optional kind that is not served or may not be
// read is left out, and every error names its cause in words for an operator.
package fleet

import (
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// Kind is a kind as the command line names it.
type Kind string

// The values of Kind. Gateways covers both Istio's and Gateway API's, and Services covers
// Groups, ServiceEntries and KubeServices.
const (
	Entries        Kind = "entries"
	Services       Kind = "services"
	Groups         Kind = "groups"
	ServiceEntries Kind = "serviceentries"
	KubeServices   Kind = "Kubernetes Services"
	Gateways       Kind = "gateways"
)

type kindInfo struct {
	kind Kind
	// words are the names that kubectl users know the kind by. The first is the singular.
	words  []string
	covers []api.Kind
}

// kinds lists a narrow kind before a wider one that covers it.
func kinds() []kindInfo {
	return []kindInfo{
		{Entries, []string{"entry", "entries", "we", "workloadentry", "workloadentries"}, []api.Kind{api.KindEntry}},
		{Groups, []string{"group", "groups", "wg", "workloadgroup", "workloadgroups"}, []api.Kind{api.KindGroup}},
		{ServiceEntries, []string{"serviceentry", "serviceentries", "se"}, []api.Kind{api.KindServiceEntry}},
		{KubeServices, []string{"svc"}, []api.Kind{api.KindService}},
		{Services, []string{"service", "services"}, []api.Kind{api.KindGroup, api.KindServiceEntry, api.KindService}},
		{Gateways, []string{"gateway", "gateways", "gw", "gtw"}, []api.Kind{api.KindGateway, api.KindIstioGateway}},
	}
}

// findKind returns the first that matches, or else one that has no name and covers nothing.
func findKind(matches func(kindInfo) bool) kindInfo {
	for _, info := range kinds() {
		if matches(info) {
			return info
		}
	}
	return kindInfo{}
}

// ParseKind reads a kind under any of its names, with or without its API group.
func ParseKind(text string) (Kind, bool) {
	word, group, _ := strings.Cut(strings.ToLower(text), ".")
	inGroup := func(kind api.Kind) bool { return group == "" || kind.Info().Resource.Group == group }
	info := findKind(func(k kindInfo) bool { return slices.Contains(k.words, word) && slices.ContainsFunc(k.covers, inGroup) })
	return info.kind, info.kind != ""
}

func (k Kind) info() kindInfo { return findKind(func(other kindInfo) bool { return other.kind == k }) }

// Singular returns the word for one object of the kind.
func (k Kind) Singular() string { return k.info().words[0] }

// Within reports whether every object of the kind is also of the other.
func (k Kind) Within(other Kind) bool {
	return !slices.ContainsFunc(k.info().covers, func(kind api.Kind) bool { return !slices.Contains(other.info().covers, kind) })
}

// kindOf returns the narrowest Kind that covers an API's kind.
func kindOf(kind api.Kind) Kind {
	return findKind(func(k kindInfo) bool { return slices.Contains(k.covers, kind) }).kind
}
