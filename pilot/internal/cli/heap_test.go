package cli

import "testing"

func TestALargerHeapGetsLessRoomForGarbage(t *testing.T) {
	for mib, want := range map[uint64]int{0: 100, 4: 100, 8: 50, 60: 16, 160: 10, 4096: 7} {
		if got := gcPercent(mib << 20); got != want {
			t.Errorf("%d MiB live: GOGC %d, want %d", mib, got, want)
		}
	}
}
