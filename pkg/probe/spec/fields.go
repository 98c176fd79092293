package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// draft collects the fields of the YAML form, which may come in any order.
type draft struct {
	*Spec
	known     Protocols
	path      string // of a check in a list
	recheck   *int   // here zero means off
	undamped  bool
	tlsSet    *bool
	verifySet *bool
}

func (known Protocols) parseFields(root Node) (*Spec, error) {
	d := &draft{Spec: &Spec{Timing: health.DefaultRules()}, known: known.withAll()}
	f := d.checkFields()
	maps.Copy(f, d.probeFields())
	err := f.Read(unwrap(root))
	if err == nil {
		err = d.settleRules()
	}
	if err != nil {
		return nil, err
	}
	return d.settle()
}

// unwrap drops the heading of a block that was pasted from a Pod or a WorkloadGroup.
func unwrap(root Node) Node {
	headings := []string{"readinessProbe", "livenessProbe", "startupProbe", "probe"}
	if len(root.Content) == 2 && slices.Contains(headings, root.Content[0].Value) {
		return root.child(root.Content[1], "")
	}
	return root
}

// checkFields are those that each check in a list has of its own.
func (d *draft) checkFields() Fields {
	f := Fields{
		"expect": d.Expect.fields().Read,
		"role":   d.readRole,
		"tls": toggle(func(on bool) { d.tlsSet = &on }, Fields{
			"serverName": Scalar(d.setServerName),
			"verify":     Boolean(func(on bool) { d.verifySet = &on }),
			"caFile":     Scalar(NameSetter(&d.TLS.CAFile)),
			"certFile":   Scalar(NameSetter(&d.TLS.CertFile)),
			"keyFile":    Scalar(NameSetter(&d.TLS.KeyFile)),
		}),
	}
	for _, p := range d.known {
		f[p.Key] = d.choose(p)
	}
	return f
}

// choose reads the fields of the probe's one method.
func (d *draft) choose(p *Protocol) Reader {
	return func(n Node) error {
		if d.Protocol != nil {
			return InField(d.path, fmt.Errorf("the probe has both %s and %s: keep one, or list them under all", d.Key, p.Key))
		}
		d.use(p)
		return d.Action.Read(d.Spec, n)
	}
}

// settle checks the fields against each other.
func (d *draft) settle() (*Spec, error) {
	if d.Protocol == nil {
		keys := d.known.oneOf(func(p *Protocol) []string { return []string{p.Key} })
		return nil, InField(d.path, fmt.Errorf("the probe has no method: give %s with its fields, as in redis: {port: 6379}", keys))
	}
	for _, step := range []func() error{func() error { return d.Expect.suits(d.Protocol) }, d.settleTLS, d.settlePort, d.settleRole} {
		if err := step(); err != nil {
			return nil, d.place(err)
		}
	}
	s, err := d.Seal()
	if bound, ok := d.Action.(HostBound); ok {
		d.remoteErr = bound.Refusal(d.known)
	}
	return s, d.place(err)
}

// place completes an error that starts with the name of a field.
func (d *draft) place(err error) error {
	if err == nil || d.path == "" {
		return err
	}
	return fmt.Errorf("%s.%w", d.path, err)
}

func (d *draft) settlePort() error {
	if d.Dials && d.Port == 0 && d.PortName == "" {
		d.Port = d.DefaultPort(d.TLS.Enabled)
		if d.Port == 0 {
			return fmt.Errorf("%s.port: a port is required", d.Key)
		}
	}
	return nil
}
