package ads

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pkg/meshcert"
)

const (
	// A token that passed is believed for acceptedFor. While it cannot be reviewed again
	// it is believed for up to fallbackFor, so that an agent can reconnect during an
	// outage of the API server. Neither reaches past the token's expiry.
	acceptedFor = 2 * time.Minute
	fallbackFor = 24 * time.Hour
	refusedFor  = 10 * time.Second

	// expiredAnswer is what the API server says only after the signature, the issuer and
	// the audience have passed. It must come first, since other errors quote the token. The
	// errors of a managed cluster's own authenticators follow it.
	expiredAnswer = "[invalid bearer token, service account token has expired"

	rememberedTokens = 100_000
	parallelReviews  = 16
	reviewTimeout    = 5 * time.Second
)

// Review asks the API server who holds a token. It is the Create of a TokenReview client.
type Review func(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error)

// tokens authenticates bearer tokens, and remembers the answers by the tokens' hashes.
type tokens struct {
	review    Review
	audiences []string
	slots     *semaphore.Weighted
	// The two are apart so that a flood of bad tokens cannot push the good ones out.
	accepted, refused *cache.LRUExpireCache
	reviews           *prometheus.CounterVec
	log               *slog.Logger
	complaints        rate.Sometimes
}

type tokenHash [sha256.Size]byte

type acceptance struct {
	caller api.Caller
	at     time.Time
}

func newTokens(review Review, audiences []string, log *slog.Logger) *tokens {
	return &tokens{
		log:        log,
		complaints: rate.Sometimes{Interval: 10 * time.Second},
		review:     review,
		audiences:  audiences,
		slots:      semaphore.NewWeighted(parallelReviews),
		accepted:   cache.NewLRUExpireCache(rememberedTokens),
		refused:    cache.NewLRUExpireCache(rememberedTokens / 10),
		reviews: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "pilot_status_token_reviews_total",
			Help: "TokenReviews sent to the API server, by result: accepted, refused or failed.",
		}, []string{"result"}),
	}
}

func (t *tokens) authenticate(ctx context.Context, token string) (api.Caller, error) {
	hash := tokenHash(sha256.Sum256([]byte(token)))
	caller, err := t.decide(ctx, hash, token)
	if status.Code(err) == codes.Unavailable {
		if earlier, ok := t.lastAcceptance(hash); ok {
			return earlier.caller, nil
		}
	}
	return caller, err
}

func (t *tokens) decide(ctx context.Context, hash tokenHash, token string) (api.Caller, error) {
	if caller, known, err := t.recall(hash); known {
		return caller, err
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if t.slots.Acquire(ctx, 1) != nil {
		return api.Caller{}, status.Error(codes.Unavailable, "too many tokens are waiting to be reviewed")
	}
	defer t.slots.Release(1)
	// A fleet often shares one token, which has then been reviewed during the wait.
	if caller, known, err := t.recall(hash); known {
		return caller, err
	}

	answer, err := t.review(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: t.audiences},
	}, metav1.CreateOptions{})
	if err != nil {
		t.reviews.WithLabelValues("failed").Inc()
		return api.Caller{}, t.unreviewed(err)
	}
	claims := meshcert.ClaimsOf(token)
	if err := t.refusal(answer.Status, claims); err != nil {
		t.reviews.WithLabelValues("refused").Inc()
		t.accepted.Remove(hash)
		t.refused.Add(hash, err, refusedFor)
		return api.Caller{}, err
	}
	t.reviews.WithLabelValues("accepted").Inc()
	caller := callerOfUser(answer.Status.User.Username, answer.Status.User.Groups)
	caller.Credential = credentialOf(claims)
	life := acceptedFor
	if expires := caller.Credential.Expires; !expires.IsZero() {
		life = min(time.Until(expires), fallbackFor)
	}
	t.accepted.Add(hash, acceptance{caller, time.Now()}, life)
	return caller, nil
}

// unreviewed keeps the API server's words for the log: the caller is still a stranger.
func (t *tokens) unreviewed(err error) error {
	t.complaints.Do(func() { t.log.Warn("cannot review a token", "error", err) })
	if apierrors.IsForbidden(err) {
		return status.Error(codes.Unavailable, "the token cannot be reviewed: this server may not create TokenReviews")
	}
	return status.Error(codes.Unavailable, "the token cannot be reviewed: the API server gave no answer")
}

func (t *tokens) refusal(answer authenticationv1.TokenReviewStatus, claims meshcert.Claims) error {
	wanted := func(audience string) bool { return slices.Contains(t.audiences, audience) }
	switch {
	case !answer.Authenticated && strings.HasPrefix(answer.Error, expiredAnswer):
		caller := callerOfUser(claims.Subject, nil)
		caller.Credential = credentialOf(claims)
		return outdatedError{caller}
	case !answer.Authenticated && answer.Error != "":
		return status.Errorf(codes.Unauthenticated, "the token is refused: %s", api.Clean(answer.Error))
	case !answer.Authenticated:
		return status.Error(codes.Unauthenticated, "the token is refused: the API server does not know it")
	case !slices.ContainsFunc(answer.Audiences, wanted): // Some authenticators ignore audiences.
		return status.Errorf(codes.Unauthenticated, "the token is refused: it is not for the audience %q", t.audiences)
	default:
		return nil
	}
}

// recall returns a recent answer, if there is one.
func (t *tokens) recall(hash tokenHash) (caller api.Caller, known bool, err error) {
	if earlier, ok := t.lastAcceptance(hash); ok && time.Since(earlier.at) < acceptedFor {
		return earlier.caller, true, nil
	}
	value, _ := t.refused.Get(hash)
	err, known = value.(error)
	return api.Caller{}, known, err
}

func (t *tokens) lastAcceptance(hash tokenHash) (acceptance, bool) {
	value, _ := t.accepted.Get(hash)
	earlier, ok := value.(acceptance)
	return earlier, ok
}

func credentialOf(c meshcert.Claims) api.Credential {
	if c.Expiry == 0 {
		return api.Credential{Kind: "token"}
	}
	return api.Credential{Kind: "token", Issued: time.Unix(c.Issued, 0), Expires: time.Unix(c.Expiry, 0)}
}
