package explain

import (
	"strings"
	"testing"

	istiometa "istio.io/api/meta/v1alpha1"
	istiov1 "istio.io/client-go/pkg/apis/networking/v1"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestAWithheldRoleNeedsALookUnlessItIsMeant(t *testing.T) {
	for reason, want := range map[string]struct {
		troubled bool
		next     string
	}{
		api.RoleConflict:       {true, "Make one of the two a standby"},
		api.RoleSuperseded:     {true, "$ pilot-status undrain db"},
		api.NeverSynced:        {true, "Repair its replication"},
		api.ReplicationStopped: {true, "Repair its replication"},
		api.RoleNotManaged:     {true, "patch entries"},
		api.NoRoleClaimed:      {false, "check the spelling"},
		api.SpareWriter:        {false, "Nothing."},
	} {
		entry := &istiov1.WorkloadEntry{}
		entry.Annotations = map[string]string{api.OptIn: "true"}
		entry.Status.Conditions = []*istiometa.IstioCondition{
			{Type: api.Healthy, Status: "True", Reason: "ProbeSucceeded"}, {Type: api.RoleCondition, Status: "False", Reason: reason},
		}
		s := Situation{RoutesUnknown: true, Subject: Subject{
			Object: entry, Key: api.Key{Kind: api.KindEntry, Name: "db"}, Stored: api.ReadIstio(entry.Status.GetConditions()),
		}}
		next := strings.Join(s.Next(), "\n")
		if s.Troubled() != want.troubled || (string(s.Shown().Reason) == reason) != want.troubled || !strings.Contains(next, want.next) {
			t.Errorf("with %s it is troubled: %t, shows %s, and advises %q", reason, s.Troubled(), s.Shown().Reason, next)
		}
	}
}
