package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"
)

// Head is what a probe needs from the head of an HTTP/1 reply.
type Head struct {
	Status int
	// Location is set only for a status that redirects.
	Location string
	// Encoding says how the body is compressed.
	Encoding string
	// KeepAlive means that the server keeps the connection open, and the end of the reply can be told.
	KeepAlive bool
	// Length is that of the body, or -1 if the head gives none.
	Length int64

	chunked bool
	closes  bool
}

// ReadHead reads up to the body of the final reply, past any 1xx ones. It stands in for
// http.ReadResponse, which refuses replies that curl takes, such as those with a malformed
// header or an unusual Transfer-Encoding. It allocates nothing for a usual reply.
func ReadHead(r *bufio.Reader, method string) (Head, error) {
	lines := lineReader{r: r, left: MaxHead}
	for {
		head, err := readOneHead(&lines, method)
		if err != nil || head.Status >= http.StatusOK || head.Status == http.StatusSwitchingProtocols {
			return head, err
		}
	}
}

func readOneHead(lines *lineReader, method string) (Head, error) {
	// A server of another protocol may never send a line break.
	if start, err := lines.r.Peek(1); err != nil {
		return Head{}, err
	} else if start[0] != 'H' && start[0] != 'h' {
		return Head{}, notHTTP()
	}
	line, err := lines.next()
	if err != nil {
		return Head{}, err
	}
	head := Head{Status: parseStatus(line), Length: -1, KeepAlive: bytes.HasPrefix(line, []byte("HTTP/1.1"))}
	if head.Status == 0 {
		return Head{}, notHTTP()
	}
	for {
		line, err = lines.next()
		if errors.Is(err, io.EOF) && len(line) == 0 {
			// Scripts that only print a status often leave out the empty line.
			head.closes = true
			break
		}
		if err != nil {
			return Head{}, err
		}
		if len(line) == 0 {
			break
		}
		head.take(line)
	}
	if head.Status < http.StatusOK || head.Status == http.StatusNoContent || head.Status == http.StatusNotModified || method == http.MethodHead {
		head.Length = 0
		head.chunked = false
	}
	head.KeepAlive = head.KeepAlive && !head.closes && (head.chunked || head.Length >= 0)
	return head, nil
}

// take notes what a header line says. Those that do not matter are not validated.
func (h *Head) take(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.Trim(value, " \t")
	switch {
	case is(name, "content-length"):
		first, _, _ := bytes.Cut(value, []byte(","))
		h.Length = parseDigits(first)
	case is(name, "transfer-encoding"):
		h.chunked = h.chunked || lists(value, "chunked")
		if lists(value, "gzip") {
			h.Encoding = "gzip"
		}
	case is(name, "content-encoding"):
		h.Encoding = string(value)
	case is(name, "connection"):
		h.closes = h.closes || lists(value, "close")
		h.KeepAlive = h.KeepAlive || lists(value, "keep-alive")
	case is(name, "location") && Redirects(h.Status) && h.Location == "":
		h.Location = string(value)
	}
}

func lists(value []byte, word string) bool {
	return httpguts.HeaderValuesContainsToken([]string{string(value)}, word)
}

func notHTTP() error { return badResponse("the reply is not HTTP/1") }

func is(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

// Redirects reports whether clients follow the Location of a reply with the status.
func Redirects(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	default:
		return false
	}
}

// parseStatus returns 0 unless line is a status line.
func parseStatus(line []byte) int {
	version, rest, _ := bytes.Cut(line, []byte(" "))
	rest = bytes.TrimLeft(rest, " ")
	name, _, _ := bytes.Cut(version, []byte("/"))
	code := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	if status := parseDigits(code); is(name, "http") && len(code) == 3 && status >= 100 {
		return int(status)
	}
	return 0
}

// parseDigits returns -1 unless text is a number. A huge one is as good as any other.
func parseDigits(text []byte) int64 {
	n, err := strconv.ParseUint(string(text), 10, 40)
	if errors.Is(err, strconv.ErrSyntax) {
		return -1
	}
	return int64(n)
}

// lineReader reads lines of any length, up to a total.
type lineReader struct {
	r    *bufio.Reader
	left int
}

// next returns a line without its ending, valid until the next call. With an error it returns what there was of one.
func (l *lineReader) next() ([]byte, error) {
	var long []byte
	for {
		line, err := l.r.ReadSlice('\n')
		l.left -= len(line)
		if l.left < 0 {
			return nil, badResponse("the reply's headers are longer than 300 KiB")
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(long, line...)
			continue
		}
		if long != nil {
			line = slices.Concat(long, line)
		}
		if err != nil {
			return line, err
		}
		return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
	}
}
