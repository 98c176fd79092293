package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
	"github.com/pilot-status/pilot-status/tools/sandbox/process"
	"github.com/pilot-status/pilot-status/tools/sandbox/target"
)

// startServers starts what the samples point at. It returns the samples, with any port that was taken replaced.
func (d *demo) startServers() (string, error) {
	samples, err := readSamples()
	if err != nil {
		return "", err
	}
	steady := func(*target.Server) {}
	var ports []string
	for _, s := range []struct {
		port   string
		tcp    bool
		behave func(*target.Server)
	}{
		{port: "15181", behave: d.failsOnDemand("web-1")},
		{port: "15182", behave: d.failsOnDemand("web-2")},
		{port: "15183", behave: d.failsOnDemand("web-3")},
		{port: "15184", behave: steady, tcp: true}, // db
		{port: "15185", behave: overloaded},        // legacy
		{port: "15186", behave: steady},            // east-west
		{port: "15187", behave: steady},            // partner
		{port: "15188", behave: overloaded},        // partner
	} {
		addr, err := preferPort(s.port)
		if err != nil {
			return "", err
		}
		server, err := target.Start(target.Options{Addr: addr, TCP: s.tcp})
		if err != nil {
			return "", err
		}
		d.onClose(server.Down)
		s.behave(server)
		ports = append(ports, s.port, strconv.Itoa(server.Port))
	}
	return strings.NewReplacer(ports...).Replace(samples), nil
}

func overloaded(s *target.Server) { s.SetStatus(http.StatusServiceUnavailable) }

// failsOnDemand makes a server answer 500 while its marker exists, so that a user can fail it with touch.
func (d *demo) failsOnDemand(name string) func(*target.Server) {
	marker := d.failMarker(name)
	return func(s *target.Server) {
		_ = os.Remove(marker) // A demo that was killed may have left it.
		d.onClose(func() { _ = os.Remove(marker) })
		s.Handle(func(out http.ResponseWriter, _ *http.Request) {
			if _, err := os.Stat(marker); err == nil {
				out.WriteHeader(http.StatusInternalServerError)
			}
		})
	}
}

func (d *demo) failMarker(name string) string { return d.path(name + ".fail") }

func readSamples() (string, error) {
	root, err := checkout.Root()
	if err != nil {
		return "", err
	}
	files, err := filepath.Glob(filepath.Join(root, "manifests", "samples", "*.yaml"))
	if err != nil {
		return "", err
	}
	documents := make([]string, len(files))
	for i, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		documents[i] = string(data)
	}
	return strings.Join(documents, "\n---\n"), nil
}

// preferPort returns the loopback address with that port if it is free, and else any free one.
func preferPort(port string) (string, error) {
	addr := net.JoinHostPort("127.0.0.1", port)
	trial, err := net.Listen("tcp", addr)
	if err != nil {
		return process.FreeAddr()
	}
	return addr, trial.Close()
}
