// Package table owns rows at rest: ordered indexes over packed rows, their snapshots, and the changes
// that pass from them to kept queries. It takes no locks and knows no SQL.
package table

import "github.com/heddledb/heddle/internal/value"

// Reader is a table as some moment or transaction sees it. Indexes are numbered as in the catalog, and
// a key is its parts one after another, each as value.AppendKey gives it.
type Reader interface {
	// Get returns the row that has a whole key of a unique index, with no NULL in it, or no row.
	// It does not keep the key.
	Get(index int, key []byte) value.Row
	// Scan passes yield the rows in a span of an index, in order, until it returns false.
	Scan(index int, span Span, reverse bool, yield func(value.Row) bool)
	// Len is about the number of rows.
	Len() int
}

// Span is the keys from From up to but not including To. The zero Span is all keys.
type Span struct {
	From, To string
}

// Between returns the span of the keys from those that begin with low to those that begin with high.
func Between(low, high []byte) Span {
	high = beyond(append(make([]byte, 0, 64), high...))
	return Span{string(low), string(high)}
}

// beyond overwrites a prefix with the first key after all that begin with it, which is empty if there is none.
func beyond(prefix []byte) []byte {
	for n := len(prefix); n > 0; n-- {
		if prefix[n-1] != 0xff {
			prefix[n-1]++
			return prefix[:n]
		}
	}
	return prefix[:0]
}

// Lend is Between for a search, which keeps nothing of its span. It overwrites high.
func Lend(low, high []byte) Span { return Span{borrow(low), borrow(beyond(high))} }

// Change is copies of a row joining a relation, or leaving it if Weight is negative.
type Change struct {
	Row    value.Row
	Weight int
}
