package shard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

// leases is the Leases of one namespace.
type leases interface {
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
	List(context.Context, metav1.ListOptions) (*coordinationv1.LeaseList, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// ListMembers returns the live replicas of a revision, whatever their scope, in order
// of id. One reading cannot show that a Lease stands still, so it goes by the API
// server's clock, which stamps both the Leases and the answer.
func ListMembers(ctx context.Context, config *rest.Config, leaseNamespace, revision string) ([]Member, error) {
	var serverNow time.Time
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil {
				// Without a Date the time stays zero, and every Lease counts as live.
				serverNow, _ = http.ParseTime(response.Header.Get("Date"))
			}
			return response, err
		})
	})
	clients, hangUp, err := apiclient.Connect(config)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	list, err := clients.Leases(leaseNamespace).List(ctx, metav1.ListOptions{LabelSelector: poolLabel})
	if err != nil {
		return nil, fmt.Errorf("list the replicas' Leases in namespace %q: %w", leaseNamespace, err)
	}
	var members []Member
	for i := range list.Items {
		lease := &list.Items[i]
		member := memberOf(lease)
		if member.ID != "" && lease.Annotations[revisionAnnotation] == revision && !abandoned(lease, serverNow) {
			members = append(members, member)
		}
	}
	slices.SortFunc(members, byID)
	return members, nil
}

func abandoned(lease *coordinationv1.Lease, serverNow time.Time) bool {
	var written time.Time
	for _, fields := range lease.ManagedFields {
		if fields.Time != nil && fields.Time.After(written) {
			written = fields.Time.Time
		}
	}
	return !written.IsZero() && serverNow.Sub(written) > deadAfter
}
