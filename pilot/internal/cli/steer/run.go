package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/display"
	"github.com/pilot-status/pilot-status/pilot/internal/cli/fleet"
)

const (
	// maxEdits ends a fight with an admission webhook that undoes each edit.
	maxEdits = 4
	// dryRunsInFull is the most objects of which a dry run has the API server check each. Of more,
	// it has those of a kind and namespace checked until one passes.
	dryRunsInFull = 100
	// chattyUpTo is the most objects of which each intermediate state is worth a line.
	chattyUpTo = 10
	// reviewEvery is how often waiting objects are looked at without a change of their own.
	reviewEvery = 500 * time.Millisecond
)

// Options configure Run.
type Options struct {
	Client *fleet.Client
	// Around is followed during the Run, so it serves for one Run only.
	Around *fleet.Surroundings
	// Out gets a line for each object that is done, and Notes everything else.
	Out, Notes *display.Printer
	// Timeout bounds the waiting. The time that edits take does not count.
	Timeout time.Duration
	// DryRun has the API server check the first edit of each object and store nothing.
	DryRun bool
	// Quiet leaves out what objects are waiting for, until the time is up.
	Quiet bool
}

type subject struct {
	start *fleet.Object
	last  Move
	// awaited is the latest version that was waited on or that we wrote.
	awaited *fleet.Object
}

// outdates reports whether the plan has seen a later state than change.
func (s *subject) outdates(change *fleet.Object) bool {
	return s.awaited != nil && change.Watched && api.Older(change.GetResourceVersion(), s.awaited.GetResourceVersion())
}

// next returns the plan's move. Whoever steers an object while we wait has the last word.
func (r *run) next(s *subject, object *fleet.Object) Move {
	object = r.Around.Complete(object)
	move := r.plan(r.Around, s.start, object)
	if move.State == Waiting {
		s.awaited = object
	}
	if move.State != Editing || s.awaited == nil {
		return move
	}
	for _, name := range []string{api.OptIn, api.Drain} {
		was, had := s.awaited.GetAnnotations()[name]
		if is, has := object.GetAnnotations()[name]; is != was || has != had {
			return say(Failed, "is left as it is: someone else changed its %s meanwhile", name)
		}
	}
	return move
}

type run struct {
	Options
	plan     Plan
	subjects map[types.UID]*subject
	// allowed holds each kind and namespace, as an api.Key, in which a dry run has passed.
	allowed sync.Map

	mu       sync.Mutex // guards the printers, finished, and each subject's last move
	finished int
}

// Run takes every object of a listing to the end of a plan. One that fails does not
// stop the others. The error is nil only if all are Done.
func Run(ctx context.Context, listing *fleet.Listing, plan Plan, options Options) error {
	r := &run{Options: options, plan: plan, subjects: map[types.UID]*subject{}}
	for _, object := range listing.Objects {
		r.subjects[object.GetUID()] = &subject{start: r.Around.Complete(object)}
	}
	r.advance(ctx, listing.Objects)
	if !r.done() {
		r.follow(ctx, listing)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(r.conclude(listing), r.Out.Err())
}

func (r *run) done() bool { return r.finished == len(r.subjects) }

// follow advances on each change of an object, and now and then for the sake of its
// surroundings. The clock stands still while edits are made, or a large fleet
// would use the time up on entries that are ready.
func (r *run) follow(ctx context.Context, listing *fleet.Listing) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r.Around.Follow(ctx)
	updates := r.Client.Follow(ctx, listing)
	review := time.NewTicker(reviewEvery)
	defer review.Stop()
	deadline := time.Now().Add(r.Timeout)
	for last := false; !last && !r.done(); {
		var changes []*fleet.Object
		select {
		case update := <-updates:
			if update.Notice != "" {
				r.Notes.Linef("%s", update.Notice)
			}
			changes = update.Changes
		case <-review.C:
			changes = r.waiting()
		case <-time.After(time.Until(deadline)):
			changes = r.waiting()
			last = true
		case <-ctx.Done():
			return
		}
		deadline = deadline.Add(r.advance(ctx, changes))
	}
}

func (r *run) waiting() []*fleet.Object {
	var changes []*fleet.Object
	for _, s := range r.subjects {
		// After a conflict there is no text, and nothing to review: the change that won is on its way.
		if s.last.State == Waiting && s.last.Text != "" {
			changes = append(changes, s.awaited)
		}
	}
	return changes
}

// advance moves the changed objects on, and returns the time that edits took.
func (r *run) advance(ctx context.Context, changes []*fleet.Object) time.Duration {
	started, edited := time.Now(), false
	latest := map[types.UID]int{}
	for i, change := range changes {
		latest[change.GetUID()] = i
	}
	var group errgroup.Group
	group.SetLimit(fleet.Concurrency)
	for i, change := range changes {
		s := r.subjects[change.GetUID()]
		if s == nil || latest[change.GetUID()] != i || s.last.State != Waiting || s.outdates(change) || ctx.Err() != nil {
			continue
		}
		move := say(Failed, "was deleted, or no longer matches the selector")
		if !change.Gone {
			move = r.next(s, change)
		}
		if move.State != Editing {
			r.report(s, move)
			continue
		}
		edited = true
		group.Go(func() error {
			r.report(s, r.edit(ctx, s, change, move))
			return nil
		})
	}
	_ = group.Wait() // No goroutine returns an error.
	if !edited {
		return 0
	}
	return time.Since(started)
}

// edit makes edits until the plan asks for something else.
func (r *run) edit(ctx context.Context, s *subject, object *fleet.Object, move Move) Move {
	scope := api.Key{Kind: object.Key.Kind, Namespace: object.Key.Namespace}
	if _, allowed := r.allowed.Load(scope); allowed && len(r.subjects) > dryRunsInFull {
		return say(Done, "%s", move.Text)
	}
	for range maxEdits {
		edited, err := r.Client.Apply(ctx, object, move.Edit, r.DryRun)
		switch {
		case err != nil && !apierrors.IsConflict(err):
			return say(Failed, "could not be changed: %v", err)
		case r.DryRun:
			r.allowed.Store(scope, true)
			return say(Done, "%s", move.Text)
		case err != nil:
			// The change that won is on its way through the watch.
			s.awaited = object
			return Move{State: Waiting}
		}
		s.awaited = edited
		object = edited
		move = r.next(s, edited)
		if move.State != Editing {
			return move
		}
	}
	return say(Failed, "does not keep its changes: is an admission webhook undoing them?")
}

func (r *run) report(s *subject, move Move) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.DryRun && move.State != Failed {
		move = say(Done, "%s (dry run)", move.Text)
	}
	changed := move.Text != s.last.Text
	s.last = move
	switch {
	case move.State == Done:
		r.finished++
		r.Out.Linef("%s%s %s", r.progress(), s.start, move.Text)
	case move.State == Failed:
		r.finished++
		if len(r.subjects) > 1 {
			r.Notes.Linef("%s%s %s", r.progress(), s.start, move.Text)
		}
	case changed && move.Text != "" && !r.Quiet && len(r.subjects) <= chattyUpTo:
		r.Notes.Linef("%s %s", s.start, move.Text)
	}
}

func (r *run) progress() string {
	if len(r.subjects) == 1 {
		return ""
	}
	return fmt.Sprintf("[%d/%d] ", r.finished, len(r.subjects))
}

// conclude names what did not get there. A lone object's trouble is the error itself.
func (r *run) conclude(listing *fleet.Listing) error {
	failed := 0
	for _, object := range listing.Objects {
		s := r.subjects[object.GetUID()]
		last := s.last
		if last.State == Waiting && s.awaited != nil && s.awaited.Checked() && s.awaited.Unanswered() {
			last.Text += " (is pilot-status running, and does it watch this namespace and revision?)"
		}
		if last.State == Done {
			continue
		}
		failed++
		trouble := fmt.Errorf("%s %s", object, last.Text)
		if last.State == Waiting {
			trouble = fmt.Errorf("timed out after %s: %s %s", r.Timeout, object, cmp.Or(last.Text, "was changed by someone else meanwhile"))
		}
		if len(listing.Objects) == 1 {
			return trouble
		}
		if last.State == Waiting {
			r.Notes.Linef("%v", trouble)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d %s failed; see above", failed, len(listing.Objects), listing.Selection.Kind)
	}
	return nil
}
