package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pilot-status/pilot-status/pkg/wake"
)

// holder keeps the Lease, in rounds of a renewal and then a reading of all Leases. Its
// fields belong to Run's goroutine.
type holder struct {
	*Shard
	roster roster
	// own is the Lease of our name as last read, or nil. It is out of date unless current.
	own     *coordinationv1.Lease
	current bool
	// tried is set once we may have written the Lease, and held once we know that we
	// have. From then on, another process's name in it is a later one's, not an earlier one's.
	tried, held bool
	// pause is the least time before the next round.
	pause time.Duration
	// These keep each trouble to one log line.
	failing, uncollected, overlapped, stalling bool
}

func (h *holder) hold(ctx context.Context) error {
	for {
		next, err := h.round(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if h.failing {
				h.options.Log.Info("Leases can be read and written again")
			}
			h.failing = false
		case !h.held && !h.Ready() && (isRefusal(err) || isNamespaceMissing(err)):
			return h.explain(err)
		default:
			h.failed(err)
			next = time.Now().Add(retryAfter)
		}
		if !wake.Sleep(ctx, max(h.pause, minPause)) || !h.hurry.Wait(ctx, time.Until(next)) {
			return nil
		}
	}
}

// round returns when the next one is due.
func (h *holder) round(ctx context.Context) (time.Time, error) {
	stalled := h.options.Stalled()
	if stalled && !h.stalling {
		h.options.Log.Error("this replica has stopped making progress, so it lets its Lease lapse and its peers take its share")
	}
	h.stalling = stalled
	if stalled {
		return time.Now().Add(retryAfter), nil
	}
	if !h.current || h.Fenced() {
		members, err := h.read(ctx)
		if apierrors.IsNotFound(err) && !h.held {
			h.runAlone()
			return time.Now().Add(alonePoll), nil
		}
		if err != nil {
			return time.Time{}, err
		}
		if h.held && h.identity.lostToAnother(h.own) {
			h.standBy(members)
			return time.Now().Add(renewEvery), nil
		}
		if h.own == nil && h.Ready() && h.Fenced() {
			h.resign(ctx, members)
			return time.Now(), nil
		}
	}
	started := time.Now()
	if err := h.renew(ctx); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return started, nil
	} else if err != nil {
		return time.Time{}, err
	}
	members, err := h.read(ctx)
	if err != nil {
		return time.Time{}, err
	}
	if !h.identity.holds(h.own) {
		h.current = false
		return started, nil
	}
	h.publish(&view{split: newSplit(members), sureUntil: started.Add(fenceAfter)})
	return h.roster.nextDeath(started.Add(renewEvery)), nil
}

func (h *holder) renew(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	h.current = false
	notice := h.notices.text()
	h.pause = minPause + time.Duration(len(notice))*pausePerByte
	lease := h.identity.renewed(h.own, h.isBlind(), notice, time.Now())
	if h.own != nil {
		_, err = h.leases.Update(ctx, lease, metav1.UpdateOptions{})
	} else if _, err = h.leases.Create(ctx, lease, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		err = h.reclaim(ctx, err)
	}
	h.held = h.held || err == nil
	// A write that failed may still have landed.
	h.tried = h.tried || !isRefusal(err)
	return err
}

// reclaim removes a Lease of our name that has lost its label. No reading shows such a
// Lease, so it would be in the way for ever.
func (h *holder) reclaim(ctx context.Context, exists error) error {
	list, err := h.leases.List(ctx, metav1.ListOptions{LabelSelector: "!" + poolLabel, FieldSelector: "metadata.name=" + h.identity.lease})
	if err == nil && len(list.Items) > 0 {
		err = h.remove(ctx, &list.Items[0])
	}
	if err != nil {
		return err
	}
	return exists
}

// read returns the live members of our pool, and collects the dead of any pool.
func (h *holder) read(ctx context.Context) ([]Member, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	asked := time.Now()
	list, err := h.leases.List(ctx, metav1.ListOptions{LabelSelector: poolLabel})
	if err != nil {
		return nil, err
	}
	live, dead := h.roster.observe(list.Items, asked, time.Now())
	h.own, h.current = nil, true
	var members []Member
	var pool []*coordinationv1.Lease
	for _, lease := range live {
		member := memberOf(lease)
		if lease.Name == h.identity.lease {
			h.own, member.Self = lease, h.identity.holds(lease)
		}
		if member.ID != "" && lease.Labels[poolLabel] == h.identity.pool {
			members, pool = append(members, member), append(pool, lease)
		}
	}
	h.notices.hearAll(pool)
	for _, lease := range dead {
		if !h.collect(ctx, lease) && lease.Name == h.identity.lease {
			h.own, h.held = lease, false
		}
	}
	h.warnOfOverlap(live)
	slices.SortFunc(members, byID)
	return members, nil
}

func (h *holder) warnOfOverlap(live []*coordinationv1.Lease) {
	i := slices.IndexFunc(live, func(lease *coordinationv1.Lease) bool {
		return lease.Labels[poolLabel] != h.identity.pool && h.identity.overlaps(lease)
	})
	if i >= 0 && !h.overlapped {
		h.options.Log.Warn("a replica with another --revision or --namespaces covers some of the same objects; both probe and write them",
			"replica", memberOf(live[i]).ID)
	}
	h.overlapped = i >= 0
}

func (h *holder) collect(ctx context.Context, lease *coordinationv1.Lease) bool {
	err := h.remove(ctx, lease)
	switch {
	case err == nil:
		h.options.Log.Warn("a replica stopped renewing its Lease, which is now removed", "replica", memberOf(lease).ID)
	case apierrors.IsForbidden(err) && !h.uncollected:
		h.uncollected = true
		h.options.Log.Warn("the Leases of dead replicas will pile up", "error", err)
	}
	return !apierrors.IsForbidden(err)
}

// remove deletes a Lease unless it has changed since it was read.
func (h *holder) remove(ctx context.Context, lease *coordinationv1.Lease) error {
	unchanged := &metav1.Preconditions{UID: &lease.UID, ResourceVersion: &lease.ResourceVersion}
	return h.leases.Delete(ctx, lease.Name, metav1.DeleteOptions{Preconditions: unchanged})
}

// leave deletes the Lease if it is ours. It reads first, and again after a conflict,
// because a renewal that was cut off may still land.
func (h *holder) leave(ctx context.Context) {
	if !h.tried {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	for {
		_, err := h.read(ctx)
		if err == nil && h.identity.holds(h.own) {
			err = h.remove(ctx, h.own)
		}
		if err == nil || apierrors.IsNotFound(err) {
			return
		}
		if isRefusal(err) || !wake.Sleep(ctx, retryAfter/2) {
			h.options.Log.Warn("cannot give up the Lease; peers take this replica's share when it expires", "after", deadAfter, "error", err)
			return
		}
	}
}

func (h *holder) runAlone() {
	if !h.view.Load().alone {
		h.options.Log.Info("the API server does not serve Leases; this replica does all the work")
	}
	self := Member{ID: h.identity.ID, Blind: h.isBlind(), Self: true, Scope: h.identity.Scope}
	h.publish(&view{split: newSplit([]Member{self}), alone: true})
}

func (h *holder) standBy(members []Member) {
	if !h.view.Load().displaced {
		h.options.Log.Error("another process runs with this replica's id; this one does nothing until that one ends. Give each its own --replica-id",
			"id", h.identity.ID, "lease", h.options.Namespace+"/"+h.identity.lease)
	}
	h.publish(&view{split: newSplit(members), displaced: true})
}

// resign drops the whole share after peers have taken this replica for dead. They have been
// writing its share since, so what it knew must be gone before it may write again.
func (h *holder) resign(ctx context.Context, members []Member) {
	h.options.Log.Warn("peers took this replica's share while it was away; it rejoins from what they stored")
	heard := wake.NewSignal()
	h.publish(&view{split: newSplit(members), heard: heard})
	select {
	case <-heard:
		wake.Sleep(ctx, catchUp)
	case <-ctx.Done():
	}
}

func (h *holder) failed(err error) {
	h.failures.Inc()
	if !h.failing {
		h.options.Log.Warn("cannot renew this replica's Lease; retrying", "error", err)
	}
	h.failing = true
	if errors.Is(err, context.DeadlineExceeded) {
		// The connection may lead nowhere, and HTTP/2 would take most of a minute to say so.
		h.hangUp()
	}
}

func (h *holder) explain(err error) error {
	if isNamespaceMissing(err) {
		return fmt.Errorf("the namespace %q, which is to hold the replicas' Leases, does not exist: create it, or name another with --lease-namespace", h.options.Namespace)
	}
	return fmt.Errorf("replicas need to list, watch, create, update and delete Leases in namespace %q (see --lease-namespace): %w", h.options.Namespace, err)
}

func isRefusal(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

func isNamespaceMissing(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}
