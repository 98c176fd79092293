package gateways

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/kube"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// The Secrets are read and not watched, so that the grant is only get and patch, by name.
	readEvery = 5 * time.Second
	// yieldFor is how long a Secret is left to a controller that has put its label back.
	yieldFor = 10 * time.Minute
)

// switches keeps the listed remote Secrets as this replica's gateways want them.
type switches struct {
	options *Options
	// changed is called after each reading of a Secret, with the gateways that keep it off.
	changed   func(withdrawnBy []api.Key)
	wake      wake.Signal
	withdrawn *prometheus.GaugeVec

	mu      sync.Mutex
	secrets map[string]reading
	wishes  map[api.Key]*wish
}

// reading is the last that was learned of a Secret.
type reading struct {
	kube.RemoteSecret
	// problem completes a sentence about a Secret that cannot be switched.
	problem  string
	writable bool
	// askedAt is when the last request began that the API server answered.
	askedAt time.Time
}

// wish is what one gateway wants: the named Secret off, and no other. The name may be empty.
type wish struct {
	secret     string
	granted    bool
	yieldUntil time.Time
}

func newSwitches(options *Options, changed func([]api.Key)) *switches {
	withdrawn := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "pilot_status_cluster_withdrawn",
		Help: "1 while pilot-status keeps the remote cluster of a listed Secret switched off.",
	}, []string{"secret"})
	return &switches{options: options, changed: changed, wake: wake.NewSignal(), withdrawn: withdrawn, secrets: map[string]reading{}, wishes: map[api.Key]*wish{}}
}

// want has the named Secret switched off for a gateway, and any other that it keeps off switched on.
func (s *switches) want(gateway api.Key, secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	needless := secret == ""
	for _, known := range s.secrets {
		needless = needless && !slices.Contains(known.WithdrawnBy, gateway)
	}
	switch last := s.wishes[gateway]; {
	case needless:
		delete(s.wishes, gateway)
	case last == nil || last.secret != secret:
		s.wishes[gateway] = &wish{secret: secret}
		s.wake.Raise()
	}
}

// leave gives up the say over what a gateway keeps off.
func (s *switches) leave(gateway api.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.wishes, gateway)
}

// lists reports whether the operator lets a gateway switch a Secret.
func (s *switches) lists(gateway api.Key, secret string) bool {
	return gateway.Namespace == s.options.SecretNamespace && slices.Contains(s.options.RemoteSecrets, secret)
}

// readSince reports whether a listed Secret has been asked for since a time, and has that done if not.
func (s *switches) readSince(secret string, since time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secrets[secret].askedAt.Before(since) {
		s.wake.Raise()
		return false
	}
	return true
}

// state reports whether a Secret is off for a gateway, and why it cannot be switched, if it cannot.
func (s *switches) state(gateway api.Key, secret string) (withdrawn bool, problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.secrets[secret]
	switch w := s.wishes[gateway]; {
	case gateway.Namespace != s.options.SecretNamespace:
		return false, "can be switched only by a gateway in namespace " + s.options.SecretNamespace
	case !s.lists(gateway, secret):
		return false, "is not listed in --remote-secrets (the chart's remoteSecrets)"
	case w != nil && time.Now().Before(w.yieldUntil):
		return false, "had its label put back by another controller, and is left alone for ten minutes"
	default:
		return slices.Contains(known.WithdrawnBy, gateway), known.problem
	}
}

func (s *switches) run(ctx context.Context) error {
	for {
		for _, name := range s.options.RemoteSecrets {
			s.sync(ctx, name)
		}
		if !s.wake.Wait(ctx, readEvery) {
			return nil
		}
	}
}

func (s *switches) sync(ctx context.Context, name string) {
	s.mu.Lock()
	known := s.secrets[name]
	s.mu.Unlock()

	askedAt := time.Now()
	client := s.options.Secrets
	secret, err := client.Get(ctx, types.NamespacedName{Namespace: s.options.SecretNamespace, Name: name})
	if err == nil {
		known.RemoteSecret = secret
	}
	if err == nil && !known.writable {
		err = client.MayPatch(ctx, secret.NamespacedName)
	}
	if err == nil {
		secret, err = client.Set(ctx, secret, s.plan(secret))
	}
	switch {
	case err == nil:
		s.plan(secret) // It notes what has just been granted.
		known = reading{RemoteSecret: secret, writable: true}
		if !secret.On && len(secret.WithdrawnBy) == 0 {
			known.problem = "was switched off by someone else: it lacks the label " + api.MultiCluster + "=true"
		}
	case apierrors.IsConflict(err):
		s.wake.Raise()
		return
	case apierrors.IsNotFound(err):
		known = reading{problem: "does not exist"}
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsInternalError(err):
		// An admission webhook's own words might quote the Secret.
		known = reading{RemoteSecret: known.RemoteSecret, problem: "cannot be read or patched by pilot-status (" + string(apierrors.ReasonForError(err)) + ")"}
	default:
		return // The next round tries again.
	}
	known.askedAt = askedAt

	s.mu.Lock()
	s.secrets[name] = known
	s.mu.Unlock()
	s.withdrawn.WithLabelValues(name).Set(float64(min(len(known.WithdrawnBy), 1)))
	s.changed(known.WithdrawnBy)
}

// plan returns the gateways for which a Secret should be off. Those of other replicas stay as they are.
func (s *switches) plan(secret kube.RemoteSecret) []api.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	by := slices.Clone(secret.WithdrawnBy)
	for gateway, w := range s.wishes {
		at := slices.Index(by, gateway)
		wanted := w.secret == secret.Name
		switch {
		case !api.MayWrite(s.options.Share, api.Placement{Key: gateway}), !wanted && at < 0:
		case !wanted:
			by = slices.Delete(by, at, at+1)
		case at >= 0:
			w.granted = true
		case w.granted:
			w.granted = false
			w.yieldUntil = time.Now().Add(yieldFor)
		case time.Now().After(w.yieldUntil):
			by = append(by, gateway)
		}
	}
	return by
}
