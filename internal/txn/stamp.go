package txn

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Stamp is who writes, and when. A statement that has one gives each row of a linked table its next version, and leaves
// a tombstone for each that it deletes. One without writes rows as they are, so links take its deletes for evictions.
type Stamp struct {
	Site, Writer string
	Time         int64  // on the site's hybrid clock
	Now          int64  // by which tombstones expire
	Given        string // the stored version of a write that another site has made, or nothing
}

// stamped returns a row with its version, and sees to the tombstones of the keys that the write takes and gives up.
func (s *Statement) stamped(r *catalog.Relation, before, after value.Row) (value.Row, error) {
	if r.Kind == catalog.Stream {
		return r.Versioned(after, s.stamp.next(lineage.Version{})), nil
	}
	if before != "" && after != "" && sameKey(r, before, after) {
		return r.Versioned(after, s.stamp.after(r, before)), nil
	}
	if before != "" {
		if _, err := s.replaceTombstone(r, before, s.stamp.Tombstone(r, before)); err != nil || after == "" {
			return "", err
		}
	}
	var last lineage.Version
	tombstone, err := s.replaceTombstone(r, after, "")
	if tombstone != "" {
		last = lineage.Of(r.Buried(tombstone), s.stamp.Site)
	}
	return r.Versioned(after, s.stamp.next(last)), err
}

// replaceTombstone returns the one that a row's key had. It locks the key in the table first, as every writer of it does.
func (s *Statement) replaceTombstone(r *catalog.Relation, row, tombstone value.Row) (was value.Row, err error) {
	d, graves := s.txn.drafts[r.ID], r.Versions.Tombstones
	key, err := s.key(d, 0, row, "")
	if err == nil {
		_, err = s.claim(d, 0, key.Bytes, plan.Block)
	}
	if err == nil {
		err = s.txn.lockTable(s.Context, graves, shared, plan.Block)
	}
	if err == nil {
		was, _, err = s.Conflict(graves, 0, value.Pack(r.Key(row)...))
	}
	if err != nil || was == tombstone {
		return "", err
	}
	return was, s.Write(graves, was, tombstone)
}

// Tombstone returns the one that the deletion of a row leaves.
func (s *Stamp) Tombstone(r *catalog.Relation, row value.Row) value.Row {
	return r.Tombstone(row, s.after(r, row), s.Now)
}

func (s *Stamp) after(r *catalog.Relation, row value.Row) value.Value {
	return s.next(lineage.Of(row.Get(r.Versions.Slot), s.Site))
}

func (s *Stamp) next(last lineage.Version) value.Value {
	if s.Given != "" {
		return value.String(s.Given)
	}
	return last.Next(s.Site, s.Time, s.Writer).Value()
}

func sameKey(r *catalog.Relation, a, b value.Row) bool {
	for _, part := range r.Indexes[0].Parts {
		if value.Compare(a.Get(part.Slot), b.Get(part.Slot)) != 0 {
			return false
		}
	}
	return true
}
