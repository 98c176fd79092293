package shard

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/pilot-status/pilot-status/pilot/internal/kube/apiclient"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

// watch starts a round as soon as the members change, and hands notices on. It only saves
// time: rounds never rely on it.
func (s *Shard) watch(ctx context.Context) {
	for warned := false; ; {
		pause := retryAfter
		err := s.follow(ctx)
		if apierrors.IsNotFound(err) || isRefusal(err) {
			pause = alonePoll
		}
		if apierrors.IsForbidden(err) && s.Ready() && !warned {
			warned = true
			s.options.Log.Warn("cannot watch Leases; a replica that comes or goes is noticed late", "by", renewEvery, "error", err)
		}
		if !wake.Sleep(ctx, pause) {
			return
		}
	}
}

// follow runs one watch, until it ends or goes silent. One that works shows every renewal.
func (s *Shard) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(outageAfter, cancel)
	defer silence.Stop()
	events, err := s.leases.Watch(ctx, metav1.ListOptions{LabelSelector: poolLabel + "=" + s.identity.pool})
	if err != nil {
		return err
	}
	return apiclient.Receive(ctx, events, func(event watch.Event) (bool, error) {
		silence.Reset(outageAfter)
		lease, ok := event.Object.(*coordinationv1.Lease)
		if !ok || event.Type == watch.Deleted || s.isNews(lease) {
			s.hurry.Raise()
		} else {
			s.notices.hear(lease)
		}
		return false, nil
	})
}

func (s *Shard) isNews(lease *coordinationv1.Lease) bool {
	member := memberOf(lease)
	known := s.view.Load().find(member.ID)
	return known == nil || known.Blind != member.Blind || known.Self != s.identity.holds(lease)
}
