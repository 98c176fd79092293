package topology

import (
	"fmt"
	"testing"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
)

func TestServersGoOnCompetingWhileTheirServiceIsGone(t *testing.T) {
	tracked := newFleet(t)
	tracked.service("{metadata: {name: writes}, spec: {workloadSelector: {labels: {db: a, pilot-status/role: primary}}}}")
	for _, c := range []struct{ db, stored, want string }{
		{"a", "", "[ServiceEntry//writes] ServiceEntry/writes"},
		{"a", "ServiceEntry/gone", "[ServiceEntry//writes ServiceEntry//gone] ServiceEntry/writes"},
		{"b", "ServiceEntry/gone,*,junk,Pod/x", "[ServiceEntry//gone //] ServiceEntry/gone,*"},
		{"b", "Service/gone:any-role", "[Service//gone] Service/gone:any-role"},
		{"a", "Service/gone:any-role", "[ServiceEntry//writes] ServiceEntry/writes"},
		{"b", "ServiceEntry/writes", "[] "}, // It has left a service that is still there.
	} {
		tracked.entry(`{metadata: {name: e, labels: {db: %s}, annotations: {%s: 'true', %s: '{redis: {}, role: true}', %s: %q}}, spec: {address: 10.0.0.1}}`,
			c.db, api.OptIn, api.Probe, api.RoleServices, c.stored)
		if target := tracked.target("e"); fmt.Sprint(target.RoleServices, " ", target.RoleRecord) != c.want {
			t.Errorf("%+v gives %v and %q", c, target.RoleServices, target.RoleRecord)
		}
	}
}
