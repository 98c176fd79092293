package events

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
)

const (
	// maxPast bounds the memory that reading Events back may take.
	maxPast     = 10_000
	pastPage    = 500
	pastTimeout = time.Minute
)

// Past returns the Events that any replica has written and the API server still has.
// No namespaces means all. With an error it returns those read so far.
func Past(ctx context.Context, client *apiclient.Clients, namespaces []string) (events []*corev1.Event, err error) {
	ctx, cancel := context.WithTimeout(ctx, pastTimeout)
	defer cancel()
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		options := metav1.ListOptions{FieldSelector: "source=" + api.EventSource, Limit: pastPage}
		for more := true; more && len(events) < maxPast; more = options.Continue != "" {
			page, err := client.Events(namespace).List(ctx, options)
			if err != nil {
				return events, err
			}
			for i := range page.Items {
				page.Items[i].ManagedFields = nil
				events = append(events, &page.Items[i])
			}
			options.Continue = page.Continue
		}
	}
	return events, nil
}
