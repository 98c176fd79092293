package probe

import (
	"strings"
	"testing"
)

// Fingerprints are stored. A change to any of these makes every such probe look new on upgrade.
func TestFingerprintsNeverChange(t *testing.T) {
	for text, want := range map[string]string{
		"http://:80/healthz":   "",
		"https://:443":         "",
		"tcp://:1":             "",
		"grpcs://:1/pay":       "",
		"postgres://":          "",
		"mysql://":             "",
		"rediss://":            "",
		"exec: {command: [a]}": "",
		"{httpGet: {port: 80, host: a.test}, periodSeconds: 3, timeoutSeconds: 2, failureThreshold: 9}": "",

		"http://:80/?a=1":                       "8e9847",
		"http://:80/?a=2":                       "5c69fd",
		"http://:80/" + strings.Repeat("a", 90): "6a2060",
		"grpc://:1/" + strings.Repeat("a", 90):  "7a5fc2",
		"httpGet: {port: 80, httpHeaders: [{name: a, value: b}, {name: c}]}": "c8a700",
		"httpGet: {port: 80, httpHeaders: [{name: C}, {name: A, value: b}]}": "c8a700",
		"{httpGet: {port: 80}, expect: {status: [2xx, 404], body: up}}":      "e9b8f3",
		"tcpSocket: {port: 1, send: a, expect: b}":                           "64186c",
		"{tcpSocket: {port: 1}, tls: {verify: true, serverName: a.test}}":    "9afa6b",
		"{tcpSocket: {port: 1}, tls: {caFile: a, certFile: b, keyFile: c}}":  "a9cafd",
		"postgres://app@/shop":                                              "1f4e77",
		"all: [redis: {}, mysql: {}]":                                       "101ff0",
		"all: [redis: {}, mysql: {port: 1}]":                                "fcf726",
		"httpGet: {port: 1, method: POST, body: a}":                         "d3ffe3",
		"{httpGet: {port: 1}, expect: {regex: a, json: {b.c: d, e: null}}}": "d0afe5",
		"grpc: {port: 1, authority: a}":                                     "a30dc9",
		"{httpGet: {port: 1, method: HEAD}, keepConnection: true}":          "",
		"{redis: {passwordFrom: {file: /a}}, tls: true}":                    "97cca7",
		"{redis: {passwordFrom: {file: /a}}, tls: {verify: false}}":         "97cca7",
		"mysql://app@":            "916c19",
		"exec: {command: [a, b]}": "1486d6",
	} {
		for _, address := range []string{"10.0.0.1", "b.test"} {
			if got := mustBind(t, text, Endpoint{Address: address, Local: true}).Fingerprint(); got != want {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	}
	spec, err := Connect(1, 2, 3, 4, 5, 6, 7)
	must(t, err)
	check, err := spec.Bind(entry())
	must(t, err)
	if got := check.Fingerprint(); got != "60b040" || check.Sockets() != 7 {
		t.Errorf("seven ports: got %q and %d sockets", got, check.Sockets())
	}
}
