package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// maxLead is how far ahead of the system's clock another site's may take the hybrid clock. A row that has a later time
// than that affects only its own next versions.
const maxLead = 24 * time.Hour

// Site returns the name that the database goes by on links.
func (s *Session) Site() string { return cmp.Or(s.db.config.Site, s.txn.Catalog().Site()) }

// Tick returns the time on the hybrid clock, which is later than any that it has given or witnessed.
func (s *Session) Tick() int64 {
	clock := &cmp.Or(s.db.root, s.db).hybrid
	clock.raise(uint64(s.now().UnixMicro()))
	return int64(clock.Add(1))
}

// Witness keeps the hybrid clock from being behind a time.
func (s *Session) Witness(micros int64) {
	if micros < time.Now().Add(maxLead).UnixMicro() {
		cmp.Or(s.db.root, s.db).hybrid.raise(uint64(micros))
	}
}

// Now is the time on the database's own clock.
func (s *Session) Now() time.Time { return s.now() }

func keepsVersions(c *catalog.Catalog, writes []catalog.ID) bool {
	return slices.ContainsFunc(writes, func(id catalog.ID) bool { r := c.Relation(id); return r != nil && r.Versions != nil })
}

// stamp returns that of a plan's next run, or nil if it needs none.
func (s *Session) stamp(p *planned) *txn.Stamp {
	if !p.stamped {
		return nil
	}
	stamp := s.newStamp()
	if c := s.carrying(); c != nil {
		stamp.Given = c.Version.Str()
	}
	return stamp
}

func (s *Session) newStamp() *txn.Stamp {
	return &txn.Stamp{Site: s.Site(), Writer: s.standing().actor.User, Time: s.Tick(), Now: s.statementTime.UnixMicro()}
}

// bury leaves a tombstone for each of the rows that a table had before it was emptied.
func (s *Session) bury(r *catalog.Relation, rows table.Reader) (err error) {
	defer s.statement.End()
	if err := s.beginWriting(r.Versions.Tombstones); err != nil {
		return err
	}
	stamp := s.newStamp()
	rows.Scan(0, table.Span{}, false, func(row value.Row) bool {
		err = s.statement.Write(r.Versions.Tombstones, "", stamp.Tombstone(r, row))
		return err == nil
	})
	return cmp.Or(err, s.statement.Finish())
}
