package txn

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var errEvicted = sqlerr.New(sqlerr.SerializationFailure, "a row was evicted just as it was to be written").
	WithHint("Try the transaction again, which will fetch it.")

// checkDeleted is for a cached row that was gone by the time it was locked. Unless it has left a tombstone it may well exist
// at its source, so to pass it over would lose the write.
func (s *Statement) checkDeleted(r *catalog.Relation, row value.Row) error {
	if err := s.txn.lockTable(s.Context, r.Versions.Tombstones, shared, plan.Block); err != nil {
		return err
	}
	tombstone, _, err := s.Conflict(r.Versions.Tombstones, 0, value.Pack(r.Key(row)...))
	if err == nil && tombstone == "" {
		return errEvicted
	}
	return err
}

// Wrote reports whether the transaction has written at a primary key.
func (t *Txn) Wrote(id catalog.ID, key []byte) (wrote bool) {
	if d := t.drafts[id]; d != nil {
		_, wrote = d.buffer.Lookup(0, string(key))
	}
	return wrote
}
