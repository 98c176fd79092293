package wire

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strconv"
	"strings"
)

// BodyIsBuffered reports whether the whole body is known to have come with the head.
func (h Head) BodyIsBuffered(r *bufio.Reader) bool {
	return !h.chunked && h.Length >= 0 && h.Length <= int64(r.Buffered())
}

// Body returns the body that follows the head in r. Once it has ended, r is at the end of the reply.
func (h Head) Body(r *bufio.Reader) io.Reader {
	switch {
	case h.chunked:
		return &chunks{lines: lineReader{r: r}}
	case h.Length >= 0:
		return io.LimitReader(r, h.Length)
	default:
		return r
	}
}

// chunks reads a chunked body. Unlike net/http's reader it takes lines that end in a bare LF, as curl does.
type chunks struct {
	lines   lineReader
	left    int64
	started bool
	err     error
}

func (c *chunks) Read(p []byte) (n int, err error) {
	if c.err == nil && c.left == 0 {
		c.err = c.next()
	}
	if c.err != nil {
		return 0, c.err
	}
	n, err = c.lines.r.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	c.err = unexpected(err)
	return n, c.err
}

// next moves to the data of the next chunk. After the last it skips the trailers and returns io.EOF.
func (c *chunks) next() error {
	c.lines.left = MaxHead
	line, err := c.lines.next()
	if err == nil && c.started && len(line) == 0 {
		line, err = c.lines.next()
	}
	c.started = true
	if err != nil {
		return unexpected(err)
	}
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimSpace(digits)), 16, 63)
	if err != nil {
		return badResponse("the reply's chunks are malformed")
	}
	for c.left = int64(size); size == 0; {
		line, err = c.lines.next()
		if err != nil {
			return unexpected(err)
		} else if len(line) == 0 {
			return io.EOF
		}
	}
	return nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Decode undoes gzip and deflate, which some servers apply unasked. A body in another
// encoding, or one that only claims to be gzip, is returned as it is.
func Decode(body io.Reader, encoding string) (io.Reader, error) {
	if encoding == "" {
		return body, nil
	}
	// Compressed data can go on for ever and yield nothing.
	r := bufio.NewReader(io.LimitReader(body, 2*MaxContent))
	start, _ := r.Peek(2)
	encoding = strings.ToLower(encoding)
	switch {
	case len(start) < 2:
		return r, nil
	case strings.Contains(encoding, "gzip") && start[0] == 0x1f && start[1] == 0x8b:
		return gzip.NewReader(r)
	case encoding != "deflate":
		return r, nil
	case start[0]&0x0f == 8 && (int(start[0])<<8|int(start[1]))%31 == 0:
		return zlib.NewReader(r)
	default:
		return flate.NewReader(r), nil
	}
}
