package dial

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// Finding is a Result before it has been put into words and timed. Its detail is
// always this package's own text: the text of an error can hold a source port,
// or bytes that the target chose.
type Finding struct {
	Outcome health.Outcome
	Reason  health.Reason
	Detail  string
	fault   health.Fault
	// noIPv6 marks a Barred that says only that this host lacks an IPv6 address.
	noIPv6 bool
	// partial is health.Result.Partial.
	partial bool
	// unheard marks a pass for which the server only accepted, and denied the hold of Denied.
	unheard, denied bool
	// Refused marks a Barred whose login should not be tried again soon.
	Refused bool
	// BadCertificate marks a failure to verify the server.
	BadCertificate bool
	// Reply is what the target sent, if the attempt is inspected.
	Reply string
	Claim health.Claim
}

// Passed is a pass, with a note that may be empty.
func Passed(note string) Finding {
	return Finding{Outcome: health.Passed, Reason: health.ProbeSucceeded, Detail: note}
}

// Failed is a failure whose Fault is Unclear.
func Failed(reason health.Reason, detail string) Finding {
	return FailedBy(health.Unclear, reason, detail)
}

// FailedBy is a failure with a known Fault.
func FailedBy(fault health.Fault, reason health.Reason, detail string) Finding {
	return Finding{Outcome: health.Failed, Reason: reason, Detail: detail, fault: fault}
}

func unanswered(reason health.Reason, detail string) Finding {
	return FailedBy(health.Silence, reason, detail)
}

// Void is an attempt that the prober's own trouble has spoiled.
func Void(cause string) Finding {
	return Finding{Outcome: health.Void, Reason: health.ProberOverloaded, Detail: cause}
}

// Cancelled is an attempt whose context ended first.
func Cancelled() Finding { return Void("the attempt was cancelled") }

// NotAllowed is the hold for an address that may not be dialled.
func NotAllowed(detail string) Finding {
	return Finding{Outcome: health.Barred, Reason: health.AddressNotAllowed, Detail: detail}
}

// Unusable is the finding for a probe that cannot run as it is, such as one that lacks a file.
func Unusable(err error) Finding {
	if cause := LocalCause(err); cause != "" {
		return Void(cause)
	}
	return Finding{Outcome: health.Barred, Reason: health.InvalidProbe, Detail: err.Error()}
}

func (f Finding) result(c *spec.Check, start time.Time, latency time.Duration) health.Result {
	r := health.Result{Outcome: f.Outcome, Reason: f.Reason, Message: c.PassMessage(), Start: start, Latency: latency, Fault: f.fault, Claim: f.Claim, Partial: f.partial}
	switch {
	case f.Outcome != health.Passed:
		r.Message = c.String() + ": " + f.Detail
	case f.Detail != "":
		r.Message += " (" + f.Detail + ")"
	}
	return r
}

// connectError is an error from before the connection was up.
type connectError struct {
	error
	ipv6 bool
}

func (e connectError) Unwrap() error { return e.error }

// Judge turns the end of an exchange into a finding.
func (a *Attempt) Judge(err error) Finding {
	if err == nil {
		return Passed("")
	}
	if note, ok := errors.AsType[wire.HarmlessError](err); ok {
		return Passed(string(note))
	}
	if _, ok := errors.AsType[wire.InconclusiveError](err); ok {
		return Unusable(err)
	}
	if connect, ok := errors.AsType[connectError](err); ok {
		return a.judgeConnect(connect)
	}
	if cause := LocalCause(err); cause != "" {
		return Void(cause)
	}
	if reply, ok := errors.AsType[wire.ReplyError](err); ok {
		return FailedBy(reply.Fault, reply.Reason, reply.Detail)
	}
	_, inHandshake := errors.AsType[HandshakeError](err)
	switch {
	case IsTimeout(err) && inHandshake:
		return a.TimedOut("no TLS handshake")
	case IsTimeout(err):
		return a.TimedOut("no complete reply")
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return unanswered(health.Unreachable, "no route to the host")
	case inHandshake || isTLSError(err):
		return a.judgeTLS(err)
	case wire.IsHangUp(err):
		// One text for FIN and RST, since a race decides which of them is seen.
		return Failed(health.BadResponse, "the connection was closed before a complete reply")
	default:
		return Failed(health.BadResponse, "the reply could not be read")
	}
}

func (a *Attempt) judgeConnect(err connectError) Finding {
	if err.ipv6 && a.lacksIPv6(err) {
		f := NotAllowed("the prober has no IPv6 address")
		f.noIPv6 = true
		return f
	}
	if cause := LocalCause(err); cause != "" {
		return Void(cause)
	}
	switch {
	case IsTimeout(err):
		return unanswered(health.Timeout, "no connection within "+a.Spec.Timing.Timeout.String())
	case errors.Is(err, syscall.ECONNREFUSED):
		return FailedBy(health.Refusal, health.ConnectionRefused, "connection refused")
	case wire.IsHangUp(err):
		return a.Judge(err.error)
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
func (a *Attempt) lacksIPv6(err error) bool {
	if !errors.Is(err, syscall.ENETUNREACH) && !errors.Is(err, syscall.EADDRNOTAVAIL) {
		return errors.Is(err, syscall.EAFNOSUPPORT)
	}
	own, _ := a.OwnAddresses() // If they cannot be read, the attempt proves nothing either.
	return !slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.To4() == nil && network.IP.IsGlobalUnicast()
	})
}

// TimedOut is the failure of a target that accepted the connection and was too slow.
func (a *Attempt) TimedOut(what string) Finding {
	return FailedBy(health.Slowness, health.Timeout, what+" within "+a.Spec.Timing.Timeout.String())
}

// LocalCause names the resource that this process ran out of, if err says so.
func LocalCause(err error) string {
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

// IsTimeout reports whether a deadline of any kind has passed.
func IsTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT)
}
