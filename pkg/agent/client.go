package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"go.uber.org/atomic"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pilot-status/pilot-status/pkg/backoff"
	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/wake"
)

const (
	// The longest pause between streams stays well within the server's grace period.
	shortestPause = 250 * time.Millisecond
	longestPause  = 8 * time.Second
	// stopWithin bounds the time from the end of Run's context to its return.
	stopWithin = 3 * time.Second
)

// ClientOptions configure a Client.
type ClientOptions struct {
	// Server is the host and port of pilot-status or istiod.
	Server      string
	Credentials Credentials
	Workload    Workload
	// Log may be nil.
	Log *slog.Logger
}

// Client keeps a stream to the server open and sends it the reports that it is given.
// Each has its own connection, and a process may run thousands.
type Client struct {
	server   string
	identity *identity
	node     *corev3.Node
	log      *slog.Logger
	// dial is replaced in tests. Nil means gRPC's own.
	dial func(context.Context, string) (net.Conn, error)
	// latest is nil until the first report, and unsent is raised while the stream has yet to send it.
	latest atomic.Pointer[health.Verdict]
	unsent wake.Signal
}

// NewClient returns a Client. It fails for options that could never work, and for
// credentials that cannot be read.
func NewClient(options ClientOptions) (*Client, error) {
	host, port, _ := net.SplitHostPort(options.Server)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
		return nil, fmt.Errorf("the server must be HOST:PORT, not %q", options.Server)
	}
	node, err := options.Workload.node()
	if err != nil {
		return nil, err
	}
	c := &Client{server: options.Server, node: node, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)), unsent: wake.NewSignal()}
	if c.identity, err = newIdentity(options.Credentials, host, c.log); err != nil {
		return nil, err
	}
	return c, nil
}

// Report sends a verdict's status and, if it is Unhealthy, its message: the protocol
// has no room for more. It never blocks. Earlier reports may be dropped in its favour.
func (c *Client) Report(verdict health.Verdict) {
	if verdict.Status != health.Undecided {
		c.send(verdict)
	}
}

// send also takes an Undecided verdict, whose message says why the agent cannot tell.
func (c *Client) send(verdict health.Verdict) {
	c.latest.Store(&verdict)
	c.unsent.Raise()
}

// Run reports until ctx ends, through any refusal or outage. It then has three seconds
// to deliver the latest report, on a new stream if need be. Call it once.
func (c *Client) Run(ctx context.Context) error {
	// Streams run under lingering, which ends a little later than ctx.
	lingering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer giveUp()
	if c.identity.issued != nil {
		background.Go(func() { c.identity.issued.Run(ctx) })
	}
	context.AfterFunc(ctx, func() { time.AfterFunc(stopWithin, giveUp) })

	var complaint string
	for failures := 1; ; failures++ {
		last := ctx.Err() != nil
		accepted, err := c.stream(lingering, ctx.Done())
		if err == nil {
			return nil
		}
		if last || lingering.Err() != nil {
			c.log.Warn("the last report may not have arrived", "server", c.server, "cause", status.Convert(err).Message())
			return nil
		}
		if accepted {
			failures = 1
			complaint = ""
		}
		pause := backoff.Delay(failures, shortestPause, longestPause)
		if code := status.Code(err); code == codes.Aborted || code == codes.AlreadyExists {
			pause = longestPause // Another agent has the entry, and haste would only start a fight.
		}
		level := slog.LevelDebug
		if err.Error() != complaint {
			level = slog.LevelWarn
			complaint = err.Error()
		}
		c.log.Log(ctx, level, "cannot report; retrying", "server", c.server, "code", status.Code(err).String(), "cause", status.Convert(err).Message())
		wake.Sleep(ctx, backoff.Jitter(pause))
	}
}
