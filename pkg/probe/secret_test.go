package probe

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/pilot-status/pilot-status/pkg/health"
)

const (
	fromSecret   = "{secretKeyRef: {name: db, key: password}}"
	passwordFrom = "passwordFrom: " + fromSecret
	unverified   = "tls: {verify: false}\n"
)

// proberWithSecret returns a Prober, and the value of the one Secret that it has.
func proberWithSecret(value string) (*Prober, *atomic.String) {
	vault := atomic.NewString(value)
	return New(Options{Policy: loopback(), Secrets: func(namespace, name, key string) ([]byte, error) {
		if namespace != "shop" || name != "db" || key != "password" {
			return nil, errors.New("it does not exist")
		}
		return []byte(vault.Load()), nil
	}}), vault
}

// hurried is aim with a timeout that a test can afford to wait for.
func hurried(t *testing.T, text string, server netip.AddrPort) *Check {
	t.Helper()
	check := aim(t, text, server)
	check.Spec.Timing.Timeout = 300 * time.Millisecond
	return check
}

func expectClaim(t *testing.T, p *Prober, c *Check, want health.Claim) {
	t.Helper()
	got := p.Probe(t.Context(), c)
	if expect(t, got, health.ProbeSucceeded, ""); got.Claim != want {
		t.Errorf("%s gives the claim %q, want %q", c, got.Claim, want)
	}
}

// expectKept checks that attempts share one session, going by what the server says of its
// sessions. The channel says when the connection has broken.
func expectKept(t *testing.T, p *Prober, c *Check, logins func() string) (*Kept, <-chan struct{}) {
	t.Helper()
	broken := make(chan struct{}, changeBurst)
	kept := p.Keep(c, func() { broken <- struct{}{} })
	t.Cleanup(kept.Close)
	expect(t, kept.Probe(t.Context()), health.ProbeSucceeded, "")
	before := logins()
	for range 3 {
		if got := kept.Probe(t.Context()); got.Claim != health.SoleWriter {
			t.Errorf("a kept connection gives %+v", got)
		}
	}
	if after := logins(); after != before || p.Kept() != 1 {
		t.Errorf("the server's sessions went from %s to %s, and %d are kept", before, after, p.Kept())
	}
	return kept, broken
}

func TestBadSecretsAndRolesNameTheirField(t *testing.T) {
	for text, want := range map[string]string{
		"redis: {password: " + secret + "}":                                             "redis.password: annotations are not secret",
		"redis: {passwordFrom: " + secret + "}":                                         "redis.passwordFrom: expected fields",
		"redis: {passwordFrom: {}}":                                                     "redis.passwordFrom: give either",
		"redis: {passwordFrom: {file: /a, secretKeyRef: {name: a, key: b}}}":            "redis.passwordFrom: give either",
		"redis: {passwordFrom: {file: a}}":                                              "must start with /",
		"mysql: {passwordFrom: {secretKeyRef: {name: a}}}":                              "mysql.passwordFrom: secretKeyRef needs a name and a key",
		"mysql: {passwordFrom: {secretKeyRef: {name: other/a, key: b}}}":                "takes no namespace",
		"mysql: {passwordFrom: {secretKeyRef: {namespace: x, name: a, key: b}}}":        `unknown field "namespace"`,
		"mysql: {passwordFrom: {secretKeyRef: {name: Orders, key: b}}}":                 "not the name of a Secret",
		"mysql: {passwordFrom: {secretKeyRef: {name: a, key: pass word}}}":              "not the key of a Secret",
		"httpGet: {port: 1}\nrole: true":                                                "role: name the path",
		"httpGet: {port: 1, httpHeaders: [{name: A, value: b, valueFrom: {file: /c}}]}": "httpHeaders[0]: give either value or valueFrom",
		"httpGet: {port: 1, httpHeaders: [{name: host, valueFrom: {file: /c}}]}":        "header Host cannot have valueFrom",
		"tcpSocket: {port: 1}\nrole: true":                                              "role: only postgres",
		"redis: {}\nrole: {replica: /replica}":                                          "role.replica: redis needs no path",
		"httpGet: {port: 1}\nrole: {replica: /replica}":                                 "role: name the path",
		"redis: {}\nrole: primary":                                                      "role: \"primary\" is neither true nor false",
		"redis: {}\nrole: {primary: /primary}":                                          "role.primary: redis needs no path",
		"all: [{redis: {}}, {mysql: {}}]\nrole: true":                                   "role: this goes in the list",
		"all: [{redis: {}, role: true}, {mysql: {}, role: true}]":                       "all[1].role: only one check",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestFilesAreForTheAgentAndSecretsForTheServer(t *testing.T) {
	for text, at := range map[string]Endpoint{
		"redis: {passwordFrom: {file: /etc/passwd}}":                   {Address: "db", Namespace: "shop"},
		"all: [{mysql: {}}, {redis: {passwordFrom: {file: /secret}}}]": {Address: "db", Namespace: "shop"},
		"redis: {" + passwordFrom + "}":                                {Local: true},
	} {
		if _, err := mustParse(t, text).Bind(at); err == nil {
			t.Errorf("%s binds to %+v", text, at)
		}
	}
	in := func(namespace string) *Check {
		return mustBind(t, "redis: {"+passwordFrom+"}", Endpoint{Address: "db", Namespace: namespace})
	}
	if in("a").Equal(in("b")) || in("a").Key() == in("b").Key() {
		t.Error("checks with the Secrets of different namespaces count as one")
	}
}

func TestAValueThatCannotBeUsedIsAHold(t *testing.T) {
	t.Parallel()
	server := serveTCP(t, anyPort, says("-NOAUTH\r\n"))
	check := aim(t, "redis: {port: app, "+passwordFrom+"}", server)
	for value, want := range map[string]string{
		"\n":                                "is empty",
		secret + "\n" + secret:              "not one line",
		"\xff\xfes\x003\x00":                "not one line of UTF-8",
		strings.Repeat(secret, 3000) + "\n": "16 KiB",
	} {
		p, _ := proberWithSecret(value)
		expect(t, p.Probe(t.Context(), check), health.InvalidProbe, want)
	}
	p, _ := proberWithSecret(secret)
	elsewhere := mustBind(t, "redis: {port: app, "+passwordFrom+"}", Endpoint{
		Address: "127.0.0.1", Ports: map[string]uint32{"app": uint32(server.Port())}, Namespace: "other",
	})
	expect(t, p.Probe(t.Context(), elsewhere), health.InvalidProbe, `key "password" of Secret "db" cannot be read: it does not exist`)
}
