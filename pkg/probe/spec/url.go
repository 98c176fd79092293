package spec

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

var errCredentials = errors.New("a probe URL takes no credentials: remove the part before the @")

func hasScheme(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && isLabel(scheme)
}

// parseURL splits the URL by hand, since net/url refuses a named port. No error
// repeats the whole URL, which may hold a password or a token.
func (known Protocols) parseURL(text string) (*Spec, error) {
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, errors.New("a probe URL is one word: write a space as %20, and use the YAML form to set other fields")
	}
	scheme, rest, _ := strings.Cut(text, "://")
	s, err := known.specForScheme(strings.ToLower(scheme))
	if err != nil {
		return nil, err
	}
	authority := rest
	path := ""
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		authority = rest[:i]
		path = rest[i:]
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		if err := s.setURLUser(authority[:at]); err != nil {
			return nil, err
		}
		authority = authority[at+1:]
	}
	if err := s.setURLAuthority(authority); err != nil {
		if strings.Contains(path, "@") {
			// A password with a slash in it ends the authority early, and err would quote it.
			return nil, errCredentials
		}
		return nil, err
	}
	if err := s.setURLPath(path); err != nil {
		return nil, err
	}
	return s.Seal()
}

func (known Protocols) specForScheme(scheme string) (*Spec, error) {
	for _, p := range known {
		if secure := slices.Contains(p.TLSSchemes, scheme); secure || slices.Contains(p.Schemes, scheme) {
			s := New(p)
			s.TLS.Enabled = secure
			return s, nil
		}
	}
	return nil, fmt.Errorf("unknown scheme %s: use %s", Quote(scheme), known.oneOf(func(p *Protocol) []string { return slices.Concat(p.Schemes, p.TLSSchemes) }))
}

func (s *Spec) setURLUser(user string) error {
	if action, ok := s.Action.(URLUser); ok && !strings.Contains(user, ":") {
		return action.SetURLUser(user)
	}
	return errCredentials
}

func (s *Spec) setURLAuthority(authority string) error {
	host := authority
	port := ""
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		host = authority[:colon]
		port = authority[colon+1:]
	}
	if strings.Contains(host, ":") && !strings.HasPrefix(host, "[") {
		return errors.New("an IPv6 address in a URL needs brackets, as in [2001:db8::1]:8080")
	}
	if port == "" && host != "" && strings.Trim(host, "0123456789") == "" {
		return fmt.Errorf("a port needs a colon before it, as in %s://:%s", s.Scheme(), clip(host, 5))
	}
	if err := s.setHost(host); err != nil {
		return err
	}
	if port != "" {
		return s.setPort(port)
	}
	s.Port = s.DefaultPort(s.TLS.Enabled)
	if s.Port == 0 {
		return fmt.Errorf("a %[1]s URL needs a port, as in %[1]s://:8080", s.Scheme())
	}
	return nil
}

func (s *Spec) setURLPath(path string) error {
	if action, ok := s.Action.(URLTarget); ok {
		return action.SetPath(path)
	}
	name := strings.TrimPrefix(path, "/")
	switch action, named := s.Action.(URLName); {
	case strings.ContainsAny(path, "?#"):
		return fmt.Errorf("a %s URL takes no query: use the YAML form to set other fields", s.Scheme())
	case strings.Contains(path, "@"):
		return errCredentials
	case named:
		return action.SetURLName(name)
	case name != "":
		return fmt.Errorf("a %s URL takes no path", s.Scheme())
	default:
		return nil
	}
}

// SetEscaped is NameSetter for a part of a URL.
func SetEscaped(to *string, escaped string) error {
	text, err := url.PathUnescape(escaped)
	if err != nil {
		return fmt.Errorf("%s has a broken %% escape", Quote(escaped))
	}
	return NameSetter(to)(text)
}

// ParsePath makes the target of an HTTP request from a path with an optional query.
// As in kubelet, one that does not
// parse is a literal path.
func ParsePath(text string) (string, error) {
	if len(text) > MaxSpecBytes {
		return "", fmt.Errorf("the path is longer than %d bytes", MaxSpecBytes)
	}
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("the path has a line break or another control character")
	}
	if hasScheme(text) {
		return "", errors.New("the path is a whole URL: leave out the scheme and the host")
	}
	if !strings.HasPrefix(text, "/") {
		text = "/" + text
	}
	u, err := url.Parse("http://host" + text)
	if err != nil {
		u = &url.URL{Path: text}
	}
	return RequestTarget(u), nil
}

// RequestTarget returns what follows GET. net/url leaves a query as it was typed,
// and a space in it would break the request line.
func RequestTarget(u *url.URL) string {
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
