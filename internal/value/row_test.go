package value

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEachWayOfPackingGivesTheSameBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var arena Arena
	var made, wanted []Row
	for range 5000 {
		values := make([]Value, random.IntN(1+random.IntN(300)))
		for i := range values {
			n := int64(random.Uint64()) >> random.IntN(64)
			text := String(strings.Repeat("x", random.IntN(1+500/len(values))))
			values[i] = []Value{Null, Null, Int(n), Int(n >> 56), Float(float64(n)), Decimal(n/100, 2), text}[random.IntN(7)]
		}
		width, size := measure(values)
		want := packInto(make([]byte, size), width, values)
		if got := Pack(values...); got != want || !slices.Equal(got.AppendValues(nil), values) {
			t.Fatalf("%v packs as %x, and reads as %v", values, got, got.AppendValues(nil))
		}
		slots, chosen := make([]int, random.IntN(40)), []Value{}
		for i := range slots {
			slots[i] = random.IntN(len(values) + 2)
			chosen = append(chosen, want.Get(slots[i]))
		}
		if got := want.Select(slots); got != Pack(chosen...) {
			t.Fatalf("slots %v of %v are %x", slots, values, got)
		}
		made, wanted = append(made, arena.Pack(values...)), append(wanted, want)
	}
	if !slices.Equal(made, wanted) {
		t.Error("the rows of an arena are wrong, or have been written over")
	}
}
