package debugport

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestThePortIsThatOfTheServersFlag(t *testing.T) {
	for args, want := range map[string]string{
		"serve":                           defaultPort,
		"serve --ambient --debug-addr=:1": "1",
		"serve --revision a --ambient --debug-addr [::1]:2":  "2",
		"serve --debug-addr=:1 --debug-addr=:3 --revision=a": "3",
		"tini -g -- pilot-status serve --debug-addr=:4":      "4",
		"serve --debug-addr=$(ADDRESS)":                      defaultPort,
		"serve --debug-addr=":                                "",
	} {
		pod, err := podOf(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: program, Args: strings.Fields(args)}}}})
		if pod.Port != want || (err != nil) != (want == "") {
			t.Errorf("%s: got port %q, %v; want %q", args, pod.Port, err, want)
		}
	}
}
