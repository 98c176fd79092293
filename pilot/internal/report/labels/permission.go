package labels

import (
	"context"
	"log/slog"
	"maps"
	"path"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

const (
	// reviewEvery is how often a refusal is asked about again. A grant is asked about a tenth as often.
	reviewEvery    = 30 * time.Second
	requestTimeout = 10 * time.Second
)

// Permission knows what this account may patch. It asks the API server, so that a feature
// that is refused is switched off instead of being retried, and so that the replica that
// writes a service's roll-up knows of refusals that its peers meet.
type Permission struct {
	manage   bool
	reviews  *apiclient.SelfAccessReviews
	log      *slog.Logger
	wake     chan struct{}
	handlers []func()

	mu      sync.Mutex
	answers map[access]*answer
}

// access is a patch of the objects of one kind and namespace, or of their subresource.
type access struct {
	kind                   api.Kind
	namespace, subresource string
}

type answer struct {
	refused bool
	due     time.Time
}

// NewPermission returns a Permission. Without manage, entries may never be patched.
func NewPermission(manage bool, reviews *apiclient.SelfAccessReviews, log *slog.Logger) *Permission {
	return &Permission{manage: manage, reviews: reviews, log: log, wake: make(chan struct{}, 1), answers: map[access]*answer{}}
}

// OnChange calls handler when an answer has changed. Call it before Run.
func (p *Permission) OnChange(handler func()) { p.handlers = append(p.handlers, handler) }

// CannotPatch says why the entries of a namespace may not be patched. It returns "" if they
// may, or if that is not known yet.
func (p *Permission) CannotPatch(namespace string) string {
	switch {
	case !p.manage:
		return "that needs " + api.ManageEntries
	case p.refused(access{api.KindEntry, namespace, ""}):
		return "the account of pilot-status may not patch workloadentries, which the chart's manageEntries grants"
	default:
		return ""
	}
}

// StatusRefused reports whether it is known that an object's status may not be patched.
func (p *Permission) StatusRefused(object api.Key) bool {
	return p.refused(access{object.Kind, object.Namespace, "status"})
}

func (p *Permission) refused(a access) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers[a] == nil {
		p.answers[a] = &answer{}
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	return p.answers[a].refused
}

// Run keeps the answers fresh until ctx ends.
func (p *Permission) Run(ctx context.Context) error {
	for {
		select {
		case <-p.wake:
		case <-time.After(reviewEvery):
		case <-ctx.Done():
			return nil
		}
		p.mu.Lock()
		answers := maps.Clone(p.answers)
		p.mu.Unlock()
		changed := false
		for a, last := range answers {
			changed = !time.Now().Before(last.due) && p.ask(ctx, a, last) || changed
		}
		if changed {
			for _, handler := range p.handlers {
				handler()
			}
		}
	}
}

// ask reports whether the answer has changed. An error changes nothing.
func (p *Permission) ask(ctx context.Context, a access, last *answer) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resource := a.kind.Info().Resource
	review, err := p.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: a.namespace, Verb: "patch", Group: resource.Group, Resource: resource.Resource, Subresource: a.subresource,
		},
	}}, metav1.CreateOptions{})
	changed := err == nil && last.refused == review.Status.Allowed
	if changed && !last.refused {
		p.log.Warn("a feature is off until this account may patch its resource", "resource", path.Join(resource.GroupResource().String(), a.subresource), "namespace", a.namespace)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	last.refused = last.refused != changed
	if last.due = time.Now().Add(reviewEvery); !last.refused {
		last.due = time.Now().Add(10 * reviewEvery)
	}
	return changed
}
