package txn

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// readSet is what a serializable transaction has read from its snapshot. If all of it still holds when
// the transaction takes its place in the log, it might as well have run there, alone.
type readSet struct {
	keys    map[resource]keyRead
	scanned map[catalog.ID]bool
}

type keyRead struct {
	relation *catalog.Relation
	index    int
	row      value.Row
}

var errNotSerializable = sqlerr.New(sqlerr.SerializationFailure,
	"could not serialize access due to read/write dependencies among transactions").WithHint("Try the transaction again.")

func (s *readSet) has(r *catalog.Relation, index int, key string) bool {
	_, ok := s.keys[keyOf(r, index, key)]
	return ok || s.scanned[r.ID]
}

func (s *readSet) scan(id catalog.ID) {
	if s.scanned == nil {
		s.scanned = map[catalog.ID]bool{}
	}
	s.scanned[id] = true
}

// validate checks the reads. The caller holds the manager's order.
func (t *Txn) validate() error {
	if t.snapshot == nil {
		return nil
	}
	m, since := t.manager, t.snapshot.Position
	var spoiler *ticket
	for id := range t.reads.scanned {
		if last := m.written[id].any; last.after(since) {
			spoiler = last
		}
	}
	for r, read := range t.reads.keys {
		last := m.written[read.relation.ID]
		if last.unlocked.after(since) || m.resolve(read.relation, read.index, r.key, m.locks.peek(r)) != read.row {
			spoiler = last.any
		}
	}
	if spoiler == nil {
		return nil
	}
	t.await(spoiler) // so that the next try sees it
	return errNotSerializable
}

// watchedTable notes in a readSet what is read from a table.
type watchedTable struct {
	table.Reader
	relation *catalog.Relation
	reads    *readSet
}

func (w *watchedTable) Get(index int, key []byte) value.Row {
	if w.reads.keys == nil {
		w.reads.keys = map[resource]keyRead{}
	}
	row := w.Reader.Get(index, key)
	w.reads.keys[keyOf(w.relation, index, string(key))] = keyRead{w.relation, index, row}
	return row
}

func (w *watchedTable) Scan(index int, span table.Span, reverse bool, yield func(value.Row) bool) {
	w.reads.scan(w.relation.ID)
	w.Reader.Scan(index, span, reverse, yield)
}
