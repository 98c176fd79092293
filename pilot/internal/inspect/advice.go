package inspect

import (
	"slices"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/inspect/explain"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh"
)

// explained returns an object's detail with what describe says of it.
func (f *Fleet) explained(key api.Key, assign Assign) (Detail, bool) {
	r := f.find(key)
	if r == nil {
		return Detail{}, false
	}
	detail, s := f.detailOf(r, assign), f.situation(r)
	detail.Traffic = s.Traffic()
	for _, step := range s.Next() {
		detail.Next = append(detail.Next, api.Clean(step))
	}
	for _, route := range s.Routes {
		detail.Services = append(detail.Services, route.Service.String())
	}
	detail.Members = r.members()
	return detail, true
}

func (f *Fleet) situation(r *record) explain.Situation {
	s := explain.Situation{Subject: r.subject(), View: r.view}
	if entry, isEntry := r.object.(*istiov1.WorkloadEntry); isEntry {
		s.Target, _ = f.options.Target(r.key)
		f.options.Ask(func(m *mesh.Mesh) { s.Routes = explain.RoutesOf(m, entry) })
		s.Routes = slices.DeleteFunc(s.Routes, func(route explain.Route) bool { return route.Service.Deleted })
	}
	return s
}
