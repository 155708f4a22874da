package expr

import (
	"iter"
	"math/bits"
	"slices"
)

// ColumnSet is an immutable set of columns. The zero ColumnSet is empty.
type ColumnSet struct {
	words []uint64
}

// SetOf returns the set of the given columns.
func SetOf(ids ...ColumnID) ColumnSet { return ColumnSet{}.With(ids...) }

// With returns s and the given columns.
func (s ColumnSet) With(ids ...ColumnID) ColumnSet {
	if len(ids) == 0 {
		return s
	}
	words := make([]uint64, max(len(s.words), int(slices.Max(ids))/64+1))
	copy(words, s.words)
	for _, id := range ids {
		words[id/64] |= 1 << (id % 64)
	}
	return ColumnSet{words}
}

// Has reports whether id is in s.
func (s ColumnSet) Has(id ColumnID) bool { return s.word(int(id/64))&(1<<(id%64)) != 0 }

// Union returns the columns in s or t.
func (s ColumnSet) Union(t ColumnSet) ColumnSet {
	if t.Within(s) {
		return s
	} else if s.Within(t) {
		return t
	}
	return s.combine(t, func(a, b uint64) uint64 { return a | b })
}

// Intersect returns the columns in both s and t.
func (s ColumnSet) Intersect(t ColumnSet) ColumnSet {
	return s.combine(t, func(a, b uint64) uint64 { return a & b })
}

// Without returns the columns in s and not in t.
func (s ColumnSet) Without(t ColumnSet) ColumnSet {
	return s.combine(t, func(a, b uint64) uint64 { return a &^ b })
}

// Within reports whether every column of s is in t.
func (s ColumnSet) Within(t ColumnSet) bool {
	for i, w := range s.words {
		if w&^t.word(i) != 0 {
			return false
		}
	}
	return true
}

// Meets reports whether s and t share a column.
func (s ColumnSet) Meets(t ColumnSet) bool {
	for i, w := range s.words {
		if w&t.word(i) != 0 {
			return true
		}
	}
	return false
}

// Empty reports whether s has no column.
func (s ColumnSet) Empty() bool { return s.Within(ColumnSet{}) }

// All yields the columns in ascending order.
func (s ColumnSet) All() iter.Seq[ColumnID] {
	return func(yield func(ColumnID) bool) {
		for i, w := range s.words {
			for ; w != 0; w &= w - 1 {
				if !yield(ColumnID(i*64 + bits.TrailingZeros64(w))) {
					return
				}
			}
		}
	}
}

func (s ColumnSet) word(i int) uint64 {
	if i < len(s.words) {
		return s.words[i]
	}
	return 0
}

func (s ColumnSet) combine(t ColumnSet, op func(a, b uint64) uint64) ColumnSet {
	words := make([]uint64, max(len(s.words), len(t.words)))
	for i := range words {
		words[i] = op(s.word(i), t.word(i))
	}
	return ColumnSet{words}
}
