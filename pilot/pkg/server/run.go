package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"golang.org/x/sync/errgroup"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	loadPoll     = 20 * time.Millisecond
	resyncPeriod = 5 * time.Minute
)

// stage is something that runs for as long as the Server does.
type stage struct {
	name string
	run  func(context.Context) error
}

// run adds a stage. Its failure stops the Server.
func (s *Server) run(name string, run func(context.Context) error) {
	s.stages = append(s.stages, stage{name, run})
}

// runLoaded adds a stage that starts once the Server is Ready.
func (s *Server) runLoaded(name string, run func(context.Context) error) {
	s.run(name, func(ctx context.Context) error {
		select {
		case <-s.loaded:
			return run(ctx)
		case <-ctx.Done():
			return nil
		}
	})
}

// Run works until ctx ends or a part fails. It then stops its producers, stores what
// they last wanted, and only then hands its share over. Call it once.
func (s *Server) Run(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("a Server runs only once")
	}
	defer s.logQueue.flush()
	defer utilnet.CloseIdleConnectionsFor(s.cluster.HTTP.Transport)
	// client-go logs each retry of what the stages report once, so it gets the debug level.
	ctx = logr.NewContext(ctx, funcr.New(func(_, line string) { s.log.Debug("client-go", "says", line) }, funcr.Options{}))

	group, producing := errgroup.WithContext(ctx)
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return s.cluster.Run(watching) })
	group.Go(func() error { return s.runShard(watching) })
	group.Go(func() error {
		defer stopWatching()
		return s.queue.Run(writing)
	})
	group.Go(func() error {
		defer stopWriting()
		return s.runStages(producing)
	})
	return group.Wait()
}

// runShard waits for the caches, so that a replica takes a share only when it can work on it.
func (s *Server) runShard(ctx context.Context) error {
	if !await(ctx, s.cluster.Loaded) {
		return nil
	}
	return s.share.Run(ctx)
}

func (s *Server) runStages(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, stage := range s.stages {
		group.Go(func() error {
			if err := stage.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", stage.name, err)
			}
			return nil
		})
	}
	if await(ctx, s.share.Ready) {
		s.tracker.Resync()
		s.core.Wait()
		close(s.loaded)
		s.log.Info("ready", "replica", s.options.ReplicaID, "version", s.options.Version)
	}
	<-ctx.Done()
	return group.Wait()
}

// await reports whether condition came true before ctx ended.
func await(ctx context.Context, condition func() bool) bool {
	return wait.PollUntilContextCancel(ctx, loadPoll, true, func(context.Context) (bool, error) { return condition(), nil }) == nil
}

// onSignal runs action, on a goroutine of its own and once the Server is Ready, after
// the handler that it gives to subscribe has been called. Calls in a row count as one. It also
// runs action after resyncPeriod without one, which repairs whatever a missed wake-up has left.
func (s *Server) onSignal(subscribe func(handler func()), action func()) {
	signal := wake.NewSignal()
	subscribe(signal.Raise)
	s.runLoaded("resync", func(ctx context.Context) error {
		for signal.Wait(ctx, resyncPeriod) {
			action()
		}
		return nil
	})
}
