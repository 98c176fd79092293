package roles

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
	"github.com/pilot-status/pilot-status/pkg/health"
)

// checker follows the stored labels, and knows which servers have been replaced without reading the Keeper's marks.
type checker struct {
	*world
	// primary is the last server that had the label. excused is set once it has been a replica since.
	primary string
	excused bool
	// replaced are the servers that have had a successor, and have been neither a replica nor drained since.
	replaced map[string]bool
}

func (c *checker) check() {
	primaries := slices.DeleteFunc(c.names(), func(name string) bool { return marksOf(c.entries[name]).label != health.Primary })
	switch {
	case len(primaries) > 1:
		c.t.Fatalf("%v are all stored as primaries", primaries)
	case len(primaries) == 0, primaries[0] == c.primary:
	case c.replaced[primaries[0]]:
		c.t.Fatalf("%s has been replaced, and is the primary again", primaries[0])
	default:
		c.replaced[c.primary] = !c.excused
		c.primary = primaries[0]
		c.excused = false
	}
	for _, name := range c.names() {
		if c.sightings[name].Claim == health.Following || c.targets[name].Drain != "" {
			c.replaced[name] = false
			c.excused = c.excused || name == c.primary
		}
	}
	// A primary that stands again, with no write on its way, has used its excuse up.
	if _, wanted := c.labels[c.primary]; len(primaries) == 1 && !wanted && c.sent[c.primary] == nil && c.sightings[c.primary].Claim.Writes() {
		c.excused = false
	}
}

// cluster resolves a world's entries as the topology does, while their service comes and goes.
type cluster struct {
	*world
	// writes selects all entries, and each of own selects one.
	writes  *istiov1.ServiceEntry
	own     []*istiov1.ServiceEntry
	deleted bool
}

func serviceEntry(name string, selector map[string]string) *istiov1.ServiceEntry {
	return &istiov1.ServiceEntry{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networking.ServiceEntry{
		Resolution: networking.ServiceEntry_STATIC, WorkloadSelector: &networking.WorkloadSelector{Labels: selector},
	}}
}

func newCluster(t *rapid.T) *cluster {
	c := &cluster{world: newWorld(t, "a1=primary", "a2=", "a3="), writes: serviceEntry("writes", map[string]string{"db": "a"})}
	byRole := rapid.Bool().Draw(t, "selects by role")
	if byRole {
		c.writes.Spec.WorkloadSelector.Labels[api.RoleLabel] = string(health.Primary)
	}
	checked := map[string]string{api.OptIn: "true", api.Probe: withRole}
	c.writes.Annotations = checked
	for _, name := range c.names() {
		entry := c.entries[name]
		entry.Spec.Address = "10.0.0." + name[1:]
		maps.Copy(entry.Labels, map[string]string{"db": "a", "host": name})
		if rapid.Bool().Draw(t, "has a probe of its own") {
			maps.Copy(entry.Annotations, checked)
		}
		if byRole && rapid.Bool().Draw(t, "has a service of its own") {
			c.own = append(c.own, serviceEntry(name, map[string]string{"host": name}))
		}
	}
	c.resolveAll()
	c.settle()
	c.resolveAll()
	return c
}

func (c *cluster) resolve(name string) {
	services := c.own
	if !c.deleted {
		services = append(slices.Clip(services), c.writes)
	}
	last := c.targets[name]
	target := topology.NewMesh(nil, services, nil).Resolve(c.entries[name])
	if !target.Checked {
		target = unchecked(c.entries[name], target.RoleServices)
	}
	c.targets[name] = target
	c.Put(target)
	if !last.Probe.Equal(target.Probe) || last.Drain != target.Drain {
		c.forget(name)
	}
}

func (c *cluster) resolveAll() {
	for _, name := range c.names() {
		c.resolve(name)
	}
}

func (c *cluster) drain(name string, reason *string) {
	c.change(name, func(e *istiov1.WorkloadEntry) { patch(e.Annotations, map[string]*string{api.Drain: reason}) })
	c.resolve(name)
}

func TestNoCutRestartOrRecreatedServiceGivesTwoPrimariesOrAReplacedOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newCluster(t)
		c := &checker{world: w.world, primary: "a1", replaced: map[string]bool{}}
		// Drawing each step would favour the first ones, and shrink for minutes.
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 400 {
			name := w.names()[random.IntN(3)]
			step := random.IntN(41)
			switch {
			case step < 10 && w.targets[name].Probe.HasRole() && w.targets[name].Drain == "":
				// A cut is a failure, or a claim that a peer passes on.
				w.says(name, []string{writer, writer, writer, down, fails, stopped, silent, following}[random.IntN(8)])
			case step < 18:
				w.send(name)
			case step < 26:
				before := w.entries[name]
				w.land(name)
				if w.entries[name] != before {
					w.resolve(name)
				}
			case step < 28:
				w.storeProblem(name)
			case step < 32:
				w.store(name, []health.Status{health.Healthy, health.Healthy, health.Unhealthy}[random.IntN(3)])
			case step < 33:
				w.restart()
			case step < 34: // The news reaches one entry after another.
				w.deleted = !w.deleted
			case step < 38:
				w.resolve(name)
			case step < 40:
				w.drain(name, []*string{nil, nil, nil, new("")}[random.IntN(4)])
			case !w.deleted && w.targets[name].Probe.HasRole():
				// Only this process knows of erased marks, so it lasts until it has stored them again.
				w.replace(name)
				for range 3 {
					c.check()
					w.send(name)
					w.land(name)
				}
			}
			t.Log(name, step, w.sightings[name], marksOf(w.entries[name]))
			c.check()
		}

		w.deleted = false
		for _, name := range w.names() {
			w.drain(name, nil)
			w.says(name, following)
			w.store(name, health.Healthy)
		}
		w.expect("a1=replica a2=replica a3=replica")
		w.says("a2", writer)
		w.expect("a1=replica a2=primary a3=replica")
	})
}
