package explain

import (
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

// roleProblem returns why an entry that is up has no role, if it has such a problem.
func (s Subject) roleProblem() api.RoleProblem {
	entry, isEntry := s.Object.(*istiov1.WorkloadEntry)
	if !isEntry {
		return api.RoleProblem{}
	}
	return api.ReadRoleProblem(entry.Status.GetConditions())
}

func (s Situation) nextForRole() []string {
	problem := s.roleProblem()
	cause := "It has no role: " + api.Clean(problem.Message) + "."
	switch problem.Reason {
	case api.RoleConflict:
		return []string{cause + " Make one of the two a standby of the other. Until then, this one takes the writes if the other goes down, or is drained or deleted."}
	case api.RoleSuperseded:
		return []string{
			cause + " Make it a standby of the primary. Or, if you know that it has all the data, let it become the primary again:",
			"$ {program} drain {it} {ns}", "$ {program} undrain {it} {ns}",
		}
	case api.NeverSynced, api.ReplicationStopped:
		return []string{cause + " Repair its replication, and it takes reads again."}
	case api.NoRoleClaimed:
		return []string{cause + " Unless it is meant to take no traffic, check the spelling of those paths."}
	case api.RoleNotManaged:
		return []string{"Let pilot-status patch entries, since " + api.Clean(problem.Message) + "."}
	default:
		return nil
	}
}
