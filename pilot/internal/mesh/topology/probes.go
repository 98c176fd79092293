package topology

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pkg/probe"
)

var errNoProbe = errors.New("no probe applies: set " + api.Probe + ", give the entry a TCP port, or select it with a ServiceEntry or Service")

// maxNamed is the most services that the source of an implied probe names.
const maxNamed = 4

// written is a probe annotation.
type written struct {
	text string
	// source says in words where it was found, and is empty if there is none.
	source string
}

// writtenProbe returns the probe annotation that applies: the entry's, its group's, or,
// unless the group has a spec.probe, the one that its other services agree on.
func (s *subject) writtenProbe() (written, error) {
	if own := s.annotation(api.Probe); own.source != "" {
		return own, nil
	}
	// Any other probe could pass a target that the group's probe fails.
	if s.of.GroupErr != nil || s.workloadGroup() != nil && s.workloadGroup().Spec.GetProbe() != nil {
		return written{}, s.of.GroupErr
	}
	// A deleted service gives way to the one that has replaced it.
	replaced := slices.ContainsFunc(s.services, func(service *mesh.Service) bool {
		_, probed := service.Annotation(api.Probe)
		return probed && !service.Deleted
	})
	var first *mesh.Service
	var found written
	for _, service := range s.services {
		switch text, ok := service.Annotation(api.Probe); {
		case !ok, service.Deleted && (replaced || first != nil):
		case first == nil:
			first, found = service, written{text, "annotation " + api.Probe + " of " + service.String()}
		case !s.sameProbe(found.text, text):
			return written{}, fmt.Errorf("%s and %s disagree on %s: make them equal, or set it on the entry or its group", first, service, api.Probe)
		}
	}
	return found, nil
}

// sameProbe reports whether two texts do the same to the entry, however they are written.
func (s *subject) sameProbe(a, b string) bool {
	if a == b || api.IsWord(a, api.ProbeAgent) && api.IsWord(b, api.ProbeAgent) || api.IsWord(a, api.ProbeNone) && api.IsWord(b, api.ProbeNone) {
		return true
	}
	first, err := s.bind(s.mesh.specs.parse(a))
	second, _ := s.bind(s.mesh.specs.parse(b))
	return err == nil && first.Equal(second)
}

// bindProbes sets the probe and the startup probe of t.
func (s *subject) bindProbes(t *api.Target, given written) error {
	var err error
	switch group := s.workloadGroup(); {
	case given.source != "":
		t.Source = given.source
		t.Probe, err = s.bind(s.mesh.specs.parse(given.text))
	case group != nil && group.Spec.GetProbe() != nil:
		t.Source = "spec.probe of " + s.of.Group.String()
		t.Probe, err = s.bind(s.mesh.specs.convert(group.Spec.GetProbe()))
	default:
		ports, source := s.impliedPorts()
		if len(ports) == 0 {
			return errNoProbe
		}
		t.Source, t.Implied = source, true
		t.Probe, err = s.bind(s.mesh.specs.connect(ports))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.Source, err)
	}
	if startup := s.annotation(api.StartupProbe); startup.source != "" {
		t.Startup, err = s.bind(s.mesh.specs.parse(startup.text))
		if err != nil {
			return fmt.Errorf("%s: %w", startup.source, err)
		}
	}
	return nil
}

// bind aims a probe that has just been read at the entry.
func (s *subject) bind(spec *probe.Spec, err error) (*probe.Check, error) {
	if err != nil {
		return nil, err
	}
	return spec.Bind(probe.Endpoint{
		Namespace:  s.entry.Namespace,
		Address:    s.entry.Spec.GetAddress(),
		ServerName: strings.TrimSpace(s.entry.Annotations[api.ServerName]),
		Ports:      s.namedPorts(),
		Workload:   s.workload(),
	})
}

// workload says what istiod takes the entry for: its label decides, and else whether it has an account.
func (s *subject) workload() probe.Workload {
	w := probe.Workload{Account: s.entry.Spec.GetServiceAccount()}
	mode, labelled := mesh.Labels(s.entry)[api.TLSMode]
	w.Sidecar = mode == "istio" || !labelled && w.Account != ""
	for _, service := range s.services {
		for _, port := range service.Ports {
			if port.HTTP {
				w.HTTPPorts = append(w.HTTPPorts, port.On(s.entry.Spec.GetPorts()))
			}
		}
	}
	slices.Sort(w.HTTPPorts)
	w.HTTPPorts = slices.Compact(w.HTTPPorts)
	return w
}

// namedPorts returns the ports that a probe may name: the entry's, and those of its
// services. A name that two services give different numbers is left out.
func (s *subject) namedPorts() map[string]uint32 {
	ports := map[string]uint32{}
	for _, service := range s.services {
		for _, port := range service.Ports {
			if known, seen := ports[port.Name]; seen && known != port.Number {
				ports[port.Name] = 0
			} else {
				ports[port.Name] = port.Number
			}
		}
	}
	maps.DeleteFunc(ports, func(name string, number uint32) bool { return name == "" || number == 0 })
	return mesh.Overlay(ports, s.entry.Spec.GetPorts())
}

// impliedPorts returns the TCP ports that istiod routes to. Where it routes to none,
// they are the entry's own.
func (s *subject) impliedPorts() (ports []uint32, source string) {
	own, udp := s.entry.Spec.GetPorts(), map[string]bool{}
	var routing []*mesh.Service
	for _, service := range s.services {
		before := len(ports)
		for _, port := range service.Ports {
			if !port.TCP {
				udp[port.Name] = true
			} else if number := port.On(own); number != 0 {
				ports = append(ports, number)
			}
		}
		if len(ports) > before {
			routing = append(routing, service)
		}
	}
	if len(ports) > 0 {
		return ports, "ports of " + listServices(routing)
	}
	for name, number := range own {
		if !udp[name] && !mesh.IsUDP(name, "") {
			ports = append(ports, number)
		}
	}
	return ports, "spec.ports"
}

// listServices gives a kind once for each run of services, as in "ServiceEntry a, b".
func listServices(services []*mesh.Service) string {
	var names []string
	for i, service := range services[:min(len(services), maxNamed)] {
		if i > 0 && services[i-1].Key.Kind == service.Key.Kind {
			names = append(names, service.Key.Name)
		} else {
			names = append(names, service.String())
		}
	}
	if more := len(services) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
