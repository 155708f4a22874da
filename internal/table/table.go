package table

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/value"
)

// Table is rows under one or more indexes. Any number may read it while nobody writes or copies it.
type Table struct {
	layout   Layout
	trees    []tree[shelf.Item] // one for each index
	shelf    *shelf.Shelf       // nil unless its rows may leave memory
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
	return &Table{layout: layout, trees: make([]tree[shelf.Item], len(layout))}
}

// Layout returns t's layout.
func (t *Table) Layout() Layout { return t.layout }

// Len implements Reader.
func (t *Table) Len() int { return t.trees[0].count }

// Get implements Reader.
func (t *Table) Get(index int, key []byte) value.Row { return t.Lookup(index, borrow(key)) }

// Lookup is Get for a key that is a string.
func (t *Table) Lookup(index int, key string) value.Row {
	item, _ := t.trees[index].get(key)
	return value.Row(item.Get())
}

// probeRows is how many rows of a scan are brought back into memory, if they have left it. So a join's probe does that,
// and a pass over the table does not push out the rows that are in use.
const probeRows = 16

// Scan implements Reader.
func (t *Table) Scan(index int, span Span, reverse bool, yield func(value.Row) bool) {
	rows := 0
	t.trees[index].walk(span, reverse, func(_ packedKey, item shelf.Item) bool {
		if rows++; rows <= probeRows {
			return yield(value.Row(item.Get()))
		}
		return yield(value.Row(item.Peek()))
	})
}

// Bytes is the size of all the rows. It visits each, but reads none from disk.
func (t *Table) Bytes() (bytes int) {
	t.trees[0].walk(Span{}, false, func(_ packedKey, item shelf.Item) bool {
		bytes += item.Len()
		return true
	})
	return bytes
}

// Fork returns a copy in constant time. The two share memory until either is written.
func (t *Table) Fork() *Table {
	return &Table{layout: t.layout, trees: forkAll(t.trees), shelf: t.shelf}
}

// Emptied returns a table like t with no rows.
func (t *Table) Emptied() *Table { return t.blank(t.layout) }

func (t *Table) blank(layout Layout) *Table {
	blank := New(layout)
	blank.shelf = t.shelf
	return blank
}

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
func (t *Table) Apply(w Write) (old shelf.Item, err error) {
	t.snapshot = nil
	if w.Key == "" {
		key, err := t.keyer.Key(t.layout, 0, w.Row, "")
		if err != nil {
			return "", err
		}
		w.Key = key.Bytes
	}
	item := t.shelf.Put(string(w.Row))
	if w.Row == "" {
		old, _ = t.trees[0].delete(w.Key)
	} else {
		old, _ = t.trees[0].set(w.Key, item)
	}
	for index := 1; index < len(t.trees) && err == nil; index++ {
		err = t.move(index, w.Key, value.Row(old.Get()), w.Row, item)
	}
	return old, err
}

// move replaces a row's entry in a secondary index. The item is the row after.
func (t *Table) move(index int, primary string, before, after value.Row, item shelf.Item) (err error) {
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
		t.trees[index].set(to.Bytes, item)
	}
	return nil
}

// Reshape gives t a new layout, building the indexes that it lacks. After an error t is as it was.
func (t *Table) Reshape(layout Layout) error {
	next := t.blank(layout)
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

func (t *Table) build(index int, rows *tree[shelf.Item]) (err error) {
	rows.walk(Span{}, false, func(primary packedKey, item shelf.Item) bool {
		var key Key
		row := value.Row(item.Peek())
		if key, err = t.keyer.Key(t.layout, index, row, primary.String()); key.Bytes == "" {
			return err == nil
		}
		if _, taken := t.trees[index].set(key.Bytes, item); taken {
			err = &DuplicateError{Index: index, Row: row}
		}
		return err == nil
	})
	return err
}

// Shelve moves the rows to a shelf, or back into memory if that is nil.
func (t *Table) Shelve(to *shelf.Shelf) (err error) {
	if t.shelf == to {
		return nil
	}
	next := New(t.layout)
	next.shelf = to
	t.trees[0].walk(Span{}, false, func(key packedKey, item shelf.Item) bool {
		_, err = next.Apply(Write{key.String(), value.Row(item.Peek())})
		return err == nil
	})
	if err == nil {
		*t = *next
	}
	return err
}

// borrow lends b to a lookup, which does not keep it.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
