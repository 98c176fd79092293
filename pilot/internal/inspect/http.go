package inspect

import (
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

//go:embed page
var page embed.FS

// contentPolicy lets the page load its own files and nothing else. Trusted Types make
// the browser refuse any attempt to turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the page, its JSON and pprof. Streams and profiles end with their
// request's context.
func (f *Fleet) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", servePage)
	mux.HandleFunc("/api/stream", f.serveStream)
	mux.HandleFunc("/api/status", f.serveStatus)
	mux.HandleFunc("/api/targets", f.serveView(f.healthReport))
	mux.HandleFunc("/api/targets/{kind}/{namespace}/{name}", f.serveDetail)
	for name, view := range f.views() {
		mux.HandleFunc("/api/"+name, f.serveView(view))
	}
	mux.HandleFunc("/debug/pprof/{profile...}", serveProfile)

	return http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		header := out.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		site := request.Header.Get("Sec-Fetch-Site")
		switch {
		case arrivedOnLoopback(request) && !isLoopbackHost(request.Host):
			// Any web site can point a name of its own at 127.0.0.1, and then read what answers.
			fail(out, http.StatusForbidden, "this address answers only to the host localhost or a loopback IP")
		case request.URL.Path != "/" && (site == "cross-site" || site == "same-site"):
			fail(out, http.StatusForbidden, "other sites may link to the page, and to nothing else")
		case request.Method != http.MethodGet && request.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			fail(out, http.StatusMethodNotAllowed, "this address is read-only")
		default:
			mux.ServeHTTP(out, request)
		}
	})
}

func arrivedOnLoopback(request *http.Request) bool {
	local, ok := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !ok || local.IP.IsLoopback()
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func servePage(out http.ResponseWriter, request *http.Request) {
	name := "page" + request.URL.Path
	if request.URL.Path == "/" {
		name += "index.html"
	}
	if _, err := fs.Stat(page, name); err != nil {
		fail(out, http.StatusNotFound, "no such path: try /, /api/targets, /api/history, /api/queue, /api/shards or /debug/pprof/")
		return
	}
	http.ServeFileFS(out, request, page, name)
}

func (f *Fleet) serveView(view func(snapshot) *report) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		by, err := parseFilter(request.URL.RawQuery)
		switch {
		case err != nil:
			fail(out, http.StatusBadRequest, err.Error())
		case !f.options.Ready():
			fail(out, http.StatusServiceUnavailable, stillLoading)
		case by.table:
			out.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(out, view(f.snapshot(by)).table())
		default:
			reply(out, http.StatusOK, view(f.snapshot(by)))
		}
	}
}

func (f *Fleet) serveDetail(out http.ResponseWriter, request *http.Request) {
	kind, err := parseKind(request.PathValue("kind"))
	if err != nil {
		fail(out, http.StatusBadRequest, err.Error())
		return
	}
	key := api.Key{Kind: kind, Namespace: request.PathValue("namespace"), Name: request.PathValue("name")}
	loaded := f.options.Ready()
	switch detail, found := f.detail(key); {
	case found:
		reply(out, http.StatusOK, detail)
	case !loaded:
		fail(out, http.StatusServiceUnavailable, stillLoading)
	default:
		fail(out, http.StatusNotFound, key.String()+" does not exist, or is not checked by this revision")
	}
}

func fail(out http.ResponseWriter, code int, message string) {
	reply(out, code, Problem{Error: api.Clean(message)})
}

func reply(out http.ResponseWriter, code int, body any) {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(code)
	_ = json.NewEncoder(out).Encode(body) // It fails only once the reader has gone.
}
