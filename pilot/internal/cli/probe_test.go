package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
)

func TestAGivenProbeNeedsOnlyItsEntry(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if resource := path.Base(request.URL.Path); resource != "workloadentries" {
			t.Errorf("%s were read", resource)
		}
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(out, `{"items": [%s]}`, member(""))
	}))
	a := &app{}
	root := newRoot(a)
	root.SetContext(t.Context())
	if err := root.ParseFlags([]string{"--kubeconfig", kubeconfigFor(t, server)}); err != nil {
		t.Fatal(err)
	}
	p := &probeCommand{selector: selector{app: a, namespace: "shop"}, override: "tcp://:80"}
	if check, _, err := p.fromEntry(root, []string{"pay-1"}); check == nil || err != nil {
		t.Errorf("got %v, %v", check, err)
	}
}
