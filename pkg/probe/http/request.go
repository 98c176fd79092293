package http

import (
	"iter"
	"slices"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// request is the part of an HTTP request that every check of a Spec shares.
type request struct {
	method  string
	target  string   // escaped path and query
	host    string   // the Host header; empty means the check's host and the hop's port
	headers []header // as stated
	body    string
	// bodyType is the default of Content-Type, and empty if there is none.
	bodyType string
}

func (r *request) states(name string) bool {
	return slices.ContainsFunc(r.headers, func(h header) bool { return h.name == name })
}

// sent gives the name and value of each header to send but Host: the stated ones, and then the defaults.
func (r *request) sent() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, h := range r.headers {
			removed := h.value == "" && (h.name == "Accept" || h.name == "User-Agent")
			if h.name != "Host" && !removed && !yield(h.name, h.value) {
				return
			}
		}
		for _, h := range [...]struct{ name, value string }{{"User-Agent", dial.UserAgent}, {"Accept", "*/*"}, {"Content-Type", r.bodyType}} {
			if h.value != "" && !r.states(h.name) && !yield(h.name, h.value) {
				return
			}
		}
	}
}
