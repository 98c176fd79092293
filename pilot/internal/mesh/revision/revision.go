// Package revision says which objects belong to this control plane revision.
//
// An object's revision is named by its istio.io/rev label, else by its namespace's,
// else it is the default revision. A name may be a revision tag, which is followed as
// it moves. The label by which we hide an entry counts as none. Filters that see the
// same labels and tags never both own an object, and a filter owns nothing until it has
// read them or found that it may not.
package revision

import (
	"cmp"
	"log/slog"
	"maps"
	"sync"

	"go.uber.org/atomic"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	istiomesh "github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// Filter picks out one revision's objects. It is safe for concurrent use.
type Filter struct {
	revision, istiodNamespace string
	log                       *slog.Logger
	// The caches are nil when nothing is watched.
	namespaces, injectors *kube.Cache[*marker]
	// sources give revisions further names. A later one wins over an earlier one.
	sources  []*kube.Cache[*marker]
	handlers []func()

	// aliases is nil until all that is watched has been read. It is written under mu.
	aliases atomic.Pointer[aliases]
	mu      sync.Mutex
	// waiting is set when an object was turned down because it came before its namespace.
	waiting atomic.Bool
}

// New returns the filter for a revision, which may be empty. Set strict if OwnsStrictly
// will be used. With neither a revision nor strict, it watches nothing. Call it before the cluster runs.
func New(c *kube.Cluster, revision, istiodNamespace string, strict bool, log *slog.Logger) *Filter {
	f := &Filter{revision: revision, istiodNamespace: istiodNamespace, log: log}
	if revision == "" && !strict {
		f.aliases.Store(&aliases{})
		return f
	}
	f.namespaces = watchMarkers(c, core("namespaces"), true, metav1.ListOptions{})
	f.namespaces.OnChange(f.namespaceChanged)
	f.namespaces.OnState(func() { f.refresh(true) })
	validators := watchMarkers(c, admission("validatingwebhookconfigurations"), true, metav1.ListOptions{FieldSelector: "metadata.name=" + defaultValidator})
	// Istio has a mutating webhook for each revision, and one for each tag.
	f.injectors = watchMarkers(c, admission("mutatingwebhookconfigurations"), true, metav1.ListOptions{LabelSelector: revisionLabel})
	f.sources = []*kube.Cache[*marker]{validators, f.injectors}
	// A Service is all that stands for a tag in a mesh without sidecar injection.
	if c.Watches(istiodNamespace) {
		f.sources = append(f.sources, watchMarkers(c, core("services"), false, metav1.ListOptions{LabelSelector: tagLabel}))
	}
	for _, source := range f.sources {
		source.OnState(func() { f.refresh(false) })
		source.OnChange(func(_, _ *marker) { f.refresh(false) })
	}
	return f
}

// Loaded reports whether all that is watched has been read. Until then a revision owns nothing.
func (f *Filter) Loaded() bool { return f.aliases.Load() != nil }

// Owns reports whether an object's health is ours. Without a revision, every object's is.
// Where no revision is the default, one stands in for it.
func (f *Filter) Owns(object metav1.Object) bool {
	return f.revision == "" || f.owns(object, standInName)
}

// OwnsStrictly reports whether the istiod of our revision would write an object's status.
// No revision means the one named "default", and none stands in for that.
func (f *Filter) OwnsStrictly(object metav1.Object) bool { return f.owns(object, "") }

// owns takes an object to be of the revision that fallback names, if nothing else names one.
func (f *Filter) owns(object metav1.Object, fallback string) bool {
	known := f.aliases.Load()
	if known == nil {
		return false
	}
	name, labelled := object.GetLabels()[revisionLabel]
	if !labelled || name == istiomesh.HiddenRevision {
		var ok bool
		if name, ok = f.namespaceLabel(object.GetNamespace()); !ok {
			return false
		}
	}
	if name == "" && (*known)[""] == "" {
		name = (*known)[fallback]
	}
	return known.resolve(name) == orDefault(f.revision)
}

// OnChange calls handler whenever an answer may have changed for an unchanged object.
// It is called from a cache's handler, and so must not block. Add it before the cluster runs.
func (f *Filter) OnChange(handler func()) { f.handlers = append(f.handlers, handler) }

// namespaceLabel returns false for a namespace that exists but has not been seen yet.
func (f *Filter) namespaceLabel(name string) (string, bool) {
	if f.namespaces == nil || name == "" {
		return "", true
	}
	namespace, ok := f.namespaces.Get(types.NamespacedName{Name: name})
	if !ok {
		if f.namespaces.State() != kube.Live {
			return "", true
		}
		// Look again after setting the flag, in case the namespace arrived in between.
		f.waiting.Store(true)
		if namespace, ok = f.namespaces.Get(types.NamespacedName{Name: name}); !ok {
			return "", false
		}
	}
	return namespace.Labels[revisionLabel], true
}

func (f *Filter) namespaceChanged(old, current *marker) {
	switch {
	case current == nil:
	case old == nil && f.waiting.Swap(false),
		old != nil && old.Labels[revisionLabel] != current.Labels[revisionLabel]:
		f.refresh(true)
	}
}

// refresh tells the handlers if the aliases have changed, or the namespaces have.
func (f *Filter) refresh(namespacesChanged bool) {
	if f.resolveAliases() || namespacesChanged {
		for _, handler := range f.handlers {
			handler()
		}
	}
}

// resolveAliases reports whether the aliases have changed.
func (f *Filter) resolveAliases() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.aliases.Load()
	loading := f.namespaces.State() == kube.Loading
	next := aliases{standInName: standIn(f.injectors.List(""))}
	for _, source := range f.sources {
		loading = loading || source.State() == kube.Loading
		next.add(source.List(""), f.istiodNamespace)
	}
	if last == nil && loading || last != nil && maps.Equal(*last, next) {
		return false
	}
	f.aliases.Store(&next)
	if owner := next.resolve(cmp.Or(next[""], next[standInName])); f.revision != "" && owner != f.revision {
		f.log.Warn("objects without a revision label are left to another revision, and stay unchecked unless that runs pilot-status", "revision", owner)
	}
	return true
}
