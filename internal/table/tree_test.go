package table

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The tree grows to three levels and shrinks to nothing, several times, while earlier copies stay as they were.
func TestTreeAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const keys = 8000
	name := func(n int) string {
		if n < keys/2 {
			return fmt.Sprintf("%05d", n)
		}
		return fmt.Sprint(n/10, strings.Repeat("\x00", n%10)) // short and long, with the same start
	}
	check := func(tr *tree[int], model map[string]int) {
		span, reverse := Span{name(random.IntN(keys) - keys/2), name(random.IntN(2 * keys))}, random.IntN(2) == 0
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key < span.From || key >= span.To })
		if reverse {
			slices.Reverse(want)
		}
		var got []string
		tr.walk(span, reverse, func(k packedKey, v int) bool {
			key := k.String()
			got = append(got, key)
			found, _ := tr.get(key)
			return v == model[key] && found == v
		})
		if !slices.Equal(got, want) || tr.count != len(model) {
			t.Fatalf("%v, reverse %v: walked %d keys of %d, want %d of %d", span, reverse, len(got), tr.count, len(want), len(model))
		}
	}

	var tr tree[int]
	model := map[string]int{}
	for round := range 120 {
		copied, before := tr.fork(), maps.Clone(model)
		adding, at, stride := round/10%2 == 0, random.IntN(keys), []int{1, keys - 1, 7919}[random.IntN(3)]
		for step := range random.IntN(keys / 2) {
			key := name((at + step*stride) % keys)
			want, had := model[key]
			var old int
			var found bool
			if adding {
				model[key] = step
				old, found = tr.set(key, step)
			} else {
				delete(model, key)
				old, found = tr.delete(key)
			}
			if old != want || found != had {
				t.Fatalf("round %d: key %s had %d, %v; want %d, %v", round, key, old, found, want, had)
			}
		}
		check(&tr, model)
		check(&copied, before)
	}
}

func TestKeysInOrderFillTheLeaves(t *testing.T) {
	var tr tree[int]
	for i := range maxKeys * maxKeys {
		tr.set(fmt.Sprintf("%05d", i), i)
	}
	if leaves := tr.root.children; len(leaves) != maxKeys || leaves[0].children != nil || cap(leaves[0].values) != maxKeys {
		t.Errorf("the root has %d children", len(leaves))
	}
}
