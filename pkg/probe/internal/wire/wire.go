// Package wire speaks just enough of each protocol to judge a server.
//
// It knows nothing of sockets or time. Every function reads a bounded number of
// bytes into bounded memory, and returns either an I/O error as it came or one of
// this package's, none of which holds text that the server sent.
package wire

import (
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	// MaxHead bounds the status lines and headers of an HTTP reply. It is curl's figure.
	MaxHead = 300 << 10
	// MaxContent bounds what is read of an HTTP body, after decompression.
	MaxContent = 256 << 10
	// MaxBody bounds what is read of any other reply or message.
	MaxBody = 10 << 10
)

// ReplyError is a reply that fails the probe.
type ReplyError struct {
	Reason health.Reason
	Detail string
	Fault  health.Fault
}

func (e ReplyError) Error() string { return e.Detail }

func badResponse(detail string) error { return ReplyError{Reason: health.BadResponse, Detail: detail} }

func notServing(detail string) error {
	return ReplyError{Reason: health.NotServing, Detail: detail, Fault: health.SaysDown}
}

// Upgrade starts TLS on the connection in use. Nil means that none is wanted.
type Upgrade func() (io.ReadWriter, error)

var errNoTLS = ReplyError{Reason: health.TLSError, Detail: "the server does not offer TLS"}

// ErrTooLong means that Gather has reached its limit.
var ErrTooLong = errors.New("the reply is over the limit")

// Gather reads up to limit bytes, until enough says so. Otherwise it returns what it has
// with the reader's error, io.EOF included, or with ErrTooLong.
func Gather(r io.Reader, limit int, enough func(sofar []byte) bool) ([]byte, error) {
	var content []byte
	for len(content) <= limit {
		content = slices.Grow(content, 512)
		n, err := r.Read(content[len(content):min(cap(content), limit+1)])
		content = content[:len(content)+n]
		if n > 0 && enough(content[:min(len(content), limit)]) {
			return content[:min(len(content), limit)], nil
		}
		if err != nil && len(content) <= limit {
			return content, err
		}
	}
	return content[:limit], ErrTooLong
}

// Drain discards up to MaxContent bytes, and reports whether that was all.
func Drain(r io.Reader) bool {
	_, err := io.CopyN(io.Discard, r, MaxContent)
	return errors.Is(err, io.EOF)
}

// IsHangUp reports whether the other side closed or reset the connection.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
