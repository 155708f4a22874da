package engine

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Snapshot is some relations as of one position. It never changes, and needs no lock.
type Snapshot struct {
	Position uint64
	Cut      Cut
	tables   map[catalog.ID]stored
}

// Snapshot captures the given relations. It takes constant time for each, and makes the next write to
// each copy a few nodes.
func (e *Engine) Snapshot(ids []catalog.ID) *Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := &Snapshot{e.position, e.cut, make(map[catalog.ID]stored, len(ids))}
	for _, id := range ids {
		if t := e.tables[id]; t != nil {
			s.tables[id] = t.snapshot()
		}
	}
	return s
}

// SnapshotAll captures every relation.
func (e *Engine) SnapshotAll() *Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.snapshotAll()
}

func (e *Engine) snapshotAll() *Snapshot {
	s := &Snapshot{e.position, e.cut, make(map[catalog.ID]stored, len(e.tables))}
	for id, t := range e.tables {
		s.tables[id] = t.snapshot()
	}
	return s
}

func (t *stored) snapshot() stored {
	return stored{t.relation, t.rows.Snapshot(), t.failure, t.changed}
}

// AsAt reports whether some relations are tables that are known to have had the same rows at a position.
func (s *Snapshot) AsAt(position uint64, ids []catalog.ID) bool {
	return position <= s.Position && !slices.ContainsFunc(ids, func(id catalog.ID) bool {
		t, ok := s.tables[id]
		return !ok || t.relation.Kind != catalog.Table || t.changed > position
	})
}

// Table returns a relation's rows, or the error of a view whose query is failing. It returns
// catalog.ErrStale if the snapshot is from before the relation took its present shape.
func (s *Snapshot) Table(r *catalog.Relation) (*table.Table, error) {
	t, ok := s.tables[r.ID]
	if !ok || t.relation != r && !sameShape(t.relation, r) {
		return nil, catalog.ErrStale
	}
	return t.rows, t.failure
}

// sameShape reports whether rows stored under one definition can be read under the other.
func sameShape(a, b *catalog.Relation) bool {
	return slices.EqualFunc(a.Indexes, b.Indexes, func(x, y catalog.Index) bool { return x.ID == y.ID })
}

// Get returns the committed row at a key of a unique index, or catalog.ErrStale if that index is gone.
func (e *Engine) Get(r *catalog.Relation, index int, key []byte) (value.Row, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if t := e.tables[r.ID]; t != nil {
		for i := range t.relation.Indexes {
			if t.relation.Indexes[i].ID == r.Indexes[index].ID {
				return t.rows.Get(i, key), nil
			}
		}
	}
	return "", catalog.ErrStale
}

// Len is the number of rows in a relation, or 0 if it is not committed.
func (e *Engine) Len(id catalog.ID) int {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if t := e.tables[id]; t != nil {
		return t.rows.Len()
	}
	return 0
}

// Layout returns a table's definition and layout, or nil if there is no such table.
func (e *Engine) Layout(id catalog.ID) (*catalog.Relation, table.Layout) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if t := e.tables[id]; t != nil {
		return t.relation, t.rows.Layout()
	}
	return nil, nil
}

// Fork returns a copy of a table that the caller may write.
func (e *Engine) Fork(id catalog.ID) *table.Table {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tables[id].rows.Fork()
}
