package api

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestOnlyATrueValueIsEnforced(t *testing.T) {
	for value, want := range map[string]bool{"true": true, "True": true, "1": true, "t": true, "false": false, "yes": false, "": false} {
		entry := &metav1.ObjectMeta{Annotations: map[string]string{OptIn: value}}
		if !Checked(entry) || Enforced(entry) != want {
			t.Errorf("%q: checked %v and enforced %v, want true and %v", value, Checked(entry), Enforced(entry), want)
		}
	}
}

func TestCleanTextIsShortPrintableAndValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.String().Draw(t, "text")+string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")), rapid.IntRange(1, 50).Draw(t, "times"))
		got := Clean(text)
		if len(got) > MaxMessage || !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("Clean gave %q", got)
		}
	})
	if got := Clean(" größe\r\n\x1b[31m\u202e<b> "); got != "größe [31m<b>" {
		t.Errorf("Clean gave %q", got)
	}
}

func TestAWithdrawalSparesAnotherWritersHealth(t *testing.T) {
	for name, c := range map[string]struct {
		reason     health.Reason
		generation int64
		want       []string
	}{
		"ours":                      {health.Timeout, 1, []string{Healthy, Held}},
		"istiod's":                  {"", 0, []string{Held}},
		"with a reason of its own":  {"Manual", 1, []string{Held}},
		"that happens to share one": {health.Timeout, 0, []string{Held}},
	} {
		stored := Stored{Health: health.Verdict{Status: health.Unhealthy, Reason: c.reason}, Generation: c.generation, Hold: Hold{Reason: health.InvalidProbe}}
		if got, _ := stored.Withdrawal(KindEntry); !slices.Equal(got.Remove, c.want) {
			t.Errorf("%s: removes %v, want %v", name, got.Remove, c.want)
		}
	}
}
