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
	// words are the names that kubectl users know the kind by. The first is the singular.
	words  []string
	covers []api.Kind
}

func kinds() map[Kind]kindInfo {
	return map[Kind]kindInfo{
		Entries:        {[]string{"entry", "entries", "we", "workloadentry", "workloadentries"}, []api.Kind{api.KindEntry}},
		Groups:         {[]string{"group", "groups", "wg", "workloadgroup", "workloadgroups"}, []api.Kind{api.KindGroup}},
		ServiceEntries: {[]string{"serviceentry", "serviceentries", "se"}, []api.Kind{api.KindServiceEntry}},
		KubeServices:   {[]string{"svc"}, []api.Kind{api.KindService}},
		Services:       {[]string{"service", "services"}, api.ServiceKinds()},
		Gateways:       {[]string{"gateway", "gateways", "gw", "gtw"}, []api.Kind{api.KindGateway, api.KindIstioGateway}},
	}
}

// ParseKind reads a kind under any of its names, with or without its API group.
func ParseKind(text string) (Kind, bool) {
	word, group, _ := strings.Cut(strings.ToLower(text), ".")
	inGroup := func(kind api.Kind) bool { return group == "" || kind.Info().Resource.Group == group }
	for kind, info := range kinds() {
		if slices.Contains(info.words, word) && slices.ContainsFunc(info.covers, inGroup) {
			return kind, true
		}
	}
	return "", false
}

// IsService reports whether the kind is Services, or one that it covers.
func (k Kind) IsService() bool { return k != Entries && k != Gateways }
