package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	maxRegexBytes = 1024
	// maxRegexSteps bounds the compiled pattern, which repeat counts can make far larger than its text.
	maxRegexSteps = 4096
	// runesPerLook is how much is matched between looks at the clock.
	runesPerLook = 1024
	// byLine makes ^ and $ match at each line, as in grep.
	byLine = "(?m)"
)

func (e *expectation) readRegex(n Node) error {
	return Scalar(func(pattern string) error {
		if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			pattern = strings.TrimSuffix(pattern, "\n")
		}
		return e.setRegex(pattern)
	})(n)
}

func (e *expectation) setRegex(pattern string) error {
	if pattern == "" || len(pattern) > maxRegexBytes {
		return fmt.Errorf("the pattern is empty or longer than %d bytes", maxRegexBytes)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return fmt.Errorf("the pattern is not valid RE2: %s in %s", fault.Code, Quote(fault.Expr))
	}
	if program, err := syntax.Compile(parsed.Simplify()); err != nil || len(program.Inst) > maxRegexSteps {
		return errors.New("the pattern is too large: lower its repeat counts")
	}
	e.regex, err = regexp.Compile(byLine + pattern)
	return err
}

// matchesRegex gives up at the deadline, since a large pattern on a large reply can take seconds.
func (e *expectation) matchesRegex(content []byte, deadline time.Time) bool {
	r := &timedRunes{Reader: bytes.NewReader(content), deadline: deadline}
	return e.regex.MatchReader(r) && !r.late
}

type timedRunes struct {
	*bytes.Reader
	deadline time.Time
	read     int
	late     bool
}

func (r *timedRunes) ReadRune() (c rune, size int, err error) {
	r.read++
	if r.late || (r.read%runesPerLook == 0 && time.Now().After(r.deadline)) {
		r.late = true
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
