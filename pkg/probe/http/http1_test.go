package http

import (
	"strings"
	"testing"

	"github.com/pilot-status/pilot-status/pkg/probe/dial"
	"github.com/pilot-status/pilot-status/pkg/probe/spec"
)

func FuzzRequest(f *testing.F) {
	f.Add("http://:80/a%20b?c=d")
	f.Add(`httpGet: {port: 1, path: "a b?c d", method: POST, body: "a\r\n\r\nb", httpHeaders: [{name: host, value: b}]}`)
	f.Add(`httpGet: {port: 1, httpHeaders: [{name: a, value: "b\r\nc: d"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := spec.Protocols{Protocol()}.Parse(text)
		if err != nil {
			return
		}
		check, err := parsed.Bind(spec.Endpoint{Address: "192.0.2.1"})
		h, single := parsed.Action.(*action)
		if err != nil || !single {
			return
		}
		request := string(attempt{&dial.Attempt{Check: check}}.appendRequest(nil, &hop{request: h.request}))
		request = strings.TrimSuffix(request, h.body)
		line, _, _ := strings.Cut(request, "\r\n")
		if strings.Count(line, " ") != 2 || strings.Index(request, "\r\n\r\n") != len(request)-4 || strings.Count(request, "\n") > len(h.headers)+8 {
			t.Fatalf("the probe breaks out of its request: %q", request)
		}
	})
}
