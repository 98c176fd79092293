package http

import (
	"encoding/json"
	"slices"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
)

// request is the part of an HTTP request that every check of a Spec shares.
type request struct {
	method  string
	target  string   // escaped path and query
	host    string   // the Host header; empty means the check's host and the hop's port
	headers []header // all to send, but Host and those that depend on the hop
	body    string
}

func (r *request) states(name string) bool {
	return slices.ContainsFunc(r.headers, func(h header) bool { return h.name == name })
}

// settleHeaders adds the defaults to the stated headers, and takes out those that are not sent as they stand.
func (r *request) settleHeaders() {
	r.headers = slices.Clone(r.headers)
	defaults := []header{{name: "User-Agent", value: dial.UserAgent}, {name: "Accept", value: "*/*"}}
	if json.Valid([]byte(r.body)) {
		defaults = append(defaults, header{name: "Content-Type", value: "application/json"})
	} else if r.body != "" {
		defaults = append(defaults, header{name: "Content-Type", value: "text/plain; charset=utf-8"})
	}
	r.headers = append(r.headers, slices.DeleteFunc(defaults, func(h header) bool { return r.states(h.name) })...)
	r.headers = slices.DeleteFunc(r.headers, func(h header) bool {
		return h.name == "Host" || h.value == "" && (h.name == "Accept" || h.name == "User-Agent")
	})
}
