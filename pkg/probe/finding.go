package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// finding is a Result before it has been put into words and timed. Its detail is
// always this package's own text: the text of an error can hold a source port,
// or bytes that the target chose.
type finding struct {
	outcome health.Outcome
	reason  health.Reason
	detail  string
	fault   health.Fault
	// noIPv6 marks a Barred that says only that this host lacks an IPv6 address.
	noIPv6 bool
	// refused marks a Barred whose login should not be tried again soon.
	refused bool
	// badCertificate marks a failure to verify the server.
	badCertificate bool
	// reply is what the target sent, if the attempt is inspected.
	reply string
	role  health.Role
}

func passed(note string) finding {
	return finding{outcome: health.Passed, reason: health.ProbeSucceeded, detail: note}
}

func failed(reason health.Reason, detail string) finding {
	return failedBy(health.Unclear, reason, detail)
}

func failedBy(fault health.Fault, reason health.Reason, detail string) finding {
	return finding{outcome: health.Failed, reason: reason, detail: detail, fault: fault}
}

func unanswered(reason health.Reason, detail string) finding {
	return failedBy(health.Silence, reason, detail)
}

func void(cause string) finding {
	return finding{outcome: health.Void, reason: health.ProberOverloaded, detail: cause}
}

func cancelled() finding { return void("the attempt was cancelled") }

func notAllowed(detail string) finding {
	return finding{outcome: health.Barred, reason: health.AddressNotAllowed, detail: detail}
}

// unusable is the finding for a probe that cannot run as it is, such as one that lacks a file.
func unusable(err error) finding {
	if cause := localCause(err); cause != "" {
		return void(cause)
	}
	return finding{outcome: health.Barred, reason: health.InvalidProbe, detail: err.Error()}
}

func (f finding) result(c *Check, start time.Time, latency time.Duration) health.Result {
	r := health.Result{Outcome: f.outcome, Reason: f.reason, Message: c.passed, Start: start, Latency: latency, Fault: f.fault, Role: f.role}
	switch {
	case f.outcome != health.Passed:
		r.Message = c.String() + ": " + f.detail
	case f.detail != "":
		r.Message += " (" + f.detail + ")"
	}
	return r
}

// connectError is an error from before the connection was up.
type connectError struct {
	error
	ipv6 bool
}

func (e connectError) Unwrap() error { return e.error }

// judge turns the end of an exchange into a finding.
func (a *attempt) judge(note string, err error) finding {
	if err == nil {
		return passed(note)
	}
	if connect, ok := errors.AsType[connectError](err); ok {
		return a.judgeConnect(connect)
	}
	if cause := localCause(err); cause != "" {
		return void(cause)
	}
	if reply, ok := errors.AsType[wire.ReplyError](err); ok {
		return failedBy(reply.Fault, reply.Reason, reply.Detail)
	}
	_, inHandshake := errors.AsType[handshakeError](err)
	switch {
	case isTimeout(err) && inHandshake:
		return a.timedOut("no TLS handshake")
	case isTimeout(err):
		return a.timedOut("no complete reply")
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return unanswered(health.Unreachable, "no route to the host")
	case inHandshake || isTLSError(err):
		return a.judgeTLS(err)
	case isHangUp(err):
		// One text for FIN and RST, since a race decides which of them is seen.
		return failed(health.BadResponse, "the connection was closed before a complete reply")
	default:
		return failed(health.BadResponse, "the reply could not be read")
	}
}

func (a *attempt) judgeConnect(err connectError) finding {
	if err.ipv6 && a.lacksIPv6(err) {
		f := notAllowed("the prober has no IPv6 address")
		f.noIPv6 = true
		return f
	}
	if cause := localCause(err); cause != "" {
		return void(cause)
	}
	switch {
	case isTimeout(err):
		return unanswered(health.Timeout, "no connection within "+a.spec.rules.Timeout.String())
	case errors.Is(err, syscall.ECONNREFUSED):
		return failedBy(health.Refusal, health.ConnectionRefused, "connection refused")
	case isHangUp(err):
		return a.judge("", err.error)
	case errors.Is(err, syscall.ENETUNREACH):
		return unanswered(health.Unreachable, "no route from the prober to that network")
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		return unanswered(health.Unreachable, "a firewall rule or route forbids the connection")
	default:
		return unanswered(health.Unreachable, "no route to the host")
	}
}

// lacksIPv6 reports whether a connect failed for want of an IPv6 address here. With only
// loopback and link-local ones, as a pod in an IPv4 cluster has, there is no route instead.
func (a *attempt) lacksIPv6(err error) bool {
	if !errors.Is(err, syscall.ENETUNREACH) && !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return errors.Is(err, syscall.EAFNOSUPPORT)
	}
	own, _ := a.ownAddresses() // If they cannot be read, the attempt proves nothing either.
	return !slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.To4() == nil && network.IP.IsGlobalUnicast()
	})
}

func (a *attempt) timedOut(what string) finding {
	return failedBy(health.Slowness, health.Timeout, what+" within "+a.spec.rules.Timeout.String())
}

// localCause names the resource that this process ran out of, if err says so.
func localCause(err error) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EMFILE, syscall.ENFILE:
		return "the prober is out of file descriptors"
	case syscall.EADDRNOTAVAIL, syscall.EADDRINUSE:
		return "the prober is out of local ports"
	case syscall.ENOBUFS, syscall.ENOMEM, syscall.ENOSPC:
		return "the prober is out of kernel memory"
	case syscall.EAGAIN:
		return "the prober is out of processes or other kernel resources"
	default:
		return ""
	}
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT)
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
