package feed

import (
	"slices"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Op is what an item says, in the word that users see.
type Op string

// The operations.
const (
	Insert Op = "insert"
	Delete Op = "delete"
	Before Op = "before" // the next item is its Update
	Update Op = "update"
	Reset  Op = "reset"
	Commit Op = "commit"
)

// Shape describes the rows of a result.
type Shape struct {
	Width int   // the columns that users see; any after them are hidden
	Key   []int // the slots that identify a row; nil if none do
}

// entry is copies of an operation on a row.
type entry struct {
	op     Op
	row    value.Row
	copies int
}

// pair appends to dst what a reader is told of a net change: deletes, then updates, then inserts. A row
// that leaves and one that joins with the same key are an update. What users could not see is left out.
func (s *Shape) pair(dst []entry, changes []table.Change) []entry {
	if len(changes) == 1 && changes[0].Weight > 0 {
		return append(dst, entry{Insert, changes[0].Row, changes[0].Weight})
	} else if len(changes) == 2 && changes[0].Weight*changes[1].Weight == -1 && s.sameKey(changes[0].Row, changes[1].Row) {
		if changes[0].Weight > 0 {
			return s.appendUpdate(dst, changes[1].Row, changes[0].Row)
		}
		return s.appendUpdate(dst, changes[0].Row, changes[1].Row)
	}
	var updates []entry
	if hasBothSigns(changes) {
		updates, changes = s.splitUpdates(changes)
	}
	if hasBothSigns(changes) {
		changes = s.cancelHidden(changes)
	}
	for _, c := range changes {
		if c.Weight < 0 {
			dst = append(dst, entry{Delete, c.Row, -c.Weight})
		}
	}
	dst = append(dst, updates...)
	for _, c := range changes {
		if c.Weight > 0 {
			dst = append(dst, entry{Insert, c.Row, c.Weight})
		}
	}
	return dst
}

// sameKey reports whether two rows have a key that is written alike, which spares the commonest change a search.
func (s *Shape) sameKey(a, b value.Row) bool {
	for _, slot := range s.Key {
		if a.Get(slot) != b.Get(slot) {
			return false
		}
	}
	return s.Key != nil
}

func (s *Shape) appendUpdate(dst []entry, old, next value.Row) []entry {
	if s.lookAlike(old, next) {
		return dst
	}
	return append(dst, entry{Before, old, 1}, entry{Update, next, 1})
}

func hasBothSigns(changes []table.Change) bool {
	for _, c := range changes {
		if c.Weight < 0 != (changes[0].Weight < 0) {
			return true
		}
	}
	return false
}

func (s *Shape) splitUpdates(changes []table.Change) (updates []entry, rest []table.Change) {
	if s.Key == nil {
		return nil, changes
	}
	var key []byte
	leaving := map[string]int{}
	for i, c := range changes {
		if c.Weight == -1 {
			key = s.appendKey(key[:0], c.Row)
			leaving[string(key)] = i
		}
	}
	paired := make([]bool, len(changes))
	for i, c := range changes {
		if c.Weight != 1 {
			continue
		}
		key = s.appendKey(key[:0], c.Row)
		if old, ok := leaving[string(key)]; ok && !paired[old] {
			paired[old], paired[i] = true, true
			updates = s.appendUpdate(updates, changes[old].Row, c.Row)
		}
	}
	for i, c := range changes {
		if !paired[i] {
			rest = append(rest, c)
		}
	}
	return updates, rest
}

// cancelHidden sums the changes again without their hidden columns.
func (s *Shape) cancelHidden(changes []table.Change) []table.Change {
	var net table.Net
	for _, c := range changes {
		net.Add(table.Change{Row: s.Visible(c.Row), Weight: c.Weight})
	}
	return net.Changes()
}

// Visible returns a row with exactly the columns that users see.
func (s *Shape) Visible(row value.Row) value.Row {
	if row.Len() == s.Width {
		return row
	}
	values := make([]value.Value, s.Width)
	row.Read(values)
	return value.Pack(values...)
}

func (s *Shape) lookAlike(a, b value.Row) bool {
	if a.Len() == s.Width && b.Len() == s.Width {
		return a == b
	}
	for slot := range s.Width {
		if a.Get(slot) != b.Get(slot) {
			return false
		}
	}
	return true
}

func (s *Shape) appendKey(dst []byte, row value.Row) []byte {
	for _, slot := range s.Key {
		dst = value.AppendKey(dst, row.Get(slot))
	}
	return dst
}

// Merge returns a shape that suits rows of both s and t, which differ at most in their hidden columns.
// A commit with no changes needs none.
func (s *Shape) Merge(t *Shape) *Shape {
	if s == nil {
		return t
	}
	if t == nil || s == t || s.Key == nil || t.Key != nil && slices.Equal(s.Key, t.Key) {
		return s
	}
	return &Shape{Width: s.Width}
}
