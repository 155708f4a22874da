package table

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/heddledb/heddle/internal/value"
)

// Table is rows under one or more indexes. Any number may read it while nobody writes or copies it.
type Table struct {
	layout   Layout
	trees    []tree[value.Row] // one for each index
	keyer    Keyer
	snapshot *Table // of the present contents, if one has been taken
}

// Write is the outcome for one key of a table's first index: its new row, or none if it is deleted.
type Write struct {
	Key string // may be left empty if there is a row
	Row value.Row
}

// DuplicateError says that a new unique index does not fit the rows.
type DuplicateError struct {
	Index int
	Row   value.Row
}

func (e *DuplicateError) Error() string { return fmt.Sprintf("duplicate key in index %d", e.Index) }

// New returns an empty table.
func New(layout Layout) *Table {
	return &Table{layout: layout, trees: make([]tree[value.Row], len(layout))}
}

// Layout returns t's layout.
func (t *Table) Layout() Layout { return t.layout }

// Len implements Reader.
func (t *Table) Len() int { return t.trees[0].count }

// Get implements Reader.
func (t *Table) Get(index int, key []byte) value.Row { return t.Lookup(index, borrow(key)) }

// Lookup is Get for a key that is a string.
func (t *Table) Lookup(index int, key string) value.Row {
	row, _ := t.trees[index].get(key)
	return row
}

// Scan implements Reader.
func (t *Table) Scan(index int, span Span, reverse bool, yield func(value.Row) bool) {
	t.trees[index].walk(span, reverse, func(_ packedKey, row value.Row) bool { return yield(row) })
}

// Fork returns a copy in constant time. The two share memory until either is written.
func (t *Table) Fork() *Table { return &Table{layout: t.layout, trees: forkAll(t.trees)} }

func forkAll[V any](trees []tree[V]) []tree[V] {
	forks := make([]tree[V], len(trees))
	for i := range trees {
		forks[i] = trees[i].fork()
	}
	return forks
}

// Snapshot is Fork for a copy that is only read, and so can be shared until t changes.
func (t *Table) Snapshot() *Table {
	if t.snapshot == nil {
		t.snapshot = t.Fork()
	}
	return t.snapshot
}

// Apply makes a write, and returns the row that had its key. Unique indexes need hold only once all the
// writes of a commit are made.
func (t *Table) Apply(w Write) (old value.Row, err error) {
	t.snapshot = nil
	if w.Key == "" {
		key, err := t.keyer.Key(t.layout, 0, w.Row, "")
		if err != nil {
			return "", err
		}
		w.Key = key.Bytes
	}
	if w.Row == "" {
		old, _ = t.trees[0].delete(w.Key)
	} else {
		old, _ = t.trees[0].set(w.Key, w.Row)
	}
	for index := 1; index < len(t.trees) && err == nil; index++ {
		err = t.move(index, w.Key, old, w.Row)
	}
	return old, err
}

// move replaces a row's entry in a secondary index.
func (t *Table) move(index int, primary string, before, after value.Row) (err error) {
	var from, to Key
	if before != "" {
		if from, err = t.keyer.Key(t.layout, index, before, primary); err != nil {
			return err
		}
	}
	if after != "" {
		if to, err = t.keyer.Key(t.layout, index, after, primary); err != nil {
			return err
		}
	}
	// Another row of the same commit may have taken a unique key over already.
	if from.Bytes != "" && from != to && (!from.Unique || t.Lookup(index, from.Bytes) == before) {
		t.trees[index].delete(from.Bytes)
	}
	if to.Bytes != "" {
		t.trees[index].set(to.Bytes, after)
	}
	return nil
}

// Reshape gives t a new layout, building the indexes that it lacks. After an error t is as it was.
func (t *Table) Reshape(layout Layout) error {
	next := New(layout)
	for index, x := range layout {
		kept := slices.IndexFunc(t.layout, func(old Index) bool { return old.ID == x.ID })
		rows := &next.trees[0]
		switch {
		case kept >= 0 && t.layout[0].ID == layout[0].ID: // every key may end with the primary one
			next.trees[index] = t.trees[kept]
			continue
		case index == 0:
			rows = &t.trees[0]
		}
		if err := next.build(index, rows); err != nil {
			return err
		}
	}
	*t = *next
	return nil
}

func (t *Table) build(index int, rows *tree[value.Row]) (err error) {
	rows.walk(Span{}, false, func(primary packedKey, row value.Row) bool {
		var key Key
		if key, err = t.keyer.Key(t.layout, index, row, primary.String()); key.Bytes == "" {
			return err == nil
		}
		if _, taken := t.trees[index].set(key.Bytes, row); taken {
			err = &DuplicateError{Index: index, Row: row}
		}
		return err == nil
	})
	return err
}

// borrow lends b to a lookup, which does not keep it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
