package probe

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
)

// maxRequests is kubelet's: nine redirects are followed, and a tenth fails.
const maxRequests = 10

// hop is one request of an attempt. All go to the address that was vetted at
// the start, because a redirect to another host is never followed.
type hop struct {
	request
	to     netip.AddrPort
	secure bool
	keep   bool // the connection is worth keeping
}

// answer is what came of one hop.
type answer struct {
	finding
	status   int  // zero if none was read
	followed bool // the reply redirects, and the hop is now the next one
	reusable bool // the connection can take another request
}

func (h *httpAction) probe(ctx context.Context, a *attempt, to netip.AddrPort) finding {
	first := hop{request: h.request, to: to, secure: a.spec.tls.enabled, keep: a.keeping()}
	if a.spec.secretRefs != nil {
		return a.fetchWithSecrets(ctx, first)
	}
	return a.withRole(ctx, first, a.fetch(ctx, first).finding)
}

// fetch makes a request and follows its redirects.
func (a *attempt) fetch(ctx context.Context, h hop) answer {
	var earlier string
	for range maxRequests {
		var ans answer
		if h.secure {
			ans = a.overTLS(ctx, &h)
		} else {
			ans = a.inTheClear(ctx, &h)
		}
		if ans.reply = earlier + ans.reply; !ans.followed {
			return ans
		}
		earlier, h.keep = ans.reply, false
	}
	f := failed(health.BadResponse, "more than 9 redirects")
	f.reply = earlier
	return answer{finding: f}
}

// judgeHead judges a reply by its status. If that redirects, h becomes the next request.
func (a *attempt) judgeHead(h *hop, status int, location string) answer {
	ans := answer{finding: passed(""), status: status}
	// A probe that lists a redirect's status wants the redirect itself.
	if location != "" && wire.Redirects(status) && !a.spec.expect.lists(status) {
		ans.finding, ans.followed = a.follow(h, status, location)
	}
	if !ans.followed && ans.outcome == health.Passed && !a.spec.expect.accepts(status) {
		detail := "status " + strconv.Itoa(status)
		if ans.detail != "" {
			detail += " (" + ans.detail + ")"
		}
		ans.finding = failedBy(faultOfStatus(status), health.BadStatus, detail)
	}
	return ans
}

// faultOfStatus classifies a status that the probe does not accept.
func faultOfStatus(status int) health.Fault {
	if status/100 == 4 {
		return health.ClientError
	}
	return health.SaysDown
}

// turnsOnBody reports whether the answer stands only if the body is as expected.
func (a *attempt) turnsOnBody(ans *answer) bool {
	return !ans.followed && ans.outcome == health.Passed && a.spec.expect.hasContent()
}

// readBody reads as much of a body as judging or inspecting the reply needs. It calls
// hurry before it reads what decides nothing.
func (a *attempt) readBody(ans *answer, body io.Reader, encoding string, hurry func()) {
	e, judged := &a.spec.expect, a.turnsOnBody(ans)
	if !judged && !a.inspected {
		return
	}
	var content []byte
	if !judged {
		hurry()
	}
	body, err := wire.Decode(body, encoding)
	if err == nil {
		content, err = wire.Gather(body, wire.MaxContent, e.foundText())
	}
	if judged {
		ans.finding = a.judge(ans.detail, e.judgeBody(content, err, a.deadline))
	}
	if a.inspected {
		var rest []byte
		if hurry(); err == nil {
			rest, _ = wire.Gather(body, wire.MaxContent-len(content), func([]byte) bool { return false })
		}
		ans.reply = string(content) + string(rest)
	}
}

// follow moves h to a redirect's location if that is on the same host. If not,
// a pass means that the redirect itself is the reply to judge, as in kubelet.
func (a *attempt) follow(h *hop, status int, location string) (f finding, followed bool) {
	from, errFrom := url.Parse(h.scheme() + "://" + net.JoinHostPort(a.host, strconv.Itoa(int(h.to.Port()))) + h.target)
	reference, err := url.Parse(location)
	if errFrom != nil || err != nil {
		return failed(health.BadResponse, "a redirect has a malformed location"), false
	}
	to := from.ResolveReference(reference)
	if host, ip, _ := parseHost(to.Hostname()); strings.TrimSuffix(host, ".") != strings.TrimSuffix(a.host, ".") {
		if ip.IsValid() && a.refusal(a.Check, ip) != "" {
			return notAllowed("a redirect leads to an address that is " + a.refusal(a.Check, ip)), false
		}
		return passed("a redirect to another host was not followed"), false
	}
	port := uint64(a.spec.defaultPort(to.Scheme == "https"))
	if to.Port() != "" {
		port, err = strconv.ParseUint(to.Port(), 10, 16)
	}
	if err != nil || port == 0 || (to.Scheme != "http" && to.Scheme != "https") {
		return failed(health.BadResponse, "a redirect has a malformed location"), false
	}
	last := *h
	h.to, h.secure, h.target = netip.AddrPortFrom(h.to.Addr(), uint16(port)), to.Scheme == "https", requestTarget(to)
	h.confineSecrets(last)
	if reference.Host != "" {
		h.host = to.Host
	}
	if status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect && h.method != http.MethodHead {
		h.method, h.body = http.MethodGet, ""
	}
	return finding{}, true
}

func (h *hop) scheme() string {
	if h.secure {
		return "https"
	}
	return "http"
}

// appendHost writes the Host header's value. Like other clients it leaves out the
// scheme's own port, since proxies match the exact text.
func (a *attempt) appendHost(out []byte, h *hop) []byte {
	switch {
	case h.host != "":
		return append(out, h.host...)
	case strings.Contains(a.host, ":"):
		out = append(append(append(out, '['), a.host...), ']')
	default:
		out = append(out, a.host...)
	}
	if h.to.Port() == a.spec.defaultPort(h.secure) {
		return out
	}
	return strconv.AppendUint(append(out, ':'), uint64(h.to.Port()), 10)
}
