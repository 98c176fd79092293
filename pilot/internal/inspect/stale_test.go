package inspect

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestEveryAnswerSaysWhenTheViewIsStale(t *testing.T) {
	w := newWorld()
	w.store(entry("shop", "pay"), passing())
	istioctl := NewIstioctl(w.Fleet, &grants{})
	for _, view := range []*api.StaleView{nil, {Since: time.Now(), Resources: []string{"workloadentries.networking.istio.io"}}} {
		w.options.Stale = func() *api.StaleView { return view }
		check := func(what, answer string, err error) {
			if err != nil || strings.Contains(answer, "stale") != (view != nil) {
				t.Errorf("with the stale view %v, %s is %s, %v", view, what, answer, err)
			}
		}
		for name := range w.views() {
			for _, query := range []string{name, name + "?format=table"} {
				answer, err := ask(t, istioctl, anyone(), query)
				check(query, answer, err)
			}
		}
		check("the identifier", istioctl.identifier(), nil)
		stream, err := json.Marshal(w.server(false))
		check("the stream", string(stream), err)
		detail, _ := w.detail(entry("shop", "pay"))
		encoded, err := json.Marshal(detail)
		check("the detail", string(encoded), err)
	}
}
