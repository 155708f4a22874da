package flow

import (
	"strings"

	"github.com/tidwall/btree"

	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// ordered is rows that can be found by key.
type ordered interface {
	// scan yields the rows in a span, and reports whether it came to the end.
	scan(span table.Span, yield func(table.Change) bool) bool
}

// tableIndex is an index of a table.
type tableIndex struct {
	table  table.Reader
	number int
}

func (t tableIndex) scan(span table.Span, yield func(table.Change) bool) bool {
	more := true
	t.table.Scan(t.number, span, false, func(row value.Row) bool {
		more = yield(table.Change{Row: row, Weight: 1})
		return more
	})
	return more
}

// entry is copies of a row under a key. Entries are ordered by key and then by the whole row.
type entry struct {
	key    predicate.Key
	item   shelf.Item
	Weight int
}

// entryBytes is about what an entry takes in a tree, without what it refers to.
const entryBytes = 72

func newEntry(key string, c table.Change) entry {
	return entry{predicate.KeyOf(key), shelf.Item(c.Row), c.Weight}
}

func (e entry) row() value.Row { return value.Row(e.item.Get()) }

func (e entry) change() table.Change {
	return table.Change{Row: value.Row(e.item.Peek()), Weight: e.Weight}
}

// firstAt returns what precedes every entry with the given key, and follows all with a lesser one.
func firstAt(key string) entry { return newEntry(key, table.Change{}) }

func (e entry) compare(f entry) int {
	if order := e.key.Compare(f.key); order != 0 {
		return order
	}
	if e.item == "" || f.item == "" { // the other need not be read
		return len(e.item) - len(f.item)
	}
	return strings.Compare(e.item.Get(), f.item.Get())
}

func (e entry) precedes(f entry) bool {
	if e.key.Head() != f.key.Head() {
		return e.key.Head() < f.key.Head()
	}
	return e.compare(f) < 0
}

// tree is an ordered set of entries, with snapshots in constant time. It holds references to rows, not copies.
type tree struct {
	*btree.BTreeG[entry]
	frozen *tree          // a snapshot that is still true
	shelf  *shelf.Shelf   // for the rows that it is given; may be nil
	hint   btree.PathHint // where the last change was, which is often near the next
}

// treeDegree keeps what a write must copy after a snapshot to about a kilobyte a level.
const treeDegree = 16

func newTree() *tree {
	return &tree{BTreeG: btree.NewBTreeGOptions(entry.precedes, btree.Options{Degree: treeDegree, NoLocks: true})}
}

// add sums c with what t has of its row under the key. Most rows come and go whole, in one descent.
func (t *tree) add(key string, c table.Change) {
	t.frozen = nil
	e := newEntry(key, c)
	if c.Weight < 0 {
		old, _ := t.DeleteHint(e, &t.hint)
		if e.Weight += old.Weight; e.Weight != 0 {
			e.item = t.shelf.Put(string(c.Row))
			t.Set(e)
		}
		return
	}
	e.item = t.shelf.Put(string(c.Row))
	if old, found := t.SetHint(e, &t.hint); found {
		if e.Weight += old.Weight; e.Weight != 0 {
			t.Set(e)
		} else {
			t.Delete(e)
		}
	}
}

func (t *tree) scan(span table.Span, yield func(table.Change) bool) bool {
	more, end := true, predicate.KeyOf(span.To)
	t.Ascend(firstAt(span.From), func(e entry) bool {
		if span.To != "" && e.key.Compare(end) >= 0 {
			return false
		}
		more = yield(e.change())
		return more
	})
	return more
}

func (t *tree) snapshot() ordered {
	if t.frozen == nil {
		t.frozen = &tree{BTreeG: t.Copy()}
	}
	return t.frozen
}

// bag counts rows, and knows the least. It takes no more than itself while they are all the same.
type bag struct {
	least table.Change // zero if the bag is empty
	rest  *tree
}

func (b *bag) add(row value.Row, weight int) {
	c := table.Change{Row: row, Weight: weight}
	switch b.least.Row {
	case "":
		b.least = c
	case row:
		if b.least.Weight += weight; b.least.Weight == 0 {
			b.dropLeast()
		}
	default:
		if row < b.least.Row {
			b.least, c = c, b.least
		}
		if b.rest == nil {
			b.rest = newTree()
		}
		b.rest.add("", c)
	}
}

func (b *bag) dropLeast() {
	var next entry
	if b.rest != nil {
		if next, _ = b.rest.PopMin(); b.rest.Len() == 0 {
			b.rest = nil
		}
	}
	b.least = next.change()
}

// merge adds the rows of another bag, which it uses up.
func (b *bag) merge(other bag) {
	for ; other.least.Row != ""; other.dropLeast() {
		b.add(other.least.Row, other.least.Weight)
	}
}

// addValues adds the row of some values, without packing them if they are the least already.
func (b *bag) addValues(values []value.Value, weight int) {
	row := b.least.Row
	for slot := 0; row != "" && slot < len(values); slot++ {
		if row.Get(slot) != values[slot] {
			row = ""
		}
	}
	if row == "" {
		row = value.Pack(values...)
	}
	b.add(row, weight)
}
