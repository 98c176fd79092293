package probe

import (
	"fmt"
	"testing"
)

func TestAParserSharesOnlyWhatIsEqual(t *testing.T) {
	var texts []string
	for _, rest := range []string{"", ", periodSeconds: 3", ", expect: {regex: a+}", ", expect: {regex: b+}", ", tls: {serverName: pay.test}", ", keepConnection: true"} {
		for port := range 2 * recentSettings {
			texts = append(texts,
				fmt.Sprintf("{httpGet: {port: %d, path: /%[1]d}%s}", port+1, rest),
				fmt.Sprintf("{tcpSocket: {port: 80, host: vm-%d.test}%s}", port, rest),
				fmt.Sprintf("{all: [{grpc: {port: %d}}, {redis: {}}]}", port+1))
		}
	}
	var parser Parser
	specs := make([]*Spec, len(texts))
	for i, text := range texts {
		var err error
		if specs[i], err = parser.Parse(text); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	at := Endpoint{Address: "192.0.2.1"}
	for i, text := range texts {
		got, err := specs[i].Bind(at)
		if want := mustBind(t, text, at); err != nil || !got.Equal(want) || got.String() != want.String() || got.Rules() != want.Rules() ||
			got.spec.unshown().String() != want.spec.unshown().String() || got.spec.keep != want.spec.keep {
			t.Fatalf("%s gives %v (%v), want %v", text, got, err, want)
		}
	}
	if specs[0].settings != specs[3].settings {
		t.Error("probes that differ only in port and path share nothing")
	}
}
