package ads

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"go.uber.org/atomic"
	"google.golang.org/grpc/codes"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

// reviewer stands in for the API server.
type reviewer struct {
	answer authenticationv1.TokenReviewStatus
	err    error
	calls  atomic.Int32
}

func newReviewer() (*reviewer, *tokens) {
	r := &reviewer{answer: authenticationv1.TokenReviewStatus{
		Authenticated: true,
		Audiences:     []string{"istio-ca"},
		User:          authenticationv1.UserInfo{Username: "system:serviceaccount:shop:pay"},
	}}
	return r, newTokens(func(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
		r.calls.Inc()
		time.Sleep(10 * time.Millisecond)
		return &authenticationv1.TokenReview{Status: r.answer}, r.err
	}, []string{"istio-ca"}, slog.New(slog.DiscardHandler))
}

func tokenFor(life time.Duration) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(life).Unix())) + ".c2ln"
}

func TestAReconnectingFleetCostsFewReviews(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, tokens := newReviewer()
		token := tokenFor(time.Hour)
		var fleet sync.WaitGroup
		for range 1000 {
			fleet.Go(func() {
				if caller, err := tokens.authenticate(t.Context(), token); err != nil || caller.Namespace != "shop" || caller.ServiceAccount != "pay" {
					t.Errorf("got %+v, %v", caller, err)
				}
			})
		}
		fleet.Wait()
		if calls := r.calls.Load(); calls > parallelReviews {
			t.Errorf("1000 agents cost %d reviews", calls)
		}
	})
}

func TestAKnownTokenOutlastsAnOutageButNotItsExpiry(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, tokens := newReviewer()
		token := tokenFor(time.Hour)
		_, err := tokens.authenticate(t.Context(), token)
		must(t, err)

		r.err = errors.New("connection refused")
		time.Sleep(30 * time.Minute)
		_, err = tokens.authenticate(t.Context(), token)
		must(t, err)
		_, err = tokens.authenticate(t.Context(), tokenFor(time.Hour))
		wantStatus(t, err, codes.Unavailable, "gave no answer")

		time.Sleep(31 * time.Minute)
		_, err = tokens.authenticate(t.Context(), token)
		wantStatus(t, err, codes.Unavailable, "gave no answer")
	})
}

func TestARevokedTokenIsRefusedEvenInALaterOutage(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, tokens := newReviewer()
		token := tokenFor(time.Hour)
		_, err := tokens.authenticate(t.Context(), token)
		must(t, err)

		r.answer = authenticationv1.TokenReviewStatus{Error: "the account was deleted"}
		time.Sleep(acceptedFor)
		for range 5 {
			_, err = tokens.authenticate(t.Context(), token)
			wantStatus(t, err, codes.Unauthenticated, "the account was deleted")
		}
		if calls := r.calls.Load(); calls != 2 {
			t.Errorf("%d reviews, want one that passed and one that did not", calls)
		}

		r.err = errors.New("connection refused")
		time.Sleep(2 * refusedFor)
		_, err = tokens.authenticate(t.Context(), token)
		wantStatus(t, err, codes.Unavailable, "gave no answer")
	})
}

func TestATokenForAnotherAudienceIsRefused(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, tokens := newReviewer()
		r.answer.Audiences = []string{"https://kubernetes.default.svc"}
		_, err := tokens.authenticate(t.Context(), "opaque")
		wantStatus(t, err, codes.Unauthenticated, "istio-ca")
	})
}
