package labels

import (
	"context"
	"log/slog"
	"maps"
	"path"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// reviewEvery is how often a refusal is asked about again. A grant is asked about a tenth as often.
	reviewEvery = 30 * time.Second
	// neededFor is how long a refusal counts as missed after a feature last met it.
	neededFor      = 10 * time.Minute
	requestTimeout = 10 * time.Second
)

// Reviews is the part of the client of SelfSubjectAccessReviews that is used.
type Reviews interface {
	Create(context.Context, *authorizationv1.SelfSubjectAccessReview, metav1.CreateOptions) (*authorizationv1.SelfSubjectAccessReview, error)
}

// Permission knows what this account may patch. It asks the API server, so that a feature
// that is refused is switched off instead of being retried, and so that the replica that
// writes a service's roll-up knows of refusals that its peers meet. It is also the collector
// of the permissions that features lack.
type Permission struct {
	// Unreadable, if set, returns by resource the namespaces in which it may not be listed or watched.
	Unreadable func() map[string]sets.Set[string]

	manage   bool
	reviews  Reviews
	log      *slog.Logger
	missing  *prometheus.Desc
	wake     wake.Signal
	handlers []func()

	mu      sync.Mutex
	answers map[access]*answer
}

// access is a patch of the objects of one kind and namespace, or of their subresource.
type access struct {
	kind                   api.Kind
	namespace, subresource string
}

func (a access) resource() string {
	return path.Join(a.kind.Info().Resource.GroupResource().String(), a.subresource)
}

type answer struct {
	refused bool
	due     time.Time
	// neededAt is when a feature last asked. It is zero once a refusal is no longer missed.
	neededAt time.Time
}

// NewPermission returns a Permission. Without manage, entries may never be patched.
func NewPermission(manage bool, reviews Reviews, log *slog.Logger) *Permission {
	return &Permission{
		manage:  manage,
		reviews: reviews,
		log:     log,
		missing: prometheus.NewDesc("pilot_status_permission_missing", "Namespaces in which a feature is off because it may not list, watch or patch this resource.",
			[]string{"resource"}, nil),
		wake:    wake.NewSignal(),
		answers: map[access]*answer{},
	}
}

// OnChange calls handler when features must ask again. Call it before Run.
func (p *Permission) OnChange(handler func()) { p.handlers = append(p.handlers, handler) }

// CannotPatch says why the entries of a namespace may not be patched. It returns "" if they
// may, or if that is not known yet. Call it only for a feature that needs to patch them.
func (p *Permission) CannotPatch(namespace string) string {
	switch {
	case !p.refused(access{api.KindEntry, namespace, ""}):
		return ""
	case !p.manage:
		return "that needs " + api.ManageEntries
	default:
		return "the account of pilot-status may not patch workloadentries, which the chart's manageEntries grants"
	}
}

// PatchRefused reports whether it is known that an object's labels and annotations may not be patched.
func (p *Permission) PatchRefused(object api.Key) bool {
	return p.refused(access{object.Kind, object.Namespace, ""})
}

// StatusRefused reports whether it is known that an object's status may not be patched.
func (p *Permission) StatusRefused(object api.Key) bool {
	return p.refused(access{object.Kind, object.Namespace, "status"})
}

func (p *Permission) refused(a access) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answers[a] == nil {
		p.answers[a] = &answer{refused: p.switchedOff(a)}
		p.wake.Raise()
	}
	p.answers[a].neededAt = time.Now()
	return p.answers[a].refused
}

func (p *Permission) switchedOff(a access) bool { return !p.manage && a.subresource == "" }

// Run keeps the answers fresh until ctx ends.
func (p *Permission) Run(ctx context.Context) error {
	for p.wake.Wait(ctx, reviewEvery) {
		p.mu.Lock()
		answers := maps.Clone(p.answers)
		p.mu.Unlock()
		askAgain := p.expireNeeds()
		for a, last := range answers {
			if !p.switchedOff(a) && !time.Now().Before(last.due) && p.ask(ctx, a, last) {
				askAgain = true
			}
		}
		if askAgain {
			for _, handler := range p.handlers {
				handler()
			}
		}
	}
	return nil
}

// expireNeeds forgets old needs of what is refused, and reports whether there were any. A
// feature that still has the need states it when it asks again.
func (p *Permission) expireNeeds() (expired bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, last := range p.answers {
		if last.isMissed() && time.Since(last.neededAt) >= neededFor {
			last.neededAt = time.Time{}
			expired = true
		}
	}
	return expired
}

func (a *answer) isMissed() bool { return a.refused && !a.neededAt.IsZero() }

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
	p.mu.Lock()
	defer p.mu.Unlock()
	wasRefused := last.refused
	if err == nil {
		last.refused = !review.Status.Allowed
	}
	last.due = time.Now().Add(10 * reviewEvery)
	if last.refused {
		last.due = time.Now().Add(reviewEvery)
	}
	if last.refused && !wasRefused {
		p.log.Warn("a feature is off until this account may patch its resource", "resource", a.resource(), "namespace", a.namespace)
	}
	return last.refused != wasRefused
}

// Describe implements prometheus.Collector.
func (p *Permission) Describe(out chan<- *prometheus.Desc) { out <- p.missing }

// Collect implements prometheus.Collector.
func (p *Permission) Collect(out chan<- prometheus.Metric) {
	p.mu.Lock()
	defer p.mu.Unlock()
	namespaces := map[string]float64{access{kind: api.KindEntry}.resource(): 0}
	for a, last := range p.answers {
		if last.isMissed() {
			namespaces[a.resource()]++
		}
	}
	if p.Unreadable != nil {
		for resource, refusing := range p.Unreadable() {
			namespaces[resource] = max(namespaces[resource], float64(refusing.Len()))
		}
	}
	for resource, count := range namespaces {
		out <- prometheus.MustNewConstMetric(p.missing, prometheus.GaugeValue, count, resource)
	}
}
