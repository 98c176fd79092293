package topology

import (
	"fmt"
	"slices"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	"k8s.io/utils/lru"

	"github.com/pilot-status/pilot-status/pkg/probe"
)

const (
	// maxSpecs is how many different probes are remembered.
	maxSpecs = 4096
	// slowRead is far more than a usual probe takes to read, and far less than a large regex can.
	slowRead = 2 * time.Millisecond
)

// specs reads each probe once for all the members that it applies to. One that is refused is
// remembered too, since refusing it may have been the most work.
type specs struct {
	known *lru.Cache
	// read is probe.Parse.
	read func(text string) (*probe.Spec, error)
	// slow adds up the reads that took over slowRead, until it is taken.
	slow time.Duration
}

type readSpec struct {
	spec *probe.Spec
	err  error
}

// portList is the key of an implied probe, apart from the texts of written ones.
type portList string

func newSpecs() *specs { return &specs{known: lru.New(maxSpecs), read: probe.Parse} }

func (s *specs) parse(text string) (*probe.Spec, error) {
	return s.get(text, func() (*probe.Spec, error) { return s.read(text) })
}

func (s *specs) convert(given *networking.ReadinessProbe) (*probe.Spec, error) {
	return s.get(given, func() (*probe.Spec, error) { return probe.FromReadinessProbe(given) })
}

func (s *specs) connect(ports []uint32) (*probe.Spec, error) {
	slices.Sort(ports)
	ports = slices.Compact(ports)
	return s.get(portList(fmt.Sprint(ports)), func() (*probe.Spec, error) { return probe.Connect(ports...) })
}

func (s *specs) get(key any, read func() (*probe.Spec, error)) (*probe.Spec, error) {
	if known, found := s.known.Get(key); found {
		return known.(readSpec).spec, known.(readSpec).err
	}
	start := time.Now()
	spec, err := read()
	if took := time.Since(start); took > slowRead {
		s.slow += took
	}
	s.known.Add(key, readSpec{spec, err})
	return spec, err
}

// takeSlow returns the time spent on slow reads since it was last called.
func (s *specs) takeSlow() time.Duration {
	slow := s.slow
	s.slow = 0
	return slow
}
