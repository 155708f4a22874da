package link

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/value"
)

// The items of a drill-down are a run of these, in the terms of codec.go. A position or a key holds until the next.
//
//	an op's place in itemOps | the values, if it has a row
//	itemPosition | feed | commit
//	itemKey | count + 1, or 0 if there is none | slot...
var itemOps = [...]feed.Op{feed.Insert, feed.Delete, feed.Before, feed.Update, feed.Reset, feed.Commit}

const (
	itemPosition = len(itemOps) + iota
	itemKey
)

type itemWriter struct {
	encoder
	fields   []value.Field
	zone     *time.Location
	position string
	key      []int
	scratch  []byte
}

// item appends one. Key returns that of its commit.
func (w *itemWriter) item(item feed.Item, key func() []int) {
	if item.Position != w.position {
		w.position = item.Position
		at, _ := feed.ParsePosition(item.Position) // it is this site's own
		w.number(itemPosition)
		w.out = binary.AppendUvarint(binary.AppendUvarint(w.out, at.Feed), at.Commit)
		w.rekey(key())
	}
	if w.number(slices.Index(itemOps[:], item.Op)); item.Op == feed.Reset || item.Op == feed.Commit {
		return
	}
	for slot, f := range w.fields {
		v := item.Row.Get(slot)
		switch {
		case v.IsNull():
			w.number(0)
			continue
		case f.Type.Base == value.Record:
			w.scratch = value.AppendText(w.scratch[:0], v, f.Type, w.zone)
		default:
			w.scratch = value.AppendBinary(w.scratch[:0], v, f.Type)
		}
		w.number(len(w.scratch) + 1)
		w.out = append(w.out, w.scratch...)
	}
}

func (w *itemWriter) rekey(key []int) {
	if slices.Equal(key, w.key) && (key == nil) == (w.key == nil) {
		return
	}
	w.key = key
	if w.number(itemKey); key == nil {
		w.number(0)
		return
	}
	w.number(len(key) + 1)
	for _, slot := range key {
		w.number(slot)
	}
}

// itemReader trusts nothing: what it gives is what a feed might have. It goes on from one message to the next.
type itemReader struct {
	decoder
	fields   []value.Field
	position string
	shape    *feed.Shape
	last     feed.Op
	values   []value.Value
}

// next returns an item, unless the message is used up or has an error.
func (r *itemReader) next() (item feed.Item, ok bool) {
	for len(r.rest) > 0 {
		switch head := r.below(itemKey + 1); head {
		case itemPosition:
			r.position = feed.Position{Feed: r.unsigned(), Commit: r.unsigned()}.String()
		case itemKey:
			r.rekey()
		default:
			item = feed.Item{Position: r.position, Op: itemOps[head]}
			if r.position == "" || (r.last == feed.Before) != (item.Op == feed.Update) {
				r.fail("the items of a drill-down are out of order")
			} else if r.last = item.Op; item.Op != feed.Reset && item.Op != feed.Commit {
				item.Row = r.row()
			}
			return item, r.err == nil
		}
	}
	return item, false
}

func (r *itemReader) rekey() {
	r.shape = &feed.Shape{Width: len(r.fields)}
	if count := r.below(len(r.rest)+1) - 1; count >= 0 {
		r.shape.Key = make([]int, count)
	}
	for i := range r.shape.Key {
		r.shape.Key[i] = r.below(len(r.fields))
	}
}

func (r *itemReader) row() value.Row {
	r.values = r.values[:0]
	for _, f := range r.fields {
		v, err := value.Null, error(nil)
		if size := r.below(len(r.rest) + 1); size > 0 {
			v, err = value.ParseBinary(r.take(size-1), f.Type)
		}
		if r.values = append(r.values, v); err != nil {
			r.fail("column %q: %v", f.Name, err)
		}
	}
	return value.Pack(r.values...)
}
