package spec

import "strings"

// pin makes a check of an endpoint's IP address, or of its ServerName, one that goes to
// that address under that name. A check of any other host stays as it is.
func (c *Check) pin(at Endpoint) error {
	if at.ServerName == "" {
		return nil
	}
	name, literal, err := ParseHost(strings.TrimSuffix(at.ServerName, "."))
	if err != nil || literal.IsValid() {
		return InField("server name", err)
	}
	if _, ip, _ := ParseHost(at.Address); ip.IsValid() && (c.IP == ip || strings.TrimSuffix(c.Hostname, ".") == name) {
		c.Hostname = name
		c.IP = ip
		c.pinned = true
	}
	return nil
}

// Address is where the check goes: its host, or the one address of that which it is pinned to.
func (c *Check) Address() string {
	if c.pinned {
		return c.IP.String()
	}
	return c.Hostname
}
