package probe

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// draft collects the fields of the YAML form, which may come in any order.
type draft struct {
	*Spec
	path      string // of a check in a list
	stated    stated
	tlsSet    *bool
	verifySet *bool
}

func parseFields(root node) (*Spec, error) {
	d := &draft{Spec: blankSpec()}
	f := d.checkFields()
	maps.Copy(f, d.probeFields())
	err := f.read(unwrap(root))
	if err == nil {
		d.rules, err = d.stated.rules()
	}
	if err != nil {
		return nil, err
	}
	return d.settle()
}

// unwrap drops the heading of a block that was pasted from a Pod or a WorkloadGroup.
func unwrap(root node) node {
	headings := []string{"readinessProbe", "livenessProbe", "startupProbe", "probe"}
	if len(root.Content) == 2 && slices.Contains(headings, root.Content[0].Value) {
		return root.child(root.Content[1], "")
	}
	return root
}

// checkFields are those that each check in a list has of its own.
func (d *draft) checkFields() fields {
	f := fields{
		"expect": d.expect.fields().read,
		"role":   d.readRole,
		"tls": toggle(func(on bool) { d.tlsSet = &on }, fields{
			"serverName": scalar(d.setServerName),
			"verify":     boolean(func(on bool) { d.verifySet = &on }),
			"caFile":     scalar(nameSetter(&d.tls.caFile)),
			"certFile":   scalar(nameSetter(&d.tls.certFile)),
			"keyFile":    scalar(nameSetter(&d.tls.keyFile)),
		}),
	}
	for _, p := range protocols() {
		f[p.key] = d.choose(p)
	}
	return f
}

// probeFields are those that apply to a whole probe.
func (d *draft) probeFields() fields {
	return fields{
		"keepConnection":      boolean(func(on bool) { d.keep = choice{stated: true, on: on} }),
		"initialDelaySeconds": integer(&d.stated.initialDelay),
		"periodSeconds":       integer(&d.stated.period),
		"timeoutSeconds":      integer(&d.stated.timeout),
		"successThreshold":    integer(&d.stated.successes),
		"failureThreshold":    integer(&d.stated.failures),
		"recheckSeconds": func(n node) error {
			d.stated.recheck = new(int)
			return integer(d.stated.recheck)(n)
		},
		"damping": toggle(func(on bool) { d.stated.undamped = !on }, fields{
			"flaps": integer(&d.stated.flaps), "halfLifeSeconds": integer(&d.stated.halfLife),
		}),
		// A Pod's probe may have this one. It says how to stop a container.
		"terminationGracePeriodSeconds": integer(new(int)),
	}
}

// choose reads the fields of the probe's one method.
func (d *draft) choose(p *protocol) reader {
	return func(n node) error {
		if d.protocol != nil {
			return inField(d.path, fmt.Errorf("the probe has both %s and %s: keep one, or list them under all", d.key, p.key))
		}
		d.use(p)
		return d.action.read(d.Spec, n)
	}
}

func (d *draft) setServerName(text string) (err error) {
	if text = strings.TrimSpace(text); text != "" {
		d.tls.serverName, _, err = parseHost(text)
	}
	return err
}

// settle checks the fields against each other.
func (d *draft) settle() (*Spec, error) {
	if d.protocol == nil {
		keys := oneOf(func(p *protocol) []string { return []string{p.key} })
		return nil, inField(d.path, fmt.Errorf("the probe has no method: give %s with its fields, as in redis: {port: 6379}", keys))
	}
	for _, step := range []func() error{func() error { return d.expect.suits(d.protocol) }, d.settleTLS, d.settlePort, d.settleRole} {
		if err := step(); err != nil {
			return nil, d.place(err)
		}
	}
	s, err := d.seal()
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
	if d.dials && d.port == 0 && d.portName == "" {
		if d.port = d.defaultPort(d.tls.enabled); d.port == 0 {
			return fmt.Errorf("%s.port: a port is required", d.key)
		}
	}
	return nil
}

func (d *draft) settleTLS() error {
	if d.tlsSet == nil {
		return nil
	}
	t := &d.tls
	switch {
	case !d.dials:
		return fmt.Errorf("tls: %s makes no connection of its own", d.key)
	case (t.certFile == "") != (t.keyFile == ""):
		return errors.New("tls: certFile and keyFile go together")
	case t.caFile != "" && d.verifySet != nil && !*d.verifySet:
		return errors.New("tls: caFile has no effect with verify: false")
	}
	t.enabled = *d.tlsSet
	t.verify = t.caFile != "" || (d.verifySet != nil && *d.verifySet)
	return nil
}
