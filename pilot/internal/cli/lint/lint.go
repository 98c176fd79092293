// Package lint finds, in manifests, what would keep pilot-status from checking an
// object as its author meant.
//
// It reads probes and picks them with the server's own code, and it does no I/O. What
// may be right in a cluster that holds more than the files do is only a warning.
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/cli/manifest"
	"github.com/pilot-status/pilot-status/pkg/probe"
	"github.com/pilot-status/pilot-status/pkg/yamlfile"
)

// Severity says whether a finding fails a run.
type Severity string

// The values of Severity.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	// Note is no fault, and fails no run.
	Note Severity = "note"
)

// Finding is one fault.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	// Object is as in "WorkloadEntry shop/pay-1". It and Field are empty for a syntax error.
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`

	// more counts the later findings that this one stands for.
	more int
}

// String gives the finding in the form that editors and CI systems link to its line.
func (f Finding) String() string {
	parts := []string{fmt.Sprintf("%s:%d", f.File, f.Line), string(f.Severity), f.Object, f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Report is the outcome of Check.
type Report struct {
	// Checked counts the objects of the kinds that pilot-status reads, and Ignored the others.
	Checked  int        `json:"checked"`
	Ignored  int        `json:"ignored"`
	Errors   int        `json:"errors"`
	Warnings int        `json:"warnings"`
	Findings []*Finding `json:"findings"`
	Notes    []*Finding `json:"notes,omitempty"`
}

// Options configure Check.
type Options struct {
	// Namespace is that of objects which name none.
	Namespace string
	// Dial is what the server runs with. While it is unknown, a refused address is only a warning.
	Dial      probe.Options
	DialKnown bool
}

type linter struct {
	Options
	report          Report
	objects         []*object
	prober          *probe.Prober
	namespaceLabels map[string]map[string]string
	repeats         map[repeat]*Finding
}

func newLinter(options Options) *linter {
	return &linter{
		Options: options, report: Report{Findings: []*Finding{}}, prober: probe.New(options.Dial),
		namespaceLabels: map[string]map[string]string{}, repeats: map[repeat]*Finding{},
	}
}

// FirstError returns the first error in how a document is written, whatever its effect would be.
// Identified is unset if the error leaves open which object the document is.
func FirstError(document *manifest.Document) (identified bool, err error) {
	l := newLinter(Options{})
	l.read(document)
	for _, f := range l.report.Findings {
		if f.Severity == Error {
			return f.Object != "", fmt.Errorf("%s:%d: %s", f.File, f.Line, strings.TrimPrefix(f.Field+": "+f.Message, ": "))
		}
	}
	return true, nil
}

// Check examines documents, each alone and then all together.
func Check(documents []*manifest.Document, options Options) Report {
	l := newLinter(options)
	for _, document := range documents {
		l.read(document)
	}
	l.checkTogether()
	l.countRepeats()
	for _, findings := range [][]*Finding{l.report.Findings, l.report.Notes} {
		slices.SortStableFunc(findings, func(a, b *Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	}
	return l.report
}

func (l *linter) add(finding *Finding) {
	switch finding.Severity {
	case Note:
		l.report.Notes = append(l.report.Notes, finding)
		return
	case Error:
		l.report.Errors++
	case Warning:
		l.report.Warnings++
	}
	l.report.Findings = append(l.report.Findings, finding)
}

func (l *linter) addSyntax(document *manifest.Document, err error) {
	finding := &Finding{Severity: Error, File: document.File, Line: document.Line(), Message: err.Error()}
	if located, ok := errors.AsType[*yamlfile.Error](err); ok {
		finding.Line = located.Line
	}
	l.add(finding)
}

func (l *linter) note(severity Severity, o *object, at path, format string, args ...any) *Finding {
	o.broken = o.broken || severity == Error
	finding := &Finding{
		Severity: severity, File: o.File, Line: o.Line(at...),
		Object: o.String(), Field: at.String(), Message: fmt.Sprintf(format, args...),
	}
	l.add(finding)
	return finding
}

// path leads to a field.
type path []string

func (p path) to(step string) path { return append(slices.Clip(p), step) }

func (p path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case strings.ContainsAny(step, "./") || strings.Trim(step, "0123456789") == "":
			text.WriteString("[" + step + "]")
		case i > 0:
			text.WriteString("." + step)
		default:
			text.WriteString(step)
		}
	}
	return text.String()
}
