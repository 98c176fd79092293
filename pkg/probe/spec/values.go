package spec

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// The setters in this file hold the rules for single values, so that a URL, YAML
// and a ReadinessProbe all accept the same ones.

const maxNameBytes = 253

// PortNumber checks that a number is a port.
func PortNumber(n int64) (uint16, error) {
	if n < 1 || n > 65535 {
		return 0, fmt.Errorf("port %d is not between 1 and 65535", n)
	}
	return uint16(n), nil
}

// parseWhole also takes 80.0, which is how some JSON writers spell 80.
func parseWhole(text string) (int64, error) {
	return strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(text), ".0"), 10, 32)
}

// setPort takes a number, or a name for Bind to look up.
func (s *Spec) setPort(text string) (err error) {
	text = strings.TrimSpace(text)
	if n, notNumber := parseWhole(text); notNumber == nil {
		s.Port, err = PortNumber(n)
		return err
	}
	if len(text) > 63 || !isLabel(text) || !strings.ContainsFunc(text, unicode.IsLetter) {
		return fmt.Errorf("%s is neither a port number from 1 to 65535 nor a port name", Quote(text))
	}
	s.PortName = text
	return nil
}

func (s *Spec) setHost(text string) (err error) {
	text = strings.TrimSpace(text)
	if text != "" {
		s.host, _, err = ParseHost(text)
	}
	return err
}

// ParseHost returns the one spelling of a host, and its address if it is a literal.
func ParseHost(text string) (string, netip.Addr, error) {
	literal := text
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		literal = text[1 : len(text)-1]
	}
	if ip, err := netip.ParseAddr(literal); err == nil {
		if ip.Zone() != "" {
			return "", netip.Addr{}, fmt.Errorf("%s has an IPv6 zone, which is not supported", Quote(text))
		}
		return ip.Unmap().String(), ip.Unmap(), nil
	}
	if strings.ContainsAny(text, ":/") {
		return "", netip.Addr{}, fmt.Errorf("%s is not an IP address or a DNS name: leave out any scheme, port or path", Quote(text))
	}
	name := strings.ToLower(text)
	valid := len(name) <= maxNameBytes
	last := ""
	for last = range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		valid = valid && len(last) <= 63 && isLabel(last)
	}
	// The C library would read 127.1, 2130706433 and 0x7f000001 as addresses.
	if !valid || strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "", netip.Addr{}, fmt.Errorf("%s is not an IP address or a DNS name", Quote(text))
	}
	return name, netip.Addr{}, nil
}

func isLabel(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_')
	})
}

// NameSetter returns the setter of a service, user, database or file name.
func NameSetter(to *string) func(string) error {
	return func(text string) error {
		text = strings.TrimSpace(text)
		if len(text) > maxNameBytes {
			return fmt.Errorf("the name is longer than %d bytes", maxNameBytes)
		}
		if strings.ContainsFunc(text, unicode.IsControl) {
			return fmt.Errorf("%s has a control character", Quote(text))
		}
		*to = text
		return nil
	}
}

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string { return strconv.Quote(clip(text, 64)) }

// clip cuts text to about limit bytes, between characters.
func clip(text string, limit int) string {
	for i := range text {
		if i >= limit {
			return text[:i] + "..."
		}
	}
	return text
}

// Choice is a field that is true, false or left to a default.
type Choice struct{ stated, on bool }

// Or returns the stated value, or else the usual one.
func (c Choice) Or(usual bool) bool { return c.on || (!c.stated && usual) }
