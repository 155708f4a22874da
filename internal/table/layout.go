package table

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Layout says how rows are keyed in each index of a table. The first index holds every row.
// It is immutable, and safe for concurrent use.
type Layout []Index

// Index is one way of keying rows.
type Index struct {
	ID               catalog.ID
	Unique           bool
	NullsNotDistinct bool
	Types            []value.Type // of the parts

	// Parts appends the values of a row's key to dst. It returns none if the index leaves the row out.
	Parts func(dst []value.Value, row value.Row) ([]value.Value, error)
}

// Key is a row's place in an index.
type Key struct {
	Bytes  string // empty if the row is not in the index
	Unique bool   // no other row may have it; otherwise it ends with the row's key in the first index
}

// Keyer works out keys in space that it reuses. The zero Keyer is ready for use.
type Keyer struct {
	parts []value.Value
	bytes []byte
	last  string // an update asks for the same key several times
}

// Key returns a row's key in an index of the layout. For any index but the first, it needs the row's key
// in the first.
func (k *Keyer) Key(layout Layout, index int, row value.Row, primary string) (Key, error) {
	x := &layout[index]
	parts, err := x.Parts(k.parts[:0], row)
	if err != nil || len(parts) == 0 {
		return Key{}, err
	}
	unique, bytes := x.Unique, k.bytes[:0]
	for _, v := range parts {
		unique = unique && (x.NullsNotDistinct || !v.IsNull())
		bytes = value.AppendKey(bytes, v)
	}
	if !unique {
		bytes = append(bytes, primary...)
	}
	clear(parts)
	if k.parts, k.bytes = parts, bytes; k.last != string(bytes) {
		k.last = string(bytes)
	}
	return Key{Bytes: k.last, Unique: unique}, nil
}
