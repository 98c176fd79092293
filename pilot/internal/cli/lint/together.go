package lint

import (
	"net/netip"
	"strings"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/topology"
)

// checkTogether finds what shows only among several objects.
func (l *linter) checkTogether() {
	objects := l.withoutRepeats()
	model := topology.NewMesh(nil, nil, nil)
	services := map[api.Key]*object{}
	hosts := map[[2]string]*object{}
	for _, o := range objects {
		switch {
		case o.group != nil:
			model.Put(mesh.FromGroup(o.group))
		case o.serviceEntry != nil:
			model.Put(mesh.FromServiceEntry(o.serviceEntry))
			l.checkOwnEndpoints(o)
			l.checkHosts(o, hosts)
		case o.service != nil:
			model.Put(mesh.FromService(o.service))
		default:
			continue
		}
		services[api.KeyOf(api.Kind(o.kind), &o.meta)] = o
		o.enforces = api.Enforced(&o.meta)
	}
	addresses := map[[2]string]*object{}
	for _, o := range objects {
		if o.entry == nil {
			continue
		}
		l.checkAddress(o, addresses)
		target := model.Resolve(o.entry)
		broken := o.broken
		for _, key := range target.Services {
			broken = broken || services[key].broken
			services[key].enforces = services[key].enforces || target.Enforced || target.Enforce
			services[key].unhideable = services[key].unhideable || !mesh.CanHide(o.entry)
		}
		if !o.broken {
			l.checkDropped(o, model.Of(o.entry))
		}
		if !broken {
			l.checkTarget(o, target)
		}
	}
	for _, o := range objects {
		if o.enforces {
			l.checkCallers(o, model.Service(api.KeyOf(api.Kind(o.kind), &o.meta)))
		}
	}
}

// checkDropped names each service that selects an entry and for which istiod does not take it.
func (l *linter) checkDropped(o *object, of mesh.Membership) {
	for _, service := range of.Selecting {
		// A headless Service beside one that is balanced is usual.
		if why := service.Drops(o.entry); why != "" && (why != mesh.Headless || len(of.Routes()) == 0) {
			l.note(Warning, o, path{"spec"}, "istiod leaves it out of %s, because %s", service, why)
		}
	}
}

// withoutRepeats keeps the last definition of each object, as applying them would.
func (l *linter) withoutRepeats() []*object {
	var objects []*object
	index := map[string]int{}
	for _, o := range l.objects {
		id := o.apiGroup + " " + o.String()
		i, repeated := index[id]
		if !repeated || o.meta.Name == "" {
			index[id] = len(objects)
			objects = append(objects, o)
			continue
		}
		l.note(Warning, o, path{"metadata", "name"}, "it replaces the object at %s:%d", objects[i].File, objects[i].Line())
		objects[i] = o
	}
	return objects
}

func (l *linter) checkAddress(o *object, seen map[[2]string]*object) {
	address := strings.TrimSuffix(strings.ToLower(o.entry.Spec.GetAddress()), ".")
	if address == "" || strings.HasPrefix(address, "unix://") {
		return
	}
	if ip, err := netip.ParseAddr(address); err == nil {
		address = ip.Unmap().String()
	}
	place := [2]string{o.entry.Spec.GetNetwork(), address}
	if first := seen[place]; first != nil {
		l.note(Warning, o, path{"spec", "address"}, "%s is also the address of %s at %s:%d", address, first, first.File, first.Line("spec", "address"))
	} else {
		seen[place] = o
	}
}

func (l *linter) checkTarget(o *object, target *api.Target) {
	annotations, at := path{"metadata", "annotations"}, path{"spec"}
	_, ownProbe := o.meta.Annotations[api.Probe]
	checked := target.Checked
	if ownProbe {
		at = annotations.to(api.Probe)
	}
	if ownProbe && !checked && target.Owner != api.OwnerOther {
		l.note(Warning, o, at, "the entry is not probed until it or its service is opted in with %s, or with the enable command", api.OptIn)
	}
	switch problem := target.Problem; {
	case !checked && !ownProbe, target.FollowsGateway():
	case problem.Active() && target.Source != "":
		l.note(Error, o, at, "%s", strings.TrimPrefix(problem.Message, "annotation "+api.Probe+": "))
	case problem.Active() && target.Enforced:
		l.note(Warning, o, at, "the entry is enforced and will lose its traffic: going by these files, %s", problem.Message)
	case problem.Active():
		l.note(Warning, o, at, "going by these files, %s", problem.Message)
	case target.Probe != nil:
		if ownProbe || target.Implied {
			l.noteEjection(o, at, target.Probe.Rules())
		}
		l.checkProbes(o, at, target)
	}
}
