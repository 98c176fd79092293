package labels

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/atomic"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/faketime"
)

type reviews struct{ allowed atomic.Bool }

func (r *reviews) Create(_ context.Context, review *authorizationv1.SelfSubjectAccessReview, _ metav1.CreateOptions) (*authorizationv1.SelfSubjectAccessReview, error) {
	review.Status.Allowed = r.allowed.Load()
	return review, nil
}

func TestAMissingPermissionIsInTheMetricWhileAFeatureNeedsIt(t *testing.T) {
	for _, manage := range []bool{true, false} {
		faketime.Test(t, func(t *testing.T) {
			server := &reviews{}
			p := NewPermission(manage, server, slog.New(slog.DiscardHandler))
			var needed atomic.Bool
			feature := func() {
				if needed.Load() {
					p.CannotPatch("shop")
				}
			}
			p.OnChange(feature)
			go func() { _ = p.Run(t.Context()) }()
			expect := func(when string, need bool, missing float64) {
				t.Helper()
				needed.Store(need)
				feature()
				time.Sleep(3*neededFor + time.Second)
				if got := testutil.ToFloat64(p); got != missing {
					t.Errorf("manage=%t, %s: the metric is %v, want %v", manage, when, got, missing)
				}
			}
			expect("never needed", false, 0)
			expect("needed", true, 1)
			expect("no longer needed", false, 0)
			server.allowed.Store(true)
			if manage {
				expect("granted", true, 0)
			} else {
				expect("granted and switched off", true, 1)
			}
		})
	}
}
