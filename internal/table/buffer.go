package table

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/heddledb/heddle/internal/value"
)

// Buffer is a transaction's writes to a table, keyed as the table is, so that they can be laid over it.
type Buffer struct {
	trees []btree.Map[string, Entry]
}

// Entry is what a buffer holds for a key.
type Entry struct {
	Row       value.Row // none hides the table's row
	Statement int       // that made it
}

// NewBuffer returns an empty buffer for a table of the given layout.
func NewBuffer(layout Layout) *Buffer {
	return &Buffer{trees: make([]btree.Map[string, Entry], len(layout))}
}

// Set records the outcome for a key.
func (b *Buffer) Set(index int, key string, e Entry) { b.trees[index].Set(key, e) }

// Lookup returns the outcome for a key, if there is one.
func (b *Buffer) Lookup(index int, key string) (Entry, bool) { return b.trees[index].Get(key) }

// Len is the number of rows written or deleted.
func (b *Buffer) Len() int { return b.trees[0].Len() }

// Fork returns a copy in constant time.
func (b *Buffer) Fork() *Buffer {
	fork := &Buffer{trees: make([]btree.Map[string, Entry], len(b.trees))}
	for i := range b.trees {
		fork.trees[i] = *b.trees[i].Copy()
	}
	return fork
}

// Writes returns what makes a table show the buffer's contents, in key order.
func (b *Buffer) Writes() []Write {
	writes := make([]Write, 0, b.Len())
	b.trees[0].Scan(func(key string, e Entry) bool {
		writes = append(writes, Write{Key: key, Row: e.Row})
		return true
	})
	return writes
}

// Over returns base as it looks with the buffer's present contents.
func (b *Buffer) Over(base Keyed) Reader { return overlay{b.Fork(), base} }

// Keyed is a Reader whose scans also give keys.
type Keyed interface {
	Reader
	Entries(index int, span Span, reverse bool) iter.Seq2[string, value.Row]
}

// Entries implements Keyed.
func (t *Table) Entries(index int, span Span, reverse bool) iter.Seq2[string, value.Row] {
	return func(yield func(string, value.Row) bool) { walk(t.trees[index], span, reverse, yield) }
}

type overlay struct {
	buffer *Buffer
	base   Keyed
}

func (o overlay) Len() int { return o.base.Len() + o.buffer.Len() }

func (o overlay) Get(index int, key []byte) value.Row {
	if e, ok := o.buffer.Lookup(index, borrow(key)); ok {
		return e.Row
	}
	return o.base.Get(index, key)
}

func (o overlay) Scan(index int, span Span, reverse bool, yield func(value.Row) bool) {
	own := o.buffer.trees[index].Iter()
	step, more := own.Next, own.Seek(span.From)
	if reverse {
		step = own.Prev
		if span.To != "" && own.Seek(span.To) {
			more = own.Prev()
		} else {
			more = own.Last()
		}
	}
	emit := func(row value.Row) bool { return row == "" || yield(row) }

	for key, row := range o.base.Entries(index, span, reverse) {
		for ; more && (own.Key() == key || own.Key() < key != reverse); more = step() {
			if own.Key() == key {
				row = own.Value().Row
			} else if !emit(own.Value().Row) {
				return
			}
		}
		if !emit(row) {
			return
		}
	}
	for more && span.holds(own.Key()) && emit(own.Value().Row) {
		more = step()
	}
}
