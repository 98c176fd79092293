package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// offPoll is how often a resource that is off is asked for again.
	offPoll = 5 * time.Second
	// awayPoll is how often an API server that does not answer is asked again.
	awayPoll       = time.Second
	maxRelist      = 30 * time.Second
	requestTimeout = 10 * time.Second
	// goneAfter is how long a resource with cached objects must be missing to count as gone. A
	// server that is starting can answer 404 for it, whereas a CRD's end deletes its objects first.
	goneAfter = time.Minute
)

// follower keeps one namespace's objects in a cache. client-go's reflector cannot do that job:
// it waits for minutes on a watch that has stalled, resumes from a version that a restored etcd
// has not reached, lists again after a watch that is cut early, and holds all pages of a list
// before any is trimmed. A wrapper that mends the first of these is as long as this.
type follower[T Object] struct {
	progress
	cache  *Cache[T]
	source cache.ListerWatcherWithContext
	log    *slog.Logger

	// version is where the next watch starts. If it is empty, all objects must be read.
	version string
	// resumeBy is when the next watch must be open, and gap is set if one has been late since the last list.
	resumeBy time.Time
	gap      bool
	// listedAt is when the last list began.
	listedAt time.Time
	// whole is the cache's keepsAll at the last list.
	whole bool
	// stalls counts the watches that stalled, and costly those, the gaps and the lists that failed,
	// since a watch last worked.
	stalls, costly int
	missingSince   time.Time
}

func newFollower[T Object](c *Cache[T], namespace string, source cache.ListerWatcherWithContext) *follower[T] {
	log := c.cluster.log.With("resource", c.name())
	if namespace != metav1.NamespaceAll {
		log = log.With("namespace", namespace)
	}
	return &follower[T]{progress: progress{resource: c.name(), namespace: namespace}, cache: c, source: source, log: log}
}

// run follows the resource for as long as it can be read. Once objects have been read they
// are kept through any trouble but the end of the resource itself.
func (f *follower[T]) run(ctx context.Context) error {
	for {
		// Asking for one object tells whether the resource can be read, and how far the server's versions have come.
		_, position, err := f.page(ctx, metav1.ListOptions{Limit: 1}, requestTimeout)
		f.noteRefusal(err)
		pause := offPoll
		switch gone := f.isGone(ctx, err); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			f.cache.cluster.reached()
			pause = f.follow(ctx, position.GetResourceVersion())
		case f.cache.required && f.state() == Loading && isDenial(err):
			return fmt.Errorf("cannot read %s: %w", f.cache.name(), err)
		case gone, apierrors.IsForbidden(err) && f.state() != Live:
			f.switchOff(err)
		case apierrors.IsNotFound(err):
			f.cache.cluster.watchFailures.Do(func() {
				f.log.Warn("the API server answers 404 for a resource that it is expected to serve; retrying")
			})
			f.version, pause = "", awayPoll
		default:
			f.cache.cluster.missed(err)
			pause = awayPoll
			// The server may come back from a backup, and be past our version by the time we ask.
			if !apierrors.IsTooManyRequests(err) {
				f.version = ""
			}
		}
		if !wake.Sleep(ctx, pause) {
			return nil
		}
	}
}

// follow lists if it must, and watches until something goes wrong. It returns how long to pause.
func (f *follower[T]) follow(ctx context.Context, serverVersion string) time.Duration {
	if f.state() == Off {
		f.log.Info("the resource can be read now; its feature is on")
		f.lostAt.Store(time.Now())
		f.setState(Loading)
	}
	if api.Older(serverVersion, f.version) {
		f.log.Warn("the API server has gone back to an older version, as after a restore of etcd; reading all objects again")
		f.version = ""
	}
	if f.version == "" {
		if err := f.list(ctx); err != nil {
			f.complain(ctx, err)
			return f.backOff()
		}
	}
	started := time.Now()
	err := f.watch(ctx)
	var status apierrors.APIStatus
	switch {
	case errors.Is(err, errStalled):
		f.log.Warn("a watch has stalled; reading all objects again")
		f.version = ""
		f.stalls++
		return f.backOff()
	case errors.Is(err, errGap):
		f.version = ""
		return f.backOff()
	case err == nil:
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		f.version = ""
	case errors.Is(err, errUnanswered), errors.As(err, &status) && !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
		f.complain(ctx, err)
	default:
		f.complain(ctx, err)
		f.version = ""
	}
	return awayPoll - time.Since(started)
}

// backOff returns the pause before a list, which is costly to repeat.
func (f *follower[T]) backOff() time.Duration {
	f.costly++
	return backoff.Delay(f.costly, awayPoll, maxRelist)
}

// noteRefusal takes the error of a list or a watch, and keeps what it says of our permission.
func (f *follower[T]) noteRefusal(err error) {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		f.forbidden.Store(apierrors.IsForbidden(err))
	}
}

func (f *follower[T]) complain(ctx context.Context, err error) {
	f.noteRefusal(err)
	if ctx.Err() == nil && !apierrors.IsNotFound(err) {
		f.cache.cluster.watchFailures.Do(func() { f.log.Warn("a watch failed and is being retried", "error", err) })
	}
}

func (f *follower[T]) setState(state State) {
	f.cache.notifying.Lock()
	defer f.cache.notifying.Unlock()
	f.reached.Store(uint32(state))
	for _, handler := range f.cache.stateHandlers {
		handler()
	}
}

func (f *follower[T]) switchOff(err error) {
	if f.state() == Off {
		return
	}
	cause := "the API server does not serve the resource" + api.CRDHint(f.cache.resource.Group)
	if apierrors.IsForbidden(err) {
		cause = "this account may not list the resource"
	}
	f.log.Warn("a feature is off until its resource can be read", "cause", cause)
	f.version = ""
	f.setState(Off)
	f.retain(nil)
}

// isGone reports whether err shows that the resource does not exist. A 404 alone does not, and
// to take it for "no objects" would lift a group's drain.
func (f *follower[T]) isGone(ctx context.Context, err error) bool {
	if !apierrors.IsNotFound(err) {
		f.missingSince = time.Time{}
		return false
	}
	if f.missingSince.IsZero() {
		f.missingSince = time.Now()
	}
	long := time.Since(f.missingSince) >= goneAfter
	if f.state() == Off || long && !f.cache.required {
		return true
	}
	if !long && len(f.cache.List(f.namespace)) > 0 {
		return false
	}
	served, known := f.cache.cluster.served(ctx, f.cache.resource.GroupVersion())
	// Istio installs the required resources together, so beside entries each is more likely late than absent.
	late := f.cache.required && !long && slices.Contains(served, api.KindEntry.Info().Resource.Resource)
	return known && !late && !slices.Contains(served, f.cache.resource.Resource)
}

// isDenial reports whether err is about who we are, which waiting does not change.
func isDenial(err error) bool {
	var untrusted *tls.CertificateVerificationError
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || errors.As(err, &untrusted)
}

func (c *Cluster) missed(err error) {
	if !c.away.Swap(true) {
		c.log.Warn("cannot read from the API server; retrying", "server", c.Config.Host, "error", err)
	}
}

func (c *Cluster) reached() {
	if c.away.Swap(false) {
		c.log.Info("the API server answers again")
	}
}
