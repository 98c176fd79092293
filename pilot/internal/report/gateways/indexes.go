package gateways

import (
	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
)

// podIndexes has an index of Pods for each label key that a Gateway's selector uses. Most Pods
// are in none of them, but every change of a Pod is offered to all.
type podIndexes struct {
	byKey map[string]*podIndex
	// used holds the keys that each Gateway's last evaluation asked for.
	used map[api.Key][]string
}

type podIndex struct {
	*kube.Index[kube.Label, *kube.Pod]
	uses int
}

func newPodIndexes() podIndexes {
	return podIndexes{byKey: map[string]*podIndex{}, used: map[api.Key][]string{}}
}

// use returns the index of a key, and keeps it until the Gateway is evaluated again.
func (p podIndexes) use(gateway api.Key, pods *kube.Cache[*kube.Pod], key string) *podIndex {
	if p.byKey[key] == nil {
		p.byKey[key] = &podIndex{Index: kube.NewIndex(pods, func(p *kube.Pod) []kube.Label { return p.Labelled(key) })}
	}
	p.byKey[key].uses++
	p.used[gateway] = append(p.used[gateway], key)
	return p.byKey[key]
}

// during runs a Gateway's evaluation, and then removes the indexes that have lost their last use.
func (p podIndexes) during(gateway api.Key, evaluate func()) {
	before := p.used[gateway]
	delete(p.used, gateway)
	evaluate()
	for _, key := range before {
		index := p.byKey[key]
		if index.uses--; index.uses == 0 {
			index.Close()
			delete(p.byKey, key)
		}
	}
}
