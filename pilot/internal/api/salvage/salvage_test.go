package salvage

import (
	"encoding/json"
	"slices"
	"testing"

	istiov1 "istio.io/client-go/pkg/apis/networking/v1"
)

func TestOnlyWhatDoesNotDecodeIsLost(t *testing.T) {
	const (
		head  = `{"metadata":{"name":"pay","namespace":"shop"},`
		sound = head + `"spec":{"hosts":["pay"],"resolution":"DNS"}}`
	)
	for name, c := range map[string]struct {
		item, want, lost string
	}{
		"a newer enum value": {
			head + `"spec":{"hosts":["pay"],"resolution":"TELEPATHY"}}`,
			head + `"spec":{"hosts":["pay"]}}`, "shop/pay spec.resolution",
		},
		"a word for a number": {
			head + `"status":{"conditions":[{"type":"A"},{"observedGeneration":"two","type":"B"}]}}`,
			head + `"status":{"conditions":[{"type":"A"},{"type":"B"}]}}`, "shop/pay status.conditions[].observedGeneration",
		},
		"an object for a list": {
			head + `"spec":{"hosts":{"a":"b"},"resolution":"DNS"}}`,
			head + `"spec":{"resolution":"DNS"}}`, "shop/pay spec.hosts",
		},
	} {
		list := func(item string) string { return `{"items":[` + sound + `,` + item + `]}` }
		got, lost := Trim([]byte(list(c.item)), func(data []byte) bool { return json.Unmarshal(data, &istiov1.ServiceEntryList{}) == nil })
		if string(got) != list(c.want) || !slices.Equal(lost, []string{c.lost}) {
			t.Errorf("%s: got %s without %q, want %s without %q", name, got, lost, list(c.want), c.lost)
		}
	}
}

func TestWhatIsNoObjectIsLeftAlone(t *testing.T) {
	if got, lost := Trim([]byte("<html>"), json.Valid); string(got) != "<html>" || lost != nil {
		t.Errorf("got %s without %q", got, lost)
	}
}
