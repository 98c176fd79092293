package http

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
	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/internal/wire"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

// maxRequests is kubelet's: nine redirects are followed, and a tenth fails.
const maxRequests = 10

// attempt gives a dial.Attempt the steps of HTTP.
type attempt struct{ *dial.Attempt }

// hop is one request of an attempt. All go to the address that was vetted at
// the start, because a redirect to another host is never followed.
type hop struct {
	request
	to     netip.AddrPort
	secure bool
	keep   bool // the connection is worth keeping
	// anyStatus lets every reply pass, and follows no redirect.
	anyStatus bool
}

// answer is what came of one hop.
type answer struct {
	dial.Finding
	status      int  // zero if none was read
	followed    bool // the reply redirects, and the hop is now the next one
	reusable    bool // the connection can take another request
	turnsOnBody bool // it stands only if the body is as expected
}

func (h *action) Probe(ctx context.Context, base *dial.Attempt, to netip.AddrPort) dial.Finding {
	a := attempt{base}
	first := hop{request: h.request, to: to, secure: a.Spec.TLS.Enabled, keep: a.Keeping()}
	if a.Anonymous {
		return a.fetchAnonymously(ctx, first)
	}
	if a.Spec.SecretRefs != nil {
		return a.fetchWithSecrets(ctx, first)
	}
	return a.withRole(ctx, first, a.fetch(ctx, first).Finding)
}

// fetch makes a request and follows its redirects.
func (a attempt) fetch(ctx context.Context, h hop) answer {
	var earlier string
	for range maxRequests {
		var ans answer
		if h.secure {
			ans = a.overTLS(ctx, &h)
		} else {
			ans = a.inTheClear(ctx, &h)
		}
		ans.Reply = earlier + ans.Reply
		if !ans.followed {
			return ans
		}
		earlier = ans.Reply
		h.keep = false
	}
	f := dial.Failed(health.BadResponse, "more than 9 redirects")
	f.Reply = earlier
	return answer{Finding: f}
}

// judgeHead judges a reply by its status. If that redirects, h becomes the next request.
func (a attempt) judgeHead(h *hop, status int, location string) answer {
	ans := answer{Finding: dial.Passed(""), status: status}
	if h.anyStatus {
		return ans
	}
	// A probe that lists a redirect's status wants the redirect itself.
	if location != "" && wire.Redirects(status) && !a.Spec.Expect.Lists(status) {
		ans.Finding, ans.followed = a.follow(h, status, location)
	}
	if !ans.followed && ans.Outcome == health.Passed && !a.Spec.Expect.Accepts(status) {
		detail := "status " + strconv.Itoa(status)
		if ans.Detail != "" {
			detail += " (" + ans.Detail + ")"
		}
		ans.Finding = dial.FailedBy(faultOfStatus(status), health.BadStatus, detail)
	}
	ans.turnsOnBody = !ans.followed && ans.Outcome == health.Passed && a.Spec.Expect.HasContent()
	return ans
}

// faultOfStatus classifies a status that the probe does not accept.
func faultOfStatus(status int) health.Fault {
	if status/100 == 4 {
		return health.ClientError
	}
	return health.SaysDown
}

// readBody reads as much of a body as judging or inspecting the reply needs. It calls
// hurry before it reads what decides nothing.
func (a attempt) readBody(ans *answer, body io.Reader, encoding string, hurry func()) {
	e := &a.Spec.Expect
	if !ans.turnsOnBody && !a.Inspected {
		return
	}
	var content []byte
	if !ans.turnsOnBody {
		hurry()
	}
	body, err := wire.Decode(body, encoding)
	if err == nil {
		content, err = wire.Gather(body, wire.MaxContent, e.FoundText())
	}
	if ans.turnsOnBody {
		if fault := e.JudgeBody(content, err, a.Deadline); fault != nil {
			ans.Finding = a.Judge(fault)
		}
	}
	if a.Inspected {
		var rest []byte
		hurry()
		if err == nil {
			rest, _ = wire.Gather(body, wire.MaxContent-len(content), func([]byte) bool { return false })
		}
		ans.Reply = string(content) + string(rest)
	}
}

// follow moves h to a redirect's location if that is on the same host. If not,
// a pass means that the redirect itself is the reply to judge, as in kubelet.
func (a attempt) follow(h *hop, status int, location string) (f dial.Finding, followed bool) {
	from, errFrom := url.Parse(h.scheme() + "://" + net.JoinHostPort(a.Hostname, strconv.Itoa(int(h.to.Port()))) + h.target)
	reference, err := url.Parse(location)
	if errFrom != nil || err != nil {
		return dial.Failed(health.BadResponse, "a redirect has a malformed location"), false
	}
	to := from.ResolveReference(reference)
	if host, ip, _ := spec.ParseHost(to.Hostname()); strings.TrimSuffix(host, ".") != strings.TrimSuffix(a.Hostname, ".") {
		if ip.IsValid() && a.Refusal(a.Check, ip) != "" {
			return dial.NotAllowed("a redirect leads to an address that is " + a.Refusal(a.Check, ip)), false
		}
		return dial.Passed("a redirect to another host was not followed"), false
	}
	port := uint64(a.Spec.DefaultPort(to.Scheme == "https"))
	if to.Port() != "" {
		port, err = strconv.ParseUint(to.Port(), 10, 16)
	}
	if err != nil || port == 0 || (to.Scheme != "http" && to.Scheme != "https") {
		return dial.Failed(health.BadResponse, "a redirect has a malformed location"), false
	}
	last := *h
	h.to = netip.AddrPortFrom(h.to.Addr(), uint16(port))
	h.secure = to.Scheme == "https"
	h.target = spec.RequestTarget(to)
	h.confineSecrets(last)
	if reference.Host != "" {
		h.host = to.Host
	}
	if status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect && h.method != http.MethodHead {
		h.method = http.MethodGet
		h.body = ""
	}
	return dial.Finding{}, true
}

func (h *hop) scheme() string {
	if h.secure {
		return "https"
	}
	return "http"
}

// appendHost writes the Host header's value. Like other clients it leaves out the
// scheme's own port, since proxies match the exact text.
func (a attempt) appendHost(out []byte, h *hop) []byte {
	switch {
	case h.host != "":
		return append(out, h.host...)
	case strings.Contains(a.Hostname, ":"):
		out = append(append(append(out, '['), a.Hostname...), ']')
	default:
		out = append(out, a.Hostname...)
	}
	if h.to.Port() == a.Spec.DefaultPort(h.secure) {
		return out
	}
	return strconv.AppendUint(append(out, ':'), uint64(h.to.Port()), 10)
}
