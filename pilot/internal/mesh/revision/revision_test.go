package revision

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/faketime"
)

const (
	mutating   = "mutatingwebhookconfigurations"
	validating = "validatingwebhookconfigurations"
)

// mesh is a fake API server with a filter for each of the revisions default, blue and green.
type mesh struct {
	*testing.T
	api     *fake.FakeDynamicClient
	changes atomic.Int32
	filters []*Filter
}

func inMesh(t *testing.T, test func(*mesh)) {
	t.Helper()
	faketime.Test(t, func(t *testing.T) {
		api := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
			core("namespaces"): "NamespaceList", core("services"): "ServiceList", admission(mutating): "MList", admission(validating): "VList",
		})
		// The fake cannot stream a list, and would hand one object to every watcher.
		api.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
			if action.(clienttesting.WatchActionImpl).ListOptions.SendInitialEvents != nil {
				return true, nil, apierrors.NewBadRequest("lists are not streamed")
			}
			shared, err := api.Tracker().Watch(action.GetResource(), action.GetNamespace())
			return true, watch.Filter(shared, func(e watch.Event) (watch.Event, bool) { return *e.DeepCopy(), true }), err
		})
		test(&mesh{T: t, api: api})
	})
}

func (m *mesh) filter(revision string, strict bool) *Filter {
	c, err := kube.New(&rest.Config{}, nil, slog.New(slog.DiscardHandler))
	if err != nil {
		m.Fatal(err)
	}
	c.Dynamic = m.api
	f := New(c, revision, "istio-system", strict, slog.New(slog.DiscardHandler))
	f.OnChange(func() { m.changes.Inc() })
	ctx, stop := context.WithCancel(m.Context())
	done := make(chan error)
	go func() { done <- c.Run(ctx) }()
	m.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			m.Error(err)
		}
	})
	time.Sleep(time.Second)
	return f
}

func (m *mesh) start() {
	m.filters = []*Filter{m.filter("", true), m.filter("blue", false), m.filter("green", false)}
}

func (m *mesh) put(resource schema.GroupVersionResource, namespace, name string, labels map[string]string) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(resource.GroupVersion().WithKind("Any"))
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetLabels(labels)
	object.SetCreationTimestamp(metav1.Now())
	err := m.api.Tracker().Update(resource, object, namespace)
	if apierrors.IsNotFound(err) {
		err = m.api.Tracker().Create(resource, object, namespace)
	}
	if err != nil {
		m.Fatal(err)
	}
	synctest.Wait()
}

func labelled(revision string) map[string]string {
	if revision == "" {
		return nil
	}
	return map[string]string{revisionLabel: revision}
}

func tag(name, revision string) map[string]string {
	return map[string]string{tagLabel: name, revisionLabel: revision}
}

func object(namespace, revision string) metav1.Object {
	return &metav1.ObjectMeta{Namespace: namespace, Name: "route", Labels: labelled(revision)}
}

func (m *mesh) wantOwner(o metav1.Object, want string) {
	m.Helper()
	var owners []string
	for _, f := range m.filters {
		if f.OwnsStrictly(o) {
			owners = append(owners, orDefault(f.revision))
		}
	}
	if got := strings.Join(owners, ","); got != want {
		m.Errorf("an object in %s with labels %v is owned by %q, want %q", o.GetNamespace(), o.GetLabels(), got, want)
	}
}

func (m *mesh) wantChanges(want int32) {
	m.Helper()
	if got := m.changes.Swap(0); got != want {
		m.Errorf("%d changes were announced, want %d", got, want)
	}
}

func TestTheObjectsLabelComesFirstThenItsNamespacesThenTheDefault(t *testing.T) {
	inMesh(t, func(m *mesh) {
		m.put(core("namespaces"), "", "plain", nil)
		m.put(core("namespaces"), "", "shop", labelled("blue"))
		m.start()
		m.wantOwner(object("shop", "green"), "green")
		m.wantOwner(object("shop", "default"), "default")
		m.wantOwner(object("shop", "retired"), "")
		m.wantOwner(object("shop", ""), "blue")
		m.wantOwner(object("plain", ""), "default")
		m.wantOwner(object("", ""), "default")
		m.put(admission(validating), "", defaultValidator, labelled("blue"))
		m.wantOwner(object("plain", ""), "blue")
		m.put(admission(mutating), "", "istio-revision-tag-default", tag("default", "green"))
		m.wantOwner(object("plain", ""), "green")
		m.wantOwner(object("shop", "default"), "green")
	})
}

func TestOwnershipFollowsAMovingTag(t *testing.T) {
	for _, kind := range []struct {
		resource  schema.GroupVersionResource
		namespace string
	}{{admission(mutating), ""}, {core("services"), "istio-system"}} {
		inMesh(t, func(m *mesh) {
			m.put(core("namespaces"), "", "shop", labelled("prod"))
			m.start()
			m.changes.Store(0)
			for _, revision := range []string{"blue", "green"} {
				m.put(kind.resource, kind.namespace, "prod", tag("prod", revision))
				m.wantOwner(object("shop", ""), revision)
				m.wantOwner(object("other", "prod"), revision)
				m.wantChanges(3)
			}
			m.put(kind.resource, kind.namespace, "prod", tag("prod", "green"))
			m.wantChanges(0)
		})
	}
}

func TestARevisionStandsInForAMissingDefault(t *testing.T) {
	inMesh(t, func(m *mesh) {
		m.put(core("namespaces"), "", "plain", nil)
		m.start()
		entry, blue, green := object("plain", ""), m.filters[1], m.filters[2]
		for _, step := range []struct {
			installed   string
			blue, green bool
		}{{"green", false, true}, {"blue", false, true}, {"default", false, false}} {
			time.Sleep(time.Second)
			m.put(admission(mutating), "", "istio-sidecar-injector-"+step.installed, labelled(step.installed))
			if blue.Owns(entry) != step.blue || green.Owns(entry) != step.green {
				t.Errorf("with %s installed too, blue owns it: %t, and green: %t", step.installed, blue.Owns(entry), green.Owns(entry))
			}
			m.wantOwner(entry, "default")
		}
	})
}

func TestATenantsServiceIsNoTag(t *testing.T) {
	inMesh(t, func(m *mesh) {
		m.start()
		m.put(core("services"), "shop", "mine", tag("blue", "green"))
		m.wantOwner(object("bank", "blue"), "blue")
	})
}

func TestAnObjectWaitsForItsNamespace(t *testing.T) {
	inMesh(t, func(m *mesh) {
		m.start()
		m.changes.Store(0)
		m.put(core("namespaces"), "", "unrelated", labelled("blue"))
		m.wantChanges(0)
		m.wantOwner(object("shop", ""), "")
		for _, revision := range []string{"blue", "green"} {
			m.put(core("namespaces"), "", "shop", labelled(revision))
			m.wantChanges(3)
			m.wantOwner(object("shop", ""), revision)
		}
	})
}

func TestNothingIsOwnedUntilTheTagsAreReadOrForbidden(t *testing.T) {
	inMesh(t, func(m *mesh) {
		answer := atomic.NewError(errors.New("connection refused"))
		m.api.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, answer.Load() })
		m.start()
		m.wantOwner(object("shop", "blue"), "")
		answer.Store(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role")))
		time.Sleep(2 * time.Second)
		m.wantOwner(object("shop", "blue"), "blue")
		m.wantOwner(object("shop", ""), "default")
		if m.changes.Load() == 0 {
			m.Error("no change was announced")
		}
	})
}

func TestWithoutARevisionAllHealthIsOursAndNothingIsWatched(t *testing.T) {
	inMesh(t, func(m *mesh) {
		if f := m.filter("", false); !f.Owns(object("shop", "blue")) || len(m.api.Actions()) > 0 {
			m.Errorf("owns: %v; requests: %v", f.Owns(object("shop", "blue")), m.api.Actions())
		}
	})
}
