package flow

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

func TestCountsAgreeWithAMapAndShrinkWhenEmptied(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var c counts
	want := map[int64]int{}
	add := func(n int64, copies int) {
		if want[n] += copies; c.add(n, copies) != want[n] {
			t.Fatalf("adding %d copies of %d does not give %d", copies, n, want[n])
		}
	}
	for _, keys := range []int64{3, 2000, 40} {
		for range 20_000 {
			add(random.Int64N(keys)-1, []int{-2, -1, 1, 2}[random.IntN(4)])
		}
		for n := range keys {
			if want[n-1] != 0 {
				add(n-1, -want[n-1])
			}
		}
		if c.taken != 0 || len(c.seats) > 16 {
			t.Fatalf("once emptied of %d keys it has %d in %d seats", keys, c.taken, len(c.seats))
		}
	}
}

func TestConsolidateLeavesEachSumInThePlaceOfItsFirstChange(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for length := range 300 {
		var changes, want []table.Change
		sums := map[value.Row]int{}
		for range length {
			c := table.Change{Row: value.Pack(value.Int(random.Int64N(int64(length)))), Weight: random.IntN(5) - 2}
			if _, seen := sums[c.Row]; !seen {
				want = append(want, c)
			}
			changes, sums[c.Row] = append(changes, c), sums[c.Row]+c.Weight
		}
		for i := range want {
			want[i].Weight = sums[want[i].Row]
		}
		want = slices.DeleteFunc(want, func(c table.Change) bool { return c.Weight == 0 })
		if got := consolidate(changes); !slices.Equal(got, want) {
			t.Fatalf("%d changes come to %v, want %v", length, got, want)
		}
	}
}
