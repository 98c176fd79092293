package api

import (
	"maps"
	"testing"
	"time"
)

func TestAnEndThatWasLeftStandingDoesNotEndTheNextDrain(t *testing.T) {
	end := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		byHand map[string]string
		want   time.Time
	}{
		"as written":           {nil, end},
		"another reason":       {map[string]string{Drain: "disk"}, time.Time{}},
		"another end":          {map[string]string{DrainUntil: "2030-01-01T01:00:00Z"}, end.Add(time.Hour)},
		"another of them both": {map[string]string{Drain: "disk", DrainUntil: "2030-01-01T01:00:00Z"}, end.Add(time.Hour)},
	} {
		annotations := map[string]string{}
		for key, value := range (&DrainOrder{Reason: "kernel", By: "me", Until: end}).Annotations() {
			annotations[key] = *value
		}
		maps.Copy(annotations, c.byHand)
		if got := ReadDrain(Key{}, annotations).Until; !got.Equal(c.want) {
			t.Errorf("%s: the drain ends at %v, want %v", name, got, c.want)
		}
	}
}
