package engine

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHeldEventsComeBackInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var held heldEvents
	var want []heldEvent
	for number := range int64(4000) {
		if filling := number/1000%2 == 0; len(want) == 0 || (random.IntN(10) > 0) == filling {
			event := heldEvent{at: number/3 - random.Int64N(4)/3*random.Int64N(50), number: number}
			held.add(event)
			want = append(want, event)
			slices.SortStableFunc(want, func(a, b heldEvent) int { return cmp.Compare(a.at, b.at) })
		} else if least, _ := held.min(); least == want[0] {
			held.remove(least)
			want = want[1:]
		} else {
			t.Fatalf("the first is %v, want %v", least, want[0])
		}
		if held.len() != len(want) || number%20 == 0 && !slices.Equal(slices.Collect(held.all), want) {
			t.Fatalf("after %d steps it holds %v, want %v", number, slices.Collect(held.all), want)
		}
	}
}
