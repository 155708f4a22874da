package table

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

func onSlot(id catalog.ID, slot int, unique bool) Index {
	return Index{ID: id, Unique: unique, Parts: func(dst []value.Value, row value.Row) ([]value.Value, error) {
		return append(dst, row.Get(slot)), nil
	}}
}

func pair(a, b int64) value.Row { return value.Pack(value.Int(a), value.Int(b)) }
func key(n int64) []byte        { return value.AppendKey(nil, value.Int(n)) }

func scan(r Reader, index int, span Span, reverse bool) (rows []value.Row) {
	r.Scan(index, span, reverse, func(row value.Row) bool {
		rows = append(rows, row)
		return true
	})
	return rows
}

func apply(t *testing.T, table *Table, writes ...Write) {
	t.Helper()
	for _, w := range writes {
		if _, err := table.Apply(w); err != nil {
			t.Fatal(err)
		}
	}
}

// A table, its snapshot and a buffer over it agree with a map, in every span and both directions.
func TestReadersAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	layout := Layout{onSlot(1, 0, true), onSlot(2, 1, false)}
	table, model := New(layout), map[int64]int64{}
	check := func(r Reader, model map[int64]int64, index int) {
		low, high, reverse := random.Int64N(30), random.Int64N(30), random.IntN(2) == 0
		span := Between(key(low), key(high))
		if high > 25 {
			span.To, high = "", 99
		}
		var want []value.Row
		for _, id := range slices.Sorted(maps.Keys(model)) {
			if row := pair(id, model[id]); low <= row.Get(index).Int() && row.Get(index).Int() <= high {
				want = append(want, row)
			}
		}
		slices.SortStableFunc(want, func(a, b value.Row) int { return cmp.Compare(a.Get(index).Int(), b.Get(index).Int()) })
		if reverse {
			slices.Reverse(want)
		}
		if got := scan(r, index, span, reverse); !slices.Equal(got, want) {
			t.Fatalf("index %d from %d to %d, reverse %v: got %q, want %q", index, low, high, reverse, got, want)
		}
	}
	for range 500 {
		snapshot, before, buffer := table.Snapshot(), maps.Clone(model), NewBuffer(layout)
		for range random.IntN(8) {
			id, entry := random.Int64N(30), Entry{}
			if delete(model, id); random.IntN(3) > 0 {
				model[id] = random.Int64N(30)
				entry.Row = pair(id, model[id])
			}
			buffer.Set(0, string(key(id)), entry)
		}
		check(buffer.Over(snapshot), model, 0)
		apply(t, table, buffer.Writes()...)
		for index := range layout {
			check(table, model, index)
			check(snapshot, before, index)
		}
	}
}

func TestRowsSwapUniqueKeysInOneCommit(t *testing.T) {
	table := New(Layout{onSlot(1, 0, true), onSlot(2, 1, true)})
	apply(t, table, Write{Row: pair(1, 10)}, Write{Row: pair(2, 20)})
	apply(t, table, Write{Row: pair(1, 20)}, Write{Row: pair(2, 10)})
	if got, want := scan(table, 1, Span{}, false), []value.Row{pair(2, 10), pair(1, 20)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReshapeThatFailsChangesNothing(t *testing.T) {
	table := New(Layout{onSlot(1, 0, true)})
	apply(t, table, Write{Row: pair(1, 7)}, Write{Row: pair(2, 7)})
	duplicate, ok := errors.AsType[*DuplicateError](table.Reshape(Layout{onSlot(2, 1, true)}))
	if !ok || duplicate.Row != pair(2, 7) || table.Get(0, key(1)) != pair(1, 7) {
		t.Errorf("got %v, and then the row %q", duplicate, table.Get(0, key(1)))
	}
}
