package probe

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

const maxHeaders = 64

func httpProtocol() *protocol {
	return &protocol{
		key: "httpGet", name: "http", tlsName: "https", schemes: []string{"http"}, tlsSchemes: []string{"https"}, port: 80, tlsPort: 443,
		dials: true, hasStatus: true, hasBody: true, hasRole: true,
		replaces: []string{"curl", "wget"}, example: "http://:8080/healthz",
		blank: &httpAction{},
	}
}

type httpAction struct {
	request
	scheme string // as stated, in lower case
}

type header struct {
	name, value string
	from        secretRef // where the value is, if it is secret
}

func (h *httpAction) read(s *Spec, n node) error {
	err := s.addressAnd(fields{
		"path": scalar(h.setPath), "httpHeaders": list(func(n node) error { return h.readHeader(s, n) }), "method": scalar(h.setMethod), "body": verbatim(&h.body),
		"scheme": scalar(func(text string) error { return h.setScheme(s, text) }),
	}).read(n)
	if err == nil && s.port == 0 && s.portName == "" {
		// Kubernetes and Istio require it, so a missing one is a slip.
		return inField(n.path+".port", errors.New("a port is required"))
	}
	return err
}

func (h *httpAction) readHeader(s *Spec, n node) error {
	var read header
	if err := (fields{"name": verbatim(&read.name), "value": verbatim(&read.value), "valueFrom": s.readSecret(&read.from)}).read(n); err != nil {
		return err
	}
	err := h.addHeader(read.name, read.value)
	if err == nil && read.from.isSet() {
		err = h.takeValueFrom(read.from)
	}
	return n.blame(err)
}

func (h *httpAction) settle(s *Spec) error {
	if h.scheme != "" && h.scheme != s.scheme() {
		return errors.New("tls: this contradicts httpGet.scheme")
	}
	switch {
	case h.body != "" && h.method == "":
		return errors.New("httpGet.body: a body needs a method, as in method: POST")
	case h.body != "" && h.states("Content-Length"):
		return errors.New("httpGet.body: leave out the header Content-Length, which is worked out from the body")
	case h.method == http.MethodHead && (h.body != "" || s.expect.hasContent()):
		return errors.New("httpGet.method: with HEAD there is no body to send or to expect anything of")
	}
	h.method, h.target = cmp.Or(h.method, http.MethodGet), cmp.Or(h.target, "/")
	h.request.settle()
	s.tls.impliedName = (&url.URL{Host: h.host}).Hostname()
	return nil
}

func (h *httpAction) describe(c *Check) string {
	path, _, hasQuery := strings.Cut(h.target, "?")
	if path = printable(path); hasQuery {
		path += "?..."
	}
	return h.method + " " + c.spec.scheme() + "://" + c.hostPort() + path
}

func (h *httpAction) unshown(u *unshown) {
	u.add("body", h.body)
	if path, _, _ := strings.Cut(h.target, "?"); printable(path) != h.target {
		u.add("target", h.target)
	}
	for _, header := range h.headers {
		u.add("header", header.name+": "+header.value)
		if header.from.isSet() {
			u.add("valueFrom", header.name+": "+header.from.identity())
		}
	}
}

// keeps is false for a probe that itself asks for the connection to be closed.
func (h *httpAction) keeps(*Check) bool {
	return !slices.ContainsFunc(h.headers, func(stated header) bool {
		return stated.name == "Connection" && httpguts.HeaderValuesContainsToken([]string{stated.value}, "close")
	})
}

func (h *httpAction) setMethod(text string) error {
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	if h.method = strings.ToUpper(strings.TrimSpace(text)); h.method != "" && !slices.Contains(methods, h.method) {
		return fmt.Errorf("%s is not one of %s", quote(text), strings.Join(methods, ", "))
	}
	return nil
}

func (h *httpAction) setScheme(s *Spec, text string) error {
	h.scheme = strings.ToLower(strings.TrimSpace(text))
	if h.scheme != "" && h.scheme != "http" && h.scheme != "https" {
		return fmt.Errorf("%s is neither HTTP nor HTTPS", quote(text))
	}
	s.tls.enabled = h.scheme == "https"
	return nil
}

// setPath takes a path with an optional query. As in kubelet, one that does not
// parse is a literal path.
func (h *httpAction) setPath(text string) error {
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("the path has a line break or another control character")
	}
	if hasScheme(text) {
		return errors.New("the path is a whole URL: leave out the scheme and the host")
	}
	if !strings.HasPrefix(text, "/") {
		text = "/" + text
	}
	u, err := url.Parse("http://host" + text)
	if err != nil {
		u = &url.URL{Path: text}
	}
	h.target = requestTarget(u)
	return nil
}

// requestTarget returns what follows GET. net/url leaves a query as it was typed,
// and a space in it would break the request line.
func requestTarget(u *url.URL) string {
	var target []byte
	for _, b := range []byte(u.RequestURI()) {
		if b <= ' ' || b > '~' {
			target = fmt.Appendf(target, "%%%02X", b)
		} else {
			target = append(target, b)
		}
	}
	return string(target)
}

// addHeader never puts the value in an error: it may be a secret.
func (h *httpAction) addHeader(name, value string) error {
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
		return fmt.Errorf("%s is not a header name", quote(name))
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of header %s has a line break or another control character", quote(name))
	case name == "Host" && !httpguts.ValidHostHeader(value):
		return errors.New("the value of header Host is not a host")
	case name == "Host" && h.states(name):
		return errors.New("header Host is given twice")
	case name == "Content-Length" && value != "0", name == "Transfer-Encoding":
		return fmt.Errorf("header %s describes the body, so the probe sets it", name)
	case len(h.headers) == maxHeaders:
		return fmt.Errorf("there are more than %d headers", maxHeaders)
	case size > MaxSpecBytes:
		return fmt.Errorf("the headers are longer than %d bytes", MaxSpecBytes)
	}
	h.headers = append(h.headers, header{name: name, value: value})
	return nil
}
