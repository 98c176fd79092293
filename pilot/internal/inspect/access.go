package inspect

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

const (
	// answerLife is how long a change of permissions can go unnoticed.
	answerLife = 10 * time.Second
	maxAnswers = 8192
	// maxReviews bounds the reviews in flight for all callers together.
	maxReviews    = 4
	reviewTimeout = 10 * time.Second
)

// Reviewer is the part of the SubjectAccessReview client that is used.
type Reviewer interface {
	Create(context.Context, *authorizationv1.SubjectAccessReview, metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error)
}

// scope is a resource in one namespace, or for "" in all of them.
type scope struct {
	resource  schema.GroupResource
	namespace string
}

func resourceOf(kind api.Kind) schema.GroupResource { return kind.Info().Resource.GroupResource() }

// access asks the API server what a caller may list.
type access struct {
	reviewer Reviewer
	answers  *cache.LRUExpireCache
	slots    *semaphore.Weighted
}

// question is the key of a remembered answer. Groups are part of it, as one user may
// come with different ones.
type question struct {
	user, groups string
	scope        scope
}

func newAccess(reviewer Reviewer) *access {
	return &access{reviewer: reviewer, answers: cache.NewLRUExpireCache(maxAnswers), slots: semaphore.NewWeighted(maxReviews)}
}

// permitted returns those of the scopes that the caller may list. Without an answer
// for each it fails, so that a partial list is never taken for the whole.
func (a *access) permitted(ctx context.Context, caller api.Caller, wanted sets.Set[scope]) (sets.Set[scope], error) {
	var mu sync.Mutex
	permitted := sets.New[scope]()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxReviews)
	for s := range wanted {
		// Most callers may read everywhere. That is asked in turn, so that the answer is remembered for the other namespaces.
		allowed, err := a.review(ctx, caller, scope{resource: s.resource})
		if err != nil {
			return nil, cmp.Or(group.Wait(), err)
		}
		group.Go(func() error {
			if !allowed {
				allowed, err = a.review(ctx, caller, s)
			}
			mu.Lock()
			defer mu.Unlock()
			if allowed {
				permitted.Insert(s)
			}
			return err
		})
	}
	return permitted, group.Wait()
}

func (a *access) review(ctx context.Context, caller api.Caller, s scope) (bool, error) {
	key := question{caller.User, fmt.Sprintf("%q", caller.Groups), s}
	remembered, _ := a.answers.Get(key)
	if allowed, known := remembered.(bool); known {
		return allowed, nil
	}
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer a.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	answer, err := a.reviewer.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   caller.User,
		Groups: caller.Groups,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "list", Group: s.resource.Group, Resource: s.resource.Resource, Namespace: s.namespace,
		},
	}}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	a.answers.Add(key, answer.Status.Allowed, answerLife)
	return answer.Status.Allowed, nil
}
