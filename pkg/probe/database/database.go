// Package database probes PostgreSQL, MySQL and Redis, with a login or without one.
package database

import (
	"context"
	"io"
	"net"
	"net/netip"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/socket"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

const (
	defaultUser = "pilot-status"
	// maxDatabaseBytes bounds what one attempt reads, certificates included.
	maxDatabaseBytes = 256 << 10
)

// attempt gives a dial.Attempt the steps that all databases share.
type attempt struct{ *dial.Attempt }

// database opens a connection for talk, and closes it unless the server still owes an answer.
func (a attempt) database(ctx context.Context, to netip.AddrPort, talk func(*databaseConn) dial.Finding) dial.Finding {
	v := a.ServerKey(to)
	pending := dial.State[backlogs](a.Prober)
	if f, waiting := pending.standing(v, a.Spec.Timing); waiting {
		return f
	}
	conn, err := a.connectDatabase(ctx, to)
	if err != nil {
		f := a.Judge(err)
		if f.Outcome == health.Failed && ctx.Err() == nil {
			pending.drop(v, nil)
		}
		return f
	}
	f := conn.use(ctx, a, talk)
	if conn.mayBeDelayed && a.hangsForNewUser(ctx, to) {
		f = a.TimedOut("no complete reply")
	}
	if conn.timedOut {
		socket.KeepAlive(conn.Conn, net.KeepAliveConfig{Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}) // so that the connection ends if the host does
		pending.add(v, conn.Conn, f)
	} else {
		pending.drop(v, nil)
		if !conn.keepable(ctx, f) || !a.KeepLink(conn) {
			conn.Release()
		}
	}
	if ctx.Err() != nil {
		return dial.Cancelled()
	}
	return f
}

// connectDatabase returns a connection that outlives ctx.
func (a attempt) connectDatabase(ctx context.Context, to netip.AddrPort) (*databaseConn, error) {
	dialing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	conn, err := a.Connect(dialing, to, false, nil)
	if err != nil {
		return nil, err
	}
	return &databaseConn{Conn: conn, to: to}, nil
}

// databaseConn is the TCP connection to a database.
type databaseConn struct {
	net.Conn
	to      netip.AddrPort
	secured net.Conn // set once TLS is on
	session session  // set once a login has succeeded
	// spoiled is set when a reply may still be on its way.
	spoiled bool
	// What follows is about the attempt that uses the connection now.
	read     int
	timedOut bool
	// mayBeDelayed is set if the finding excuses a MySQL login that ran out of time.
	mayBeDelayed bool
}

// use runs talk until the attempt's deadline or the end of ctx.
func (c *databaseConn) use(ctx context.Context, a attempt, talk func(*databaseConn) dial.Finding) dial.Finding {
	c.read = 0
	c.timedOut = false
	_ = c.SetDeadline(a.Deadline) // If it is closed, the first read says so.
	defer context.AfterFunc(ctx, func() { _ = c.SetDeadline(time.Unix(1, 0)) })()
	defer a.Spent(&a.Timings.Reply, a.StepStart())
	return talk(c)
}

func (c *databaseConn) Read(p []byte) (int, error) {
	if c.read > maxDatabaseBytes {
		return 0, wire.ReplyError{Reason: health.BadResponse, Detail: "the reply is too long"}
	}
	n, err := c.Conn.Read(p)
	c.read += n
	c.timedOut = dial.IsTimeout(err)
	return n, err
}

// keepable reports whether the connection could take another attempt after this finding.
func (c *databaseConn) keepable(ctx context.Context, f dial.Finding) bool {
	return c.session != nil && !c.spoiled && f.Outcome == health.Passed && f.Detail == "" && ctx.Err() == nil
}

// Probe makes a later attempt on a kept session.
func (c *databaseConn) Probe(ctx context.Context, base *dial.Attempt) (f dial.Finding, again bool) {
	a := attempt{base}
	f = c.use(ctx, a, a.ask)
	// After SIGTERM, PostgreSQL refuses new sessions and serves the old ones until they end.
	if postgres, ok := a.Spec.Action.(*postgresAction); ok && f.Outcome == health.Passed {
		if greeting := a.greet(ctx, c.to, postgres); greeting.Outcome != health.Passed {
			return greeting, false
		}
	}
	return f, c.keepable(ctx, f)
}

func (c *databaseConn) Release() {
	if c.session != nil {
		c.session.quit()
	}
	if c.secured != nil {
		_ = c.secured.Close()
	}
	_ = c.Close()
}

// upgrade returns what starts TLS on a connection, or nil if the probe wants none.
func (a attempt) upgrade(conn *databaseConn) wire.Upgrade {
	if !a.Spec.TLS.Enabled {
		return nil
	}
	return func() (_ io.ReadWriter, err error) {
		conn.secured, err = a.Handshake(conn, a.TLSConfig())
		a.Timings.Reply -= a.Timings.TLS // the handshake falls inside the exchange
		return conn.secured, err
	}
}

// driverConn is a connection as a driver sees it. Its deadline and its end stay with the
// attempt. A driver closes it, or sets a deadline, only when it gives the connection up, and
// may go on from there on another goroutine. From then on it reaches nothing.
type driverConn struct {
	relay   wire.Relay
	unread  []byte
	givenUp atomic.Bool
	// err is what ended the connection, which drivers do not pass on.
	err atomic.Error
}

// do takes a step unless the connection has ended.
func (c *driverConn) do(step func() error) error {
	if c.givenUp.Load() {
		return net.ErrClosed
	}
	err := c.err.Load()
	if err == nil {
		err = step()
	}
	if err != nil {
		c.err.Store(err)
	}
	return err
}

func (c *driverConn) Read(p []byte) (n int, err error) {
	err = c.do(func() (err error) {
		if len(c.unread) == 0 {
			c.unread, err = c.relay.Receive()
		}
		return err
	})
	if err == nil {
		n = copy(p, c.unread)
		c.unread = c.unread[n:]
	}
	return n, err
}

func (c *driverConn) Write(p []byte) (int, error) {
	if err := c.do(func() error { return c.relay.Send(p) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *driverConn) Close() error {
	c.givenUp.Store(true)
	return nil
}

func (c *driverConn) SetDeadline(time.Time) error      { return c.Close() }
func (c *driverConn) SetReadDeadline(time.Time) error  { return c.Close() }
func (c *driverConn) SetWriteDeadline(time.Time) error { return c.Close() }
func (c *driverConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (c *driverConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
