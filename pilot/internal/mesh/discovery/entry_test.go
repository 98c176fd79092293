package discovery

import (
	"net/netip"
	"strings"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pilot-status/pilot-status/pilot/internal/api"
	"github.com/pilot-status/pilot-status/pilot/internal/mesh/names"
)

func TestAnSRVRecordGivesItsPortAndWeightAndSurvivesAHandover(t *testing.T) {
	address := names.Address{IP: netip.MustParseAddr("fd00::"), Port: 5433, Weight: 4, Host: "a.test"}
	for _, c := range []struct{ name, ports, want string }{
		{"_sql._tcp.test", "", "sql"},
		{"_sql._tcp.test", "db", "db"},
		{"_sql._tcp.test", "admin sql", "sql"},
		{"db.service.consul", "db", "db"},
		{"db.service.consul", "", ""},
		{"_sql._tcp.test", "admin db", ""},
	} {
		group := &istiov1.WorkloadGroup{}
		if err := group.Spec.UnmarshalJSON([]byte(`{"template": {"ports": {}}}`)); err != nil {
			t.Fatal(err)
		}
		group.Name, group.Annotations = strings.Repeat("g.", 126)+"g", map[string]string{api.Discover: "srv://" + c.name}
		group.Spec.Template.Ports = map[string]uint32{}
		for port := range strings.FieldsSeq(c.ports) {
			group.Spec.Template.Ports[port] = 1
		}
		from, err := sourceOf(group)
		if from.port != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: the port is %q (%v)", c, from.port, err)
		}
		if err != nil {
			continue
		}
		entry := newEntry(&api.Service{Key: api.KeyOf(api.KindGroup, group), Object: group}, from, address)
		if got, _ := addressOf(entry, from); got != address || !api.EnforcedForService(entry.Annotations) || len(validation.IsDNS1123Subdomain(entry.Name)) > 0 {
			t.Errorf("%+v: the entry %v reads back as %v", c, entry, got)
		}
	}
}
