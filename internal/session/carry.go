package session

import (
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// What a link does with rows, within Transact. Only Carry checks any privilege or constraint.

// Lock locks the key that a row has in a table, and returns the row that is there, if any.
func (s *Session) Lock(id catalog.ID, key value.Row) (value.Row, error) {
	defer s.statement.End()
	if err := s.beginWriting(id); err != nil {
		return "", err
	}
	row, _, err := s.statement.Conflict(id, 0, key)
	return row, err
}

// TryLock is Lock, but fails with sqlerr.LockNotAvailable rather than wait for the key.
func (s *Session) TryLock(id catalog.ID, key value.Row) (value.Row, error) {
	defer s.statement.End()
	if err := s.beginWriting(id); err != nil {
		return "", err
	}
	return s.statement.Lock(id, key, plan.NoWait)
}

// Put replaces a locked row as it is, so it gives no version and leaves no tombstone.
func (s *Session) Put(id catalog.ID, before, after value.Row) error {
	defer s.statement.End()
	if err := s.beginWriting(id); err != nil {
		return err
	} else if err := s.statement.Write(id, before, after); err != nil {
		return err
	}
	return s.statement.Finish()
}

// Peek returns the row that has a primary key, if any, and locks nothing.
func (s *Session) Peek(id catalog.ID, key []byte) (value.Row, error) {
	defer s.statement.End()
	if err := s.txn.Begin(s.ctx, &s.statement, txn.Needs{Catalog: s.txn.Catalog(), Reads: []catalog.ID{id}, Single: true}); err != nil {
		return "", err
	}
	rows, err := s.statement.Table(id)
	if err != nil {
		return "", err
	}
	return rows.Get(0, key), s.statement.Finish()
}

// Carried is the write of one row that another site has made.
type Carried struct {
	Held    value.Row   // the row that it replaces, which is locked
	Version value.Value // that it is to have
	Quiet   bool        // it fires no trigger
}

// Carry runs the statement that makes such a write, and returns its count.
func (s *Session) Carry(p *Prepared, args []value.Value, c Carried) (int64, error) {
	s.carried = &c
	defer func() { s.carried = nil }()
	return s.Run(p, args, nil)
}

// carrying returns what the statement at hand is to carry, or nil. Those of its triggers carry nothing.
func (s *Session) carrying() *Carried {
	if s.frame != nil {
		return nil
	}
	return s.carried
}

// readsHeld reports whether a plan reads only the row that it carries a write to. It then needs no snapshot, and so need not
// wait for the session's last commit.
func (s *Session) readsHeld(p *planned) bool {
	return s.carrying() != nil && !p.extent.spreads && p.single()
}

// carry fits a statement's input to what it carries.
func (s *Session) carry(p *planned, input *query.Input) {
	if s.readsHeld(p) {
		input.Source = heldRow{Source: input.Source, row: s.carried.Held}
	}
	if c := s.carrying(); c != nil && c.Quiet {
		input.Triggers = noTriggers{}
	}
}

// heldRow is a source that has one table, which serves one Get.
type heldRow struct {
	query.Source
	table.Reader
	row value.Row
}

func (h heldRow) Table(catalog.ID) (table.Reader, error) { return h, nil }
func (h heldRow) Get(int, []byte) value.Row              { return h.row }

type noTriggers struct{}

func (noTriggers) Fire(*catalog.Relation, *catalog.Hook, value.Row, []value.Value) (bool, error) {
	return true, nil
}

// Consult calls a function as a BEFORE trigger of a table would be called. It may change c.New.
func (s *Session) Consult(c *Change) (ahead bool, err error) {
	c.Columns = columnsOf(c.Table)
	return s.fire(c, c.Table)
}

// Rights returns what the session's role may do.
func (s *Session) Rights() catalog.Rights { return s.standing().rights }

// Configure sets a setting for good, outside any transaction.
func (s *Session) Configure(name, text string) error {
	next, err := s.defaults.with(name, text)
	if err == nil {
		s.defaults, s.preferences = next, preferences{next, next}
	}
	return err
}

// NameParts lets the session's own statements name the relations that are part of others.
func (s *Session) NameParts() { s.parts = true }

// AwaitCommits returns once all commits that were acknowledged early are durable.
func (s *Session) AwaitCommits(ctx context.Context) error { return s.txn.AwaitEarly(ctx) }
