package probe

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	networkingv1alpha3 "istio.io/api/networking/v1alpha3"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

func entry() Endpoint {
	return Endpoint{Address: "10.0.0.1", Ports: map[string]uint32{"http": 8080, "admin": 9090}}
}

func TestAProbeMeansTheSameHoweverItIsTyped(t *testing.T) {
	want := mustBind(t, "http://:8080/healthz", entry())
	for _, text := range []string{
		"HTTP://:8080/healthz",
		"  http://:8080/healthz\r\n",
		"\ufeffhttp://:8080/healthz",
		"http://:http/healthz",
		"http://LocalHost:8080/healthz",
		"http://10.0.0.1:8080/healthz#top",
		"http://[::ffff:10.0.0.1]:8080/healthz",
		`"http://:8080/healthz"`,
		"http://:8080/healthz # the usual",
		"httpGet: {port: 8080, path: /healthz}",
		"all: [httpGet: {port: 8080, path: /healthz}]",
		`httpGet: {port: "8080", path: healthz, scheme: http}`,
		"httpGet: {port: 08080, path: /healthz, host: '', scheme: ''}",
		`{"httpGet": {"port": 8080.0, "path": "/healthz"}, "timeoutSeconds": 1.0}`,
		"httpGet: {port: http, path: /healthz, host: localhost}",
		"\ufeffhttpGet:\r\n  port: 8080\r\n  path: /healthz\r\n",
		"---\nhttpGet: {port: 8080, path: /healthz}\n---\n",
		"    readinessProbe:\n      httpGet:\n        port: http\n        path: /healthz\n      terminationGracePeriodSeconds: 5\n",
		"{\n\t\"httpGet\": {\n\t\t\"port\": 8080,\n\t\t\"path\": \"\\/healthz\"\n\t},\n\t\"exec\": null\n}",
		"httpGet: {port: 8080, path: /healthz}\nperiodSeconds: 0\ntimeoutSeconds: &one '1'\nsuccessThreshold: *one\ntls: false\ndamping: on",
	} {
		if got := mustBind(t, text, entry()); !got.Equal(want) || got.Key() != want.Key() {
			t.Errorf("%q gives %s under %+v", text, got, got.Rules())
		}
	}
}

func TestEveryFieldTellsChecksApart(t *testing.T) {
	seen := map[string]*Check{}
	for _, text := range []string{
		"http://:1", "http://:2", "http://other:1", "https://:1", "http://:1/a", "http://:1/?a", "http://:1/?b",
		"tcp://:1", "grpc://:1", "grpc://:1/a", "grpcs://:1", "redis://:1", "rediss://:1", "mysql://:1", "mysql://a@:1",
		"postgres://:1", "postgres://:1/a", "postgres://a@:1",
		"httpGet: {port: 1, httpHeaders: [{name: a, value: b}]}", "httpGet: {port: 1, httpHeaders: [{name: a, value: c}]}",
		"{httpGet: {port: 1}, expect: {status: 200}}", "{httpGet: {port: 1}, expect: {body: a}}",
		"{httpGet: {port: 1}, tls: {verify: true}}", "{httpGet: {port: 1}, tls: {serverName: a}}", "{httpGet: {port: 1}, tls: {caFile: a}}",
		"{httpGet: {port: 1}, tls: {certFile: a, keyFile: b}}", "{httpGet: {port: 1}, periodSeconds: 10}", "{httpGet: {port: 1}, damping: no}",
		"tcpSocket: {port: 1, send: a}", "tcpSocket: {port: 1, expect: a}",
		"all: [redis: {}, mysql: {}]", "all: [redis: {}, mysql: {port: 1}]", "all: [redis: {}, mysql: {user: a}]", "{all: [redis: {}, mysql: {}], damping: no}",
	} {
		check := mustBind(t, text, entry())
		for other, earlier := range seen {
			if check.Equal(earlier) || check.Key() == earlier.Key() {
				t.Errorf("%q is taken for %q", text, other)
			}
		}
		seen[text] = check
	}
	var none *Check
	if !none.Equal(nil) || none.Equal(seen["tcp://:1"]) || seen["tcp://:1"].Equal(nil) {
		t.Error("a nil check must equal nil alone")
	}
}

func TestAChecksTextSaysWhatIsTriedAndHidesSecrets(t *testing.T) {
	for _, c := range []struct{ text, protocol, want string }{
		{"http://", "http", "GET http://10.0.0.1:80/"},
		{"https://[2001:DB8::1]/a?token=" + secret, "https", "GET https://[2001:db8::1]:443/a?..."},
		{"httpGet: {port: admin, path: '/a b/100%', httpHeaders: [{name: x, value: " + secret + "}]}", "http", "GET http://10.0.0.1:9090/a%20b/100%25"},
		{"tcp://DB.example.com:1", "tcp", "TCP connect to db.example.com:1"},
		{"tcpSocket: {port: 1, send: " + secret + "}", "tcp", "TCP exchange with 10.0.0.1:1"},
		{"grpcs://:1/pay.V1", "grpcs", `gRPC health check of "pay.V1" at 10.0.0.1:1 over TLS`},
		{"postgresql://", "postgres", "PostgreSQL handshake with 10.0.0.1:5432"},
		{"mysql: {}", "mysql", "MySQL handshake with 10.0.0.1:3306"},
		{"redis://", "redis", "Redis PING to 10.0.0.1:6379"},
		{"exec: {command: [/bin/check, " + secret + "]}", "exec", "exec /bin/check"},
	} {
		at := entry()
		at.Local = c.protocol == "exec"
		if check := mustBind(t, c.text, at); check.String() != c.want || check.Protocol() != c.protocol {
			t.Errorf("%q gives %s %q, want %s %q", c.text, check.Protocol(), check, c.protocol, c.want)
		}
	}
}

func badProbes() map[string]string {
	const get = "httpGet: {port: 1}\n"
	header := func(h string) string { return "httpGet: {port: 1, httpHeaders: [" + h + "]}" }
	return map[string]string{
		"":                                       "empty",
		"# nothing\n":                            "empty",
		strings.Repeat("#", spec.MaxSpecBytes+1): "16 KiB",
		"\xff\xfe":                               "UTF-8",
		"/healthz":                               "neither a URL",
		"[1]":                                    "neither a URL",
		"httpGet: {port: 1":                      "not valid YAML",
		"httpGet:\n\tport: 1":                    "not tabs",
		get + "---\n" + get:                      "more than one YAML document",
		"```yaml\n" + get + "```":                "Markdown fence",
		"periodSeconds:\u00a02\n" + get:          "no-break spaces",
		"ftp://:21":                              `unknown scheme "ftp"`,
		"tcp://":                                 "needs a port",
		"http://8080/healthz":                    "needs a colon",
		"http://:0":                              "between 1 and 65535",
		"http://:65536":                          "between 1 and 65535",
		"http://::1:80":                          "needs brackets",
		"http://[fe80::1%25eth0]:80":             "zone",
		"http://127.1:80":                        "not an IP address",
		"http://2130706433:80":                   "not an IP address",
		"http://0x7f000001:80":                   "not an IP address",
		"http://0177.0.0.1:80":                   "not an IP address",
		"http://:80/a b":                         "one word",
		"http://me:" + secret + "@:80":           "no credentials",
		"postgres://me:" + secret + "@db":        "no credentials",
		"postgres://me:" + secret + "/x@db":      "no credentials",
		"postgres://db?password=" + secret:       "no query",
		"tcp://:80/path":                         "no path",
		"periodSeconds: 5":                       "no method",
		"httpGet: {path: /}":                     "httpGet.port: a port is required",
		"grpc: {}":                               "grpc.port: a port is required",
		"httpGet: 80":                            "httpGet: expected fields",
		"httpGet: {port: 80.5}":                  "httpGet.port:",
		"httpGet: {port:80}":                     "space after the colon",
		"httpGet: {prot: 80}":                    `httpGet: unknown field "prot"`,
		"httpget: {port: 80}":                    "did you mean httpGet?",
		"httpGet: {port: 1, port: 2}":            "given twice",
		"httpGet: {port: 1, scheme: ftp}":        "httpGet.scheme:",
		"httpGet: {port: 1, host: 'a:80'}":       "leave out any scheme, port or path",
		`httpGet: {port: 1, path: "/a\r\nb"}`:    "line break",
		"httpGet: {port: 1, path: 'http://a/b'}": "whole URL",
		header(`{name: a, value: "` + secret + `\r\nb: c"}`):           "httpGet.httpHeaders[0]: the value of header",
		header("{name: 'Authorization: " + secret + "'}"):              "has a colon",
		header("{name: a b}"):                                          "not a header name",
		header("{name: content-length, value: 5}"):                     "the probe sets it",
		header("{name: host, value: a}, {name: HOST}"):                 "given twice",
		header(strings.Repeat("{name: a},", 64+1)):                     "more than 64 headers",
		get + "tcpSocket: {port: 1}":                                   "both httpGet and tcpSocket",
		get + "period: 5":                                              "did you mean periodSeconds?",
		get + "periodSeconds: 5s":                                      `periodSeconds: "5s" is not a whole number`,
		get + "periodSeconds: -1":                                      "periodSeconds: -1 is not between 1 and 86400",
		get + "periodSeconds: 99999999999":                             "out of range",
		get + "timeoutSeconds: 3601":                                   "between 1 and 3600",
		get + "failureThreshold: 1001":                                 "between 1 and 1000",
		get + "recheckSeconds: 11":                                     "the period of 10",
		get + "damping: {flaps: 1}":                                    "damping.flaps: 1 is not between 2 and 100",
		get + "damping: maybe":                                         "neither true nor false",
		get + "expect: {status: [200, 99]}":                            "expect.status[1]:",
		get + "expect: {status: []}":                                   "none could pass",
		get + "expect: {body: {a: b}}":                                 "in quotes",
		get + "tls: {certFile: a}":                                     "go together",
		get + "tls: {caFile: a, verify: false}":                        "no effect",
		"{httpGet: {port: 1, scheme: HTTP}, tls: {}}":                  "contradicts",
		"{grpc: {port: 1}, expect: {body: a}}":                         "expect.body:",
		"{tcpSocket: {port: 1}, expect: {status: 200}}":                "expect.status:",
		"{tcpSocket: {port: 1, expect: a}, expect: {body: b}}":         "keep one",
		"httpGet: {port: 1, method: FETCH}":                            `httpGet.method: "FETCH" is not one of`,
		"httpGet: {port: 1, body: " + secret + "}":                     "httpGet.body: a body needs a method",
		"httpGet: {port: 1, method: POST, body: {a: b}}":               "httpGet.body: expected a single value",
		"{httpGet: {port: 1, method: HEAD}, expect: {body: a}}":        "httpGet.method: with HEAD",
		"grpc: {port: 1, authority: 'http://a/'}":                      "grpc.authority:",
		get + "keepConnection: always":                                 "keepConnection:",
		get + "expect: {regex: '(a'}":                                  "expect.regex: the pattern is not valid RE2: missing closing )",
		get + `expect: {regex: "(?=\e)"}`:                              "expect.regex: the pattern is not valid RE2",
		get + "expect: {regex: ''}":                                    "expect.regex: the pattern is empty",
		get + "expect: {regex: '(abcde){1000}'}":                       "expect.regex: the pattern is too large",
		get + "expect: {json: status}":                                 "expect.json: expected paths",
		get + "expect: {json: {}}":                                     "expect.json: expected paths",
		get + "expect: {json: {a..b: c}}":                              `expect.json: "a..b" is not a path`,
		get + "expect: {json: {'a[*].b': c}}":                          "brackets hold a position",
		get + "expect: {json: {'a.*': c}}":                             "no wildcards",
		get + "expect: {json: {a: }}":                                  "expect.json.a: the value is missing",
		get + "expect: {json: {a: [1]}}":                               "expect.json.a: expected a single value",
		get + "expect: {json: {a.b: 1, a: {b: 2}}}":                    "given twice",
		get + "expect: {json: {" + strings.Repeat("a.", 16) + "a: b}}": "expect.json: a path has more than 16 steps",
		"{grpc: {port: 1}, expect: {json: {a: b}}}":                    "expect.json: only httpGet",
		"all: []":          "all: no check is listed",
		"all: {redis: {}}": "all: expected a list",
		"all: [" + strings.Repeat("redis: {},", 8+1) + "]": "all: there are more than 8 checks",
		"all: [all: [redis: {}]]":                          "all[0]: all applies to the whole probe",
		"all: [{redis: {}, periodSeconds: 1}]":             "all[0]: periodSeconds applies to the whole probe",
		"all: [redis: {}, {tls: true}]":                    "all[1]: the probe has no method",
		"all: [redis: {}, grpc: {}]":                       "all[1].grpc.port: a port is required",
		"all: [{redis: {}, expect: {body: a}}]":            "all[0].expect.body:",
		"{all: [redis: {}], tls: true}":                    "tls: all makes no connection",
		"exec: {command: []}":                              "command is empty",
		"exec: {command: [&a " + strings.Repeat("a", 7000) + strings.Repeat(", *a", 2000) + "]}": "alias",
		"exec: {}":                     "command is empty",
		"exec: {command: cat /tmp/ok}": "exec.command: expected a list",
		"&a {httpGet: *a}":             "contains itself",
		`"\e[2J": 1`:                   `"\x1b[2J"`,
	}
}

func TestABadProbeIsRefusedWithItsCause(t *testing.T) {
	for text, want := range badProbes() {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("Parse(%.80q) = %v, want an error with %q and no secret", text, err, want)
		}
	}
}

func TestRulesFollowKubeletOnceAProbeStatesItsTiming(t *testing.T) {
	for fields, change := range map[string]func(*health.Rules){
		"":                                    func(*health.Rules) {},
		"timeoutSeconds: 2":                   func(r *health.Rules) { r.Timeout = 2 * time.Second },
		"initialDelaySeconds: 7":              func(r *health.Rules) { r.InitialDelay = 7 * time.Second },
		"successThreshold: 2":                 func(r *health.Rules) { r.SuccessThreshold = 2 },
		"periodSeconds: 10":                   func(r *health.Rules) { r.Recheck = 0 },
		"failureThreshold: 5":                 func(r *health.Rules) { r.FailureThreshold, r.Recheck = 5, 0 },
		"periodSeconds: 5\nrecheckSeconds: 2": func(r *health.Rules) { r.Period, r.Recheck = 5*time.Second, 2*time.Second },
		"recheckSeconds: 0":                   func(r *health.Rules) { r.Recheck = 0 },
		"damping: false":                      func(r *health.Rules) { r.Damping = health.Damping{} },
		"damping: {flaps: 5}":                 func(r *health.Rules) { r.Damping.Flaps = 5 },
		"damping: {halfLifeSeconds: 9}":       func(r *health.Rules) { r.Damping.HalfLife = 9 * time.Second },
	} {
		want := health.DefaultRules()
		change(&want)
		if diff := cmp.Diff(want, mustParse(t, "postgres: {port: 5432}\n"+fields).Rules()); diff != "" {
			t.Errorf("%q:\n%s", fields, diff)
		}
	}
}

func TestAReadinessProbeMeansWhatItsYAMLDoes(t *testing.T) {
	type probe = networkingv1alpha3.ReadinessProbe
	at := entry()
	at.Local = true
	for text, p := range map[string]*probe{
		"{httpGet: {port: 1, path: a, host: b, scheme: HTTPS, httpHeaders: [{name: host, value: c}]}, initialDelaySeconds: 2, " +
			"periodSeconds: 3, timeoutSeconds: 4, successThreshold: 5, failureThreshold: 6}": {
			InitialDelaySeconds: 2, PeriodSeconds: 3, TimeoutSeconds: 4, SuccessThreshold: 5, FailureThreshold: 6,
			HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_HttpGet{HttpGet: &networkingv1alpha3.HTTPHealthCheckConfig{
				Port: 1, Path: "a", Host: "b", Scheme: "HTTPS", HttpHeaders: []*networkingv1alpha3.HTTPHeader{{Name: "Host", Value: "c"}},
			}},
		},
		"tcp://b:1":                {HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_TcpSocket{TcpSocket: &networkingv1alpha3.TCPHealthCheckConfig{Host: "b", Port: 1}}},
		"grpc://:1/a":              {HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_Grpc{Grpc: &networkingv1alpha3.GrpcHealthCheckConfig{Port: 1, Service: "a"}}},
		"exec: {command: [a, '']}": {HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_Exec{Exec: &networkingv1alpha3.ExecHealthCheckConfig{Command: []string{"a", ""}}}},
	} {
		spec, err := FromReadinessProbe(p)
		must(t, err)
		if got, err := spec.Bind(at); err != nil || !got.Equal(mustBind(t, text, at)) {
			t.Errorf("the probe for %q gives %v, %v", text, got, err)
		}
	}
	// The CRD admits all of these.
	for want, p := range map[string]*probe{
		"no method":    nil,
		"grpc.port":    {HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_Grpc{Grpc: &networkingv1alpha3.GrpcHealthCheckConfig{}}},
		"exec.command": {HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_Exec{Exec: &networkingv1alpha3.ExecHealthCheckConfig{}}},
	} {
		if _, err := FromReadinessProbe(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAReadinessProbeKeepsEveryCharacterAndHasALimitForEachField(t *testing.T) {
	get := func(path, value string) (*Spec, error) {
		return FromReadinessProbe(&networkingv1alpha3.ReadinessProbe{HealthCheckMethod: &networkingv1alpha3.ReadinessProbe_HttpGet{
			HttpGet: &networkingv1alpha3.HTTPHealthCheckConfig{Port: 1, Path: path, HttpHeaders: []*networkingv1alpha3.HTTPHeader{{Name: "A", Value: value}}},
		}})
	}
	// YAML takes the first for a line break, and refuses the second, unless they are escaped.
	for _, value := range []string{"a\u0085b", "a\u0099b"} {
		s, err := get("/", value)
		must(t, err)
		text := fmt.Sprintf("httpGet: {port: 1, httpHeaders: [{name: A, value: %q}]}", value)
		if got, err := s.Bind(entry()); err != nil || !got.Equal(mustBind(t, text, entry())) {
			t.Errorf("the probe for %q gives %v, %v", text, got, err)
		}
	}
	long := strings.Repeat("a", spec.MaxSpecBytes-1)
	_, err := get("/"+long, long)
	must(t, err)
	for want, extra := range map[string]struct{ path, value string }{"the path is longer": {path: "a"}, "the headers are longer": {value: "a"}} {
		if _, err := get("/"+long+extra.path, long+extra.value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestBindFindsWhatToDialOrSaysWhyNot(t *testing.T) {
	for _, c := range []struct {
		text string
		at   Endpoint
		want string
	}{
		{"tcp://:1", Endpoint{Address: "2001:db8::1"}, "to [2001:db8::1]:1"},
		{"tcp://localhost:1", Endpoint{Address: "vm.example.com"}, "to vm.example.com:1"},
		{"tcp://10.0.0.2:1", Endpoint{Address: "unix:///run/a"}, "to 10.0.0.2:1"},
		{"tcp://10.0.0.2:1", Endpoint{}, "to 10.0.0.2:1"},
		{"tcp://localhost:1", Endpoint{Address: "10.0.0.1", Local: true}, "to localhost:1"},
		{"tcp://:1", Endpoint{Address: "10.0.0.1", Local: true}, "to 10.0.0.1:1"},
		{"tcp://:1", Endpoint{Local: true}, "to localhost:1"},
		{"tcp://:1", Endpoint{}, "the address is empty"},
		{"tcp://localhost:1", Endpoint{Address: "unix://@a"}, "unix:// address"},
		{"tcp://:1", Endpoint{Address: "10.0.0.256"}, `address: "10.0.0.256" is not`},
		{"tcp://:web", entry(), `no port is named "web": spec.ports has admin, http`},
		{"tcp://:web", Endpoint{Address: "a", Ports: map[string]uint32{"web": 1 << 16}}, "between 1 and 65535"},
		{"exec: {command: ['true']}", entry(), "only in pilot-status-agent"},
		{"exec: {command: [/bin/grpc_health_probe, '-addr=:5000']}", entry(), "use the built-in grpc probe"},
		{`exec: {command: [sh, -c, 'exec pg_isready -U "$USER"']}`, entry(), "use the built-in postgres probe"},
		{`exec: {command: [sh, -c, 'test "$(redis-cli ping)" = PONG']}`, entry(), "use the built-in redis probe"},
		{"exec: {command: [redis-cli, ping]}", Endpoint{Local: true}, "exec redis-cli"},
		{"all: [redis: {}, exec: {command: [a]}]", entry(), "all[1]: an exec probe runs only"},
		{"all: [redis: {}, tcpSocket: {port: web}]", entry(), `all[1]: no port is named "web"`},
	} {
		check, err := mustParse(t, c.text).Bind(c.at)
		got := fmt.Sprint(err)
		if err == nil {
			got = check.String()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q at %+v gives %q, want %q", c.text, c.at, got, c.want)
		}
	}
}

func TestConnectTakesABoundedSetOfPorts(t *testing.T) {
	var many []uint32
	for port := range uint32(128 + 1) {
		many = append(many, port+1)
	}
	for _, ports := range [][]uint32{nil, {0}, {80, 65536}, many} {
		if _, err := Connect(ports...); err == nil {
			t.Errorf("Connect(%v) is accepted", ports)
		}
	}
	bound := func(ports ...uint32) *Check {
		spec, err := Connect(ports...)
		must(t, err)
		check, err := spec.Bind(entry())
		must(t, err)
		return check
	}
	if !bound(443, 80, 80).Equal(bound(80, 443)) || bound(80, 443).Equal(bound(80, 444)) || !bound(80).Equal(mustBind(t, "tcp://:80", entry())) {
		t.Error("the set of ports, and nothing else, must decide equality")
	}
	if got, want := bound(many[:128]...).String(), "TCP connect to 10.0.0.1 ports 1, 2, 3, 4, 5, 6 and 122 more"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !bound(3306).Equal(mustBind(t, "mysql://", entry())) || bound(22, 3306).String() != "MySQL handshake with 10.0.0.1:3306 and 1 more check" {
		t.Errorf("the MySQL port gets %q and %q", bound(3306), bound(22, 3306))
	}
}

func TestWeakProbesAreWarnedAbout(t *testing.T) {
	for text, want := range map[string][]string{
		"http://:80":                         nil,
		"mysql://":                           nil,
		"tcpSocket: {port: 25, expect: 220}": nil,
		"tcp://:80":                          {"sidecar"},
		"tcp://:3306":                        {"sidecar", "max_connect_errors"},
		"{redis: {}, timeoutSeconds: 11}":    {"longer than the period"},
	} {
		if got := mustBind(t, text, entry()).Warnings(); !cmp.Equal(got, want, cmp.Comparer(func(a, b string) bool {
			return strings.Contains(a, b) || strings.Contains(b, a)
		})) {
			t.Errorf("%q warns %q, want %q", text, got, want)
		}
	}
}

func TestACheckStaysSmallHoweverLargeItsSpec(t *testing.T) {
	long := strings.Repeat("a", 7000)
	c := mustBind(t, "httpGet: {port: 1, path: /"+long+", httpHeaders: [{name: a, value: "+long+"}]}", entry())
	if size := int(unsafe.Sizeof(*c)) + len(c.PassMessage()) + len(c.Hostname); size > 256 {
		t.Errorf("a check takes %d bytes", size)
	}
}

func FuzzParse(f *testing.F) {
	for text := range badProbes() {
		f.Add(text[:min(len(text), 300)])
	}
	f.Add("https://[::1]:http/a%20b?c=d")
	f.Add("postgres://me@db:5432/app")
	f.Add("httpGet: {port: 1, path: a, httpHeaders: [{name: host, value: b}]}\ntls: {caFile: a}\nexpect: {status: [2xx, 301-302], body: a}")
	f.Add("tcpSocket: {port: 1, send: !!binary AAE=, expect: a}\ndamping: {flaps: 4}\nrecheckSeconds: 1")
	f.Fuzz(func(t *testing.T, text string) {
		plain := func(message string) {
			if len(message) > 1024 || strings.ContainsFunc(message, unicode.IsControl) {
				t.Fatalf("the message is long or has a control character: %q", message)
			}
		}
		spec, err := Parse(text)
		if err != nil {
			plain(err.Error())
			return
		}
		if r := spec.Rules(); r.Period <= 0 || r.Timeout <= 0 || r.SuccessThreshold < 1 || r.FailureThreshold < 1 || r.Recheck < 0 {
			t.Fatalf("unusable rules: %+v", r)
		}
		at := entry()
		at.Local = true
		check, err := spec.Bind(at)
		if err != nil {
			plain(err.Error())
			return
		}
		plain(check.String())
		if !check.Equal(mustBind(t, text, at)) {
			t.Fatal("the same text gave two checks")
		}
	})
}
