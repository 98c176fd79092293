// Package http probes with an HTTP request, in the clear or over TLS.
package http

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

const maxHeaders = 64

// Protocol returns the row of HTTP probes.
func Protocol() *spec.Protocol {
	return &spec.Protocol{
		Key: "httpGet", Name: "http", TLSName: "https", Schemes: []string{"http"}, TLSSchemes: []string{"https"}, UsualPort: 80, UsualTLSPort: 443,
		Dials: true, HasStatus: true, HasBody: true, HasRole: true,
		MeshOffers: []string{"istio-http/1.1", "istio", "http/1.1"},
		Replaces:   []string{"curl", "wget"}, Example: "http://:8080/healthz",
		NewAction: func() spec.Action { return &action{} },
	}
}

type action struct {
	request
	scheme string // as stated, in lower case
	stated []header
}

type header struct {
	name, value string
	from        spec.SecretRef // where the value is, if it is secret
}

func (h *action) Read(s *spec.Spec, n spec.Node) error {
	err := s.AddressAnd(spec.Fields{
		"path": spec.Scalar(h.SetPath), "httpHeaders": spec.List(func(n spec.Node) error { return h.readHeader(s, n) }), "method": spec.Scalar(h.setMethod), "body": spec.Verbatim(&h.body),
		"scheme": spec.Scalar(func(text string) error { return h.setScheme(s, text) }),
	}).Read(n)
	if err == nil && s.Port == 0 && s.PortName == "" {
		// Kubernetes and Istio require it, so a missing one is a slip.
		return spec.InField(n.Path+".port", errors.New("a port is required"))
	}
	return err
}

func (h *action) readHeader(s *spec.Spec, n spec.Node) error {
	var read header
	if err := (spec.Fields{"name": spec.Verbatim(&read.name), "value": spec.Verbatim(&read.value), "valueFrom": s.ReadSecret(&read.from)}).Read(n); err != nil {
		return err
	}
	err := h.addHeader(read.name, read.value)
	if err == nil && read.from.IsSet() {
		err = h.takeValueFrom(read.from)
	}
	return n.Blame(err)
}

func (h *action) Settle(s *spec.Spec) error {
	if h.scheme != "" && h.scheme != s.Scheme() {
		return errors.New("tls: this contradicts httpGet.scheme")
	}
	switch {
	case h.body != "" && h.method == "":
		return errors.New("httpGet.body: a body needs a method, as in method: POST")
	case h.body != "" && h.states("Content-Length"):
		return errors.New("httpGet.body: leave out the header Content-Length, which is worked out from the body")
	case h.method == http.MethodHead && (h.body != "" || s.Expect.HasContent()):
		return errors.New("httpGet.method: with HEAD there is no body to send or to expect anything of")
	}
	h.method = cmp.Or(h.method, http.MethodGet)
	h.target = cmp.Or(h.target, "/")
	if i := slices.IndexFunc(h.headers, func(stated header) bool { return stated.name == "Host" }); i >= 0 {
		h.host = h.headers[i].value
	}
	h.stated = h.headers
	h.settleHeaders()
	s.TLS.ImpliedName = (&url.URL{Host: h.host}).Hostname()
	return nil
}

func (h *action) Describe(c *spec.Check) string {
	path, _, hasQuery := strings.Cut(h.target, "?")
	path = spec.Printable(path)
	if hasQuery {
		path += "?..."
	}
	return h.method + " " + c.Spec.Scheme() + "://" + c.HostPort() + path
}

func (h *action) Unshown(u *spec.Unshown) {
	u.Add("body", h.body)
	if path, _, _ := strings.Cut(h.target, "?"); spec.Printable(path) != h.target {
		u.Add("target", h.target)
	}
	for _, header := range h.stated {
		u.Add("header", header.name+": "+header.value)
		if header.from.IsSet() {
			u.Add("valueFrom", header.name+": "+header.from.Identity())
		}
	}
}

// Keeps is false for a probe that itself asks for the connection to be closed.
func (h *action) Keeps(*spec.Check) bool {
	return !slices.ContainsFunc(h.headers, func(stated header) bool {
		return stated.name == "Connection" && httpguts.HeaderValuesContainsToken([]string{stated.value}, "close")
	})
}

func (h *action) setMethod(text string) error {
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	h.method = strings.ToUpper(strings.TrimSpace(text))
	if h.method != "" && !slices.Contains(methods, h.method) {
		return fmt.Errorf("%s is not one of %s", spec.Quote(text), strings.Join(methods, ", "))
	}
	return nil
}

func (h *action) setScheme(s *spec.Spec, text string) error {
	h.scheme = strings.ToLower(strings.TrimSpace(text))
	if h.scheme != "" && h.scheme != "http" && h.scheme != "https" {
		return fmt.Errorf("%s is neither HTTP nor HTTPS", spec.Quote(text))
	}
	s.TLS.Enabled = h.scheme == "https"
	return nil
}

func (h *action) SetPath(text string) (err error) {
	h.target, err = spec.ParsePath(text)
	return err
}

// addHeader never puts the value in an error: it may be a secret.
func (h *action) addHeader(name, value string) error {
	name = textproto.CanonicalMIMEHeaderKey(strings.TrimSpace(name))
	value = strings.TrimSpace(value)
	size := len(name) + len(value)
	for _, other := range h.headers {
		size += len(other.name) + len(other.value)
	}
	switch {
	case name == "":
		return errors.New("a header needs a name")
	case strings.Contains(name, ":"):
		return errors.New("a header name has a colon: give the name and the value apart")
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%s is not a header name", spec.Quote(name))
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of header %s has a line break or another control character", spec.Quote(name))
	case name == "Host" && !httpguts.ValidHostHeader(value):
		return errors.New("the value of header Host is not a host")
	case name == "Host" && h.states(name):
		return errors.New("header Host is given twice")
	case name == "Content-Length" && value != "0", name == "Transfer-Encoding":
		return fmt.Errorf("header %s describes the body, so the probe sets it", name)
	case len(h.headers) == maxHeaders:
		return fmt.Errorf("there are more than %d headers", maxHeaders)
	case size > spec.MaxSpecBytes:
		return fmt.Errorf("the headers are longer than %d bytes", spec.MaxSpecBytes)
	}
	h.headers = append(h.headers, header{name: name, value: value})
	return nil
}
