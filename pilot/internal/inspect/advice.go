package inspect

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// explained returns an object's detail with what describe says of it. It also knows the
// services that have checked members and no condition of their own.
func (f *Fleet) explained(key api.Key, assign Assign) (Detail, bool) {
	r := f.find(key)
	if r == nil && isService(key.Kind) {
		r = f.rolledUp(key)
	}
	if r == nil {
		return Detail{}, false
	}
	detail, s := f.detailOf(r, assign), f.situation(r)
	detail.Traffic = s.Traffic()
	for _, step := range s.Next() {
		detail.Next = append(detail.Next, api.Clean(step))
	}
	if s.IsEntry() {
		for _, route := range s.Routes {
			detail.Services = append(detail.Services, route.String())
		}
	}
	return detail, true
}

// rolledUp returns a service with the health that its checked members add up to, or nil if it has none.
func (f *Fleet) rolledUp(service api.Key) *record {
	r := f.cached(service)
	if r == nil || !f.options.Owns(r.object) {
		return nil
	}
	tally := mesh.Tally{}
	for _, entry := range f.options.Members(service) {
		if target, checked := f.options.Target(api.KeyOf(api.KindEntry, entry)); checked {
			tally.Add(entry.Name, mesh.StandingOf(entry, true), target.Stored.Hold.Message)
		}
	}
	if tally.Members() == 0 {
		return nil
	}
	r.stored.Health, r.stored.Hold = tally.Verdict(), tally.Hold()
	return r
}

func (f *Fleet) situation(r *record) explain.Situation {
	// Whatever is shown is checked, with an annotation of its own or without.
	s := explain.Situation{Subject: explain.Subject{Object: r.object, Key: r.key, Stored: r.stored, Covered: true}}
	switch {
	case s.IsEntry():
		var resolved bool
		if s.Target, resolved = f.options.Target(r.key); !resolved {
			s.RoutesUnknown = true
			break
		}
		for _, key := range s.Target.Services {
			s.Routes = append(s.Routes, f.cached(key).routes()...)
		}
	case s.IsService():
		s.Routes = r.routes()
		for _, entry := range f.options.Members(r.key) {
			stored := api.ReadIstio(entry.Status.GetConditions())
			s.Members = append(s.Members, explain.Subject{Object: entry, Key: api.KeyOf(api.KindEntry, entry), Stored: stored})
		}
	}
	return s
}

// routes returns the one route of a ServiceEntry or a Service. Any other record, or nil, has none.
func (r *record) routes() []explain.Route {
	if r == nil {
		return nil
	}
	switch service := r.object.(type) {
	case *istiov1.ServiceEntry:
		return []explain.Route{explain.RouteOfServiceEntry(service)}
	case *corev1.Service:
		return []explain.Route{explain.RouteOfService(service)}
	default:
		return nil
	}
}
