package api

import (
	"strings"
	"unicode"
)

// MaxMessage is the most bytes of a user's or an agent's text that a condition holds.
const MaxMessage = 512

// Clean makes foreign text fit for a condition, a log or a terminal: one line of
// printable characters, cut on a character boundary to at most MaxMessage bytes.
func Clean(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		if !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, text)
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= MaxMessage {
		return text
	}
	const ellipsis = "..."
	return strings.ToValidUTF8(text[:MaxMessage-len(ellipsis)], "") + ellipsis
}

// CRDHint ends the message that a resource is not served. It is empty for a group that Kubernetes has built in.
func CRDHint(group string) string {
	if strings.HasSuffix(group, ".istio.io") || group == "gateway.networking.k8s.io" {
		return ": is its CRD installed?"
	}
	return ""
}
