package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// expectation is the expect field of a probe.
type expectation struct {
	statuses []statusRange
	text     string // what an HTTP body or a TCP reply must contain
	regex    *regexp.Regexp
	json     []jsonValue
}

// statusRange includes both ends.
type statusRange struct{ low, high int }

func (e *expectation) fields() fields {
	return fields{"status": e.readStatuses, "body": scalar(e.setText), "regex": e.readRegex, "json": e.readJSON}
}

func (e *expectation) readStatuses(n node) error {
	switch {
	case n.Kind == yaml.ScalarNode:
		return scalar(e.addStatus)(n)
	case len(n.Content) == 0:
		return n.blame(errors.New("no status is listed, so none could pass"))
	default:
		return list(scalar(e.addStatus))(n)
	}
}

// addStatus takes 200, 2xx or 200-299.
func (e *expectation) addStatus(text string) error {
	text = strings.TrimSpace(text)
	from, to, isRange := strings.Cut(text, "-")
	if class, isClass := strings.CutSuffix(strings.ToLower(text), "xx"); isClass {
		from, to = class+"00", class+"99"
	} else if !isRange {
		to = from
	}
	low, errLow := parseWhole(from)
	high, errHigh := parseWhole(to)
	if errLow != nil || errHigh != nil || low < 200 || high < low || high > 599 {
		return fmt.Errorf("%s is not a status from 200 to 599, a class such as 2xx or a range such as 200-204", quote(text))
	}
	e.statuses = append(e.statuses, statusRange{int(low), int(high)})
	return nil
}

func (e *expectation) setText(text string) error {
	if e.text != "" {
		return errors.New("tcpSocket.expect and expect.body mean the same: keep one")
	}
	if len(text) > wire.MaxBody {
		return fmt.Errorf("the text is longer than %d bytes", wire.MaxBody)
	}
	e.text = text
	return nil
}

// suits checks that the protocol has what is expected of it.
func (e *expectation) suits(p *protocol) error {
	switch {
	case e.statuses != nil && !p.hasStatus:
		return fmt.Errorf("expect.status: only httpGet has a status, not %s", p.key)
	case e.text != "" && !p.hasBody:
		return fmt.Errorf("expect.body: only httpGet and tcpSocket have a body, not %s", p.key)
	case e.regex != nil && !p.hasBody:
		return fmt.Errorf("expect.regex: only httpGet and tcpSocket have a body, not %s", p.key)
	case e.json != nil && !p.hasBody:
		return fmt.Errorf("expect.json: only httpGet and tcpSocket have a body, not %s", p.key)
	}
	return nil
}

func (e *expectation) unshown(u *unshown) {
	for _, r := range e.statuses {
		u.add("status", fmt.Sprintf("%d-%d", r.low, r.high))
	}
	u.add("expect", e.text)
	if e.regex != nil {
		u.add("regex", strings.TrimPrefix(e.regex.String(), byLine))
	}
	for _, v := range e.json {
		u.add("json", fmt.Sprintf("%q %q %t", v.path, v.text, v.null))
	}
}

func (e *expectation) lists(status int) bool {
	return slices.ContainsFunc(e.statuses, func(r statusRange) bool { return r.low <= status && status <= r.high })
}

func (e *expectation) accepts(status int) bool {
	if e.statuses == nil {
		return 200 <= status && status < 400
	}
	return e.lists(status)
}

func (e *expectation) hasContent() bool { return e.text != "" || e.needsWhole() }

// needsWhole reports whether the rest of a reply could turn a match into a failure.
func (e *expectation) needsWhole() bool { return e.regex != nil || e.json != nil }

// foundText returns a test of whether a growing HTTP body need be read no further.
func (e *expectation) foundText() func(sofar []byte) bool {
	text, from := []byte(e.text), 0
	return func(sofar []byte) bool {
		found := e.text != "" && !e.needsWhole() && bytes.Contains(sofar[from:], text)
		from = max(0, len(sofar)-len(text))
		return found
	}
}

// judgeBody judges an HTTP body whose reading ended with err.
func (e *expectation) judgeBody(content []byte, err error, deadline time.Time) error {
	tooLong := errors.Is(err, wire.ErrTooLong)
	switch {
	case err == nil:
		return nil
	case tooLong && e.json != nil:
		return wire.ReplyError{Reason: health.BadResponse, Detail: "the reply is longer than the 256 KiB that are read"}
	case tooLong, errors.Is(err, io.EOF):
	case len(content) == 0, e.needsWhole() && !isHangUp(err):
		return err
	}
	fault := e.judgeContent(content, deadline)
	if wrong, ok := errors.AsType[wire.ReplyError](fault); ok && tooLong {
		wrong.Detail += " in its first 256 KiB"
		return wrong
	}
	return fault
}

// judgeContent returns nil if content is all that is expected.
func (e *expectation) judgeContent(content []byte, deadline time.Time) error {
	var detail string
	switch {
	case !bytes.Contains(content, []byte(e.text)):
		detail = "the reply lacks the expected text"
	case e.regex != nil && !e.matchesRegex(content, deadline):
		if len(content) >= runesPerLook && time.Now().After(deadline) {
			return os.ErrDeadlineExceeded
		}
		detail = "the reply has no match for the pattern"
	case e.json != nil:
		detail = e.judgeJSON(content)
	}
	if detail == "" {
		return nil
	}
	return wire.ReplyError{Reason: health.BadResponse, Detail: detail, Fault: health.SaysDown}
}
