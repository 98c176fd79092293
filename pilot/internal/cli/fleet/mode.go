package fleet

import "github.com/pilot-status/pilot-status/pilot/internal/api"

// Mode says whether istiod acts on an object's health. A service's annotation only asks for
// that, so its mode is that of its members.
func (s *Surroundings) Mode(o *Object) string {
	members := s.Members(o.Key)
	var checked, enforced int
	for _, member := range members {
		if member.Checked() {
			checked++
		}
		if api.Enforced(member) {
			enforced++
		}
	}
	inline := o.ServiceEntry != nil && o.ServiceEntry.Spec.GetWorkloadSelector() == nil
	switch {
	case enforced > 0 && enforced < len(members):
		return "partly-enforced"
	case enforced > 0:
		return "enforced"
	case checked > 0, inline && o.Checked():
		return "observe-only"
	default:
		return o.Mode()
	}
}
