package spec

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

func (e *expectation) fields() Fields {
	return Fields{"status": e.readStatuses, "body": Scalar(e.SetText), "regex": e.readRegex, "json": e.readJSON}
}

func (e *expectation) readStatuses(n Node) error {
	switch {
	case n.Kind == yaml.ScalarNode:
		return Scalar(e.addStatus)(n)
	case len(n.Content) == 0:
		return n.Blame(errors.New("no status is listed, so none could pass"))
	default:
		return List(Scalar(e.addStatus))(n)
	}
}

// addStatus takes 200, 2xx or 200-299.
func (e *expectation) addStatus(text string) error {
	text = strings.TrimSpace(text)
	from, to, isRange := strings.Cut(text, "-")
	if class, isClass := strings.CutSuffix(strings.ToLower(text), "xx"); isClass {
		from = class + "00"
		to = class + "99"
	} else if !isRange {
		to = from
	}
	low, errLow := parseWhole(from)
	high, errHigh := parseWhole(to)
	if errLow != nil || errHigh != nil || low < 200 || high < low || high > 599 {
		return fmt.Errorf("%s is not a status from 200 to 599, a class such as 2xx or a range such as 200-204", Quote(text))
	}
	e.statuses = append(e.statuses, statusRange{int(low), int(high)})
	return nil
}

func (e *expectation) SetText(text string) error {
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
func (e *expectation) suits(p *Protocol) error {
	switch {
	case e.statuses != nil && !p.HasStatus:
		return fmt.Errorf("expect.status: only httpGet has a status, not %s", p.Key)
	case e.text != "" && !p.HasBody:
		return fmt.Errorf("expect.body: only httpGet and tcpSocket have a body, not %s", p.Key)
	case e.regex != nil && !p.HasBody:
		return fmt.Errorf("expect.regex: only httpGet and tcpSocket have a body, not %s", p.Key)
	case e.json != nil && !p.HasBody:
		return fmt.Errorf("expect.json: only httpGet and tcpSocket have a body, not %s", p.Key)
	}
	return nil
}

func (e *expectation) unshown(u *Unshown) {
	for _, r := range e.statuses {
		u.Add("status", fmt.Sprintf("%d-%d", r.low, r.high))
	}
	u.Add("expect", e.text)
	if e.regex != nil {
		u.Add("regex", strings.TrimPrefix(e.regex.String(), byLine))
	}
	for _, v := range e.json {
		u.Add("json", fmt.Sprintf("%q %q %t", v.path, v.text, v.null))
	}
}

func (e *expectation) Lists(status int) bool {
	return slices.ContainsFunc(e.statuses, func(r statusRange) bool { return r.low <= status && status <= r.high })
}

func (e *expectation) Accepts(status int) bool {
	if e.statuses == nil {
		return 200 <= status && status < 400
	}
	return e.Lists(status)
}

func (e *expectation) HasContent() bool { return e.text != "" || e.needsWhole() }

// needsWhole reports whether the rest of a reply could turn a match into a failure.
func (e *expectation) needsWhole() bool { return e.regex != nil || e.json != nil }

// FoundText returns a test of whether a growing HTTP body need be read no further.
func (e *expectation) FoundText() func(sofar []byte) bool {
	text := []byte(e.text)
	from := 0
	return func(sofar []byte) bool {
		found := e.text != "" && !e.needsWhole() && bytes.Contains(sofar[from:], text)
		from = max(0, len(sofar)-len(text))
		return found
	}
}

// JudgeBody judges an HTTP body whose reading ended with err.
func (e *expectation) JudgeBody(content []byte, err error, deadline time.Time) error {
	tooLong := errors.Is(err, wire.ErrTooLong)
	switch {
	case err == nil:
		return nil
	case tooLong && e.json != nil:
		return wire.ReplyError{Reason: health.BadResponse, Detail: "the reply is longer than the 256 KiB that are read"}
	case tooLong, errors.Is(err, io.EOF):
	case len(content) == 0, e.needsWhole() && !wire.IsHangUp(err):
		return err
	}
	fault := e.JudgeContent(content, deadline)
	if wrong, ok := errors.AsType[wire.ReplyError](fault); ok && tooLong {
		wrong.Detail += " in its first 256 KiB"
		return wrong
	}
	return fault
}

// JudgeContent returns nil if content is all that is expected.
func (e *expectation) JudgeContent(content []byte, deadline time.Time) error {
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
