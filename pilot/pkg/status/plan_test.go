package status

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

// literal is a Merger that writes its JSON by hand, as a host program's may.
type literal string

func (l literal) Merge(Fields, time.Time) (Fields, error) {
	return Fields{"conditions": json.RawMessage(l)}, nil
}

func TestAMergersOddJSONIsStoredAndKeepsNoConditionOut(t *testing.T) {
	base, err := decodeSnapshot(strings.NewReader(`{}`))
	if err != nil {
		t.Fatal(err)
	}
	down := Conditions{Set: []Condition{{Type: "Healthy", Status: "False"}}}
	for odd, want := range map[literal]string{
		`[{"type":"Host","message":"caf` + "\xe9" + `"}]`: "caf\ufffd",
		`[{"type":"Host","message":"a","message":"b"}]`:   "b",
	} {
		p := newPlan(statusSection, base, []*Value{{Merger: odd}, {Merger: down}}, time.Now())
		patch, err := p.patch()
		if p.err != nil || err != nil {
			t.Fatalf("%q gives %v and %v", odd, p.err, err)
		}
		var sent struct {
			Status struct {
				Conditions []Condition `json:"conditions"`
			} `json:"status"`
		}
		err = json.Unmarshal(patch, &sent)
		if got := sent.Status.Conditions; err != nil || len(got) != 2 || got[0].Message != want || got[1].Status != "False" {
			t.Errorf("%q gives the patch %s, and %v", odd, patch, err)
		}
	}
}
