package guards

import "github.com/pilot-status/pilot-status/pilot/internal/api"

// overload keeps a slow member in while its service is known to need it. Otherwise the member
// would go out, pass once it is idle and come back, without end.
func overload(s Subject) Demand {
	if !s.Failure.Fault.Mild() || !s.Now.Before(s.NeededUntil) {
		return Demand{}
	}
	return needs(Need{Else: api.Overloaded, ChangesAt: s.NeededUntil})
}
