package table

import "github.com/heddledb/heddle/internal/value"

// Buffer is a transaction's writes to a table, keyed as the table is, so that they can be laid over it.
type Buffer struct {
	trees []tree[Entry]
}

// Entry is what a buffer holds for a key.
type Entry struct {
	Row       value.Row // none hides the table's row
	Statement int       // that made it
}

// NewBuffer returns an empty buffer for a table of the given layout.
func NewBuffer(layout Layout) Buffer { return Buffer{make([]tree[Entry], len(layout))} }

// Set records the outcome for a key.
func (b Buffer) Set(index int, key string, e Entry) { b.trees[index].set(key, e) }

// Lookup returns the outcome for a key, if there is one.
func (b Buffer) Lookup(index int, key string) (Entry, bool) { return b.trees[index].get(key) }

// Len is the number of rows written or deleted.
func (b Buffer) Len() int { return b.trees[0].count }

// Fork returns a copy in constant time.
func (b Buffer) Fork() Buffer { return Buffer{forkAll(b.trees)} }

// Writes returns what makes a table show the buffer's contents, in key order.
func (b Buffer) Writes() []Write {
	writes := make([]Write, 0, b.Len())
	b.trees[0].walk(Span{}, false, func(k packedKey, e Entry) bool {
		writes = append(writes, Write{Key: k.String(), Row: e.Row})
		return true
	})
	return writes
}

// Over returns base as it looks with the buffer's present contents.
func (b Buffer) Over(base Reader) Reader { return &overlay{b.Fork(), base} }

type overlay struct {
	buffer Buffer
	base   Reader
}

func (o *overlay) Len() int { return o.base.Len() + o.buffer.Len() }

func (o *overlay) Get(index int, key []byte) value.Row {
	if e, ok := o.buffer.Lookup(index, borrow(key)); ok {
		return e.Row
	}
	return o.base.Get(index, key)
}

// Scan reads the base only in the gaps between the buffer's keys.
func (o *overlay) Scan(index int, span Span, reverse bool, yield func(value.Row) bool) {
	more := true
	emit := func(row value.Row) bool {
		more = more && (row == "" || yield(row))
		return more
	}
	o.buffer.trees[index].walk(span, reverse, func(k packedKey, e Entry) bool {
		next := k.String() + "\x00"
		below, above := Span{span.From, next[:len(next)-1]}, Span{next, span.To}
		if reverse {
			below, above = above, below
		}
		o.base.Scan(index, below, reverse, emit)
		span = above
		return emit(e.Row)
	})
	if more {
		o.base.Scan(index, span, reverse, yield)
	}
}
