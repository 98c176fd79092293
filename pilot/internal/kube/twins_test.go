package kube

import (
	"maps"
	"reflect"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"
)

func TestTwinsShareEqualMapsAndChangeNone(t *testing.T) {
	shared := newTwins()
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching("[ab]{0,3}")
		for _, given := range rapid.SliceOf(rapid.MapOfN(word, word, 1, 3)).Draw(t, "maps") {
			first, second := twinMap(&shared.maps, shared.seed, maps.Clone(given)), twinMap(&shared.maps, shared.seed, maps.Clone(given))
			if !maps.Equal(first, given) {
				t.Fatalf("%v came back as %v", given, first)
			}
			if reflect.ValueOf(first).Pointer() != reflect.ValueOf(second).Pointer() {
				t.Fatalf("%v is kept twice", given)
			}
		}
	})
}

func TestTwinsShareEqualTimestampsAndChangeNone(t *testing.T) {
	shared := newTwins()
	first := shared.twinStamp(&timestamppb.Timestamp{Seconds: 7})
	if shared.twinStamp(&timestamppb.Timestamp{Seconds: 7}) != first {
		t.Error("an equal timestamp is kept twice")
	}
	if got := shared.twinStamp(&timestamppb.Timestamp{Seconds: 7, Nanos: 1}); got.GetNanos() != 1 {
		t.Errorf("a later timestamp came back as %v", got)
	}
}
