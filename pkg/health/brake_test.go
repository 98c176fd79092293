package health

import (
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func all(members, failed int) Tally { return Tally{Members: members, Asked: members, Failed: failed} }

func TestBrakeRulings(t *testing.T) {
	for name, c := range map[string]struct {
		tally Tally
		want  Ruling
	}{
		"too few targets to tell": {all(9, 9), Believe},
		"ten that all fail":       {all(10, 10), Suspect},
		"exactly the threshold":   {all(10, 8), Believe},
		"just over it":            {all(100, 81), Suspect},
		"a few witnesses answer":  {Tally{5000, 8, 1}, Believe},
		"a few witnesses fail":    {Tally{5000, 8, 8}, AskMore},
		"many witnesses fail":     {Tally{5000, 64, 64}, Suspect},
	} {
		if got := (Brake{Threshold: 0.8}).Weigh(c.tally); got != c.want {
			t.Errorf("%s: ruling %d, want %d", name, got, c.want)
		}
		if (Brake{}).Weigh(c.tally) != Believe {
			t.Errorf("%s: a brake that is off did not believe", name)
		}
	}
}

func TestABlindProberIsNeverBelieved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brake := Brake{Threshold: rapid.Float64Range(0.01, 0.99).Draw(t, "threshold")}
		members := rapid.IntRange(BrakeMinimum, 5000).Draw(t, "members")
		asked := rapid.IntRange(0, members).Draw(t, "asked")
		if brake.Weigh(Tally{members, asked, asked}) == Believe {
			t.Fatalf("believed %d failures among %d", asked, members)
		}
	})
}

func TestAFullCountAlwaysDecidesAndGoesByTheShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent, members := rapid.IntRange(1, 100).Draw(t, "percent"), rapid.IntRange(BrakeMinimum, 5000).Draw(t, "members")
		failed := rapid.IntRange(0, members).Draw(t, "failed")
		want := Believe
		if failed*100 > percent*members {
			want = Suspect
		}
		if got := (Brake{Threshold: float64(percent) / 100}).Weigh(all(members, failed)); got != want {
			t.Fatalf("ruling %d, want %d", got, want)
		}
	})
}

func TestGrowingSamplesRarelyErr(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for share, want := range map[float64]Ruling{0.5: Believe, 0.7: Believe, 0.9: Suspect, 0.97: Suspect} {
		wrong := 0
		for range 2000 {
			tally, ruling := Tally{Members: 100_000}, AskMore
			for size := 8; ruling == AskMore; size *= 2 {
				for ; tally.Asked < size; tally.Asked++ {
					if random.Float64() < share {
						tally.Failed++
					}
				}
				ruling = Brake{Threshold: 0.8}.Weigh(tally)
			}
			if ruling != want {
				wrong++
			}
		}
		if wrong > 4 {
			t.Errorf("with a share of %v failing, %d of 2000 rulings were wrong", share, wrong)
		}
	}
}
