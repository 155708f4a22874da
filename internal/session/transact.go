package session

import (
	"context"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// Transact commits what some work does with a post's session, unless it fails.
func (s *Session) Transact(ctx context.Context, work func() error) (err error) {
	defer s.rollback()
	defer s.contain(&err)
	if err := s.beginWork(ctx); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return s.commit()
}

func (s *Session) beginWork(ctx context.Context) error {
	if err := s.admit(nil); err != nil {
		return err
	}
	s.ctx, s.explicit, s.statementTime, s.txn.LockTimeout = ctx, true, s.began, s.lockTimeout()
	if s.db.cluster != nil {
		return s.takeSeat()
	}
	return nil
}

// doChore is Transact for the tenure's own sessions, which have no role to check and no seat to take.
func (s *Session) doChore(work func() error) (err error) {
	defer s.txn.Rollback()
	defer s.contain(&err)
	s.began = s.now()
	s.statementTime = s.began
	if err := work(); err != nil {
		return err
	}
	before := s.txn.Logged()
	if err = s.txn.Commit(); err == nil {
		s.seeThrough(before, txn.AtOnce) // whoever is here has the turn, and so sees to any rules
	}
	return err
}

// Chain commits what has been done so far within Transact, and goes on in a new transaction.
func (s *Session) Chain() error {
	if err := s.commit(); err != nil {
		return err
	}
	return s.beginWork(s.ctx)
}

// Statement prepares one, within Transact. It may be run in later transactions too.
func (s *Session) Statement(text string, types ...value.Type) (*Prepared, error) {
	statement, err := parseOne(text)
	if err != nil {
		return nil, err
	}
	p := &Prepared{Params: types, statement: statement}
	if p.planned, err = s.newPlan(statement, types); p.planned != nil {
		p.Params = p.planned.statement.Params
	}
	return p, err
}

// Run runs a statement within Transact, and returns its count. Yield may be nil.
func (s *Session) Run(p *Prepared, args []value.Value, yield func([]value.Value) error) (int64, error) {
	if err := s.authorize(p.statement); err != nil {
		return 0, err
	}
	outcome, err := s.performHere(p, args, &frameClient{deafClient{}, yield})
	return outcome.Rows, err
}

// Attempt undoes what some work has done within Transact if it fails, so that the transaction can go on.
func (s *Session) Attempt(work func() error) error {
	before := s.txn.Savepoint()
	err := work()
	if err != nil {
		s.txn.RollbackTo(before)
	}
	return err
}

// Note returns one of a relation's notes, or nothing, and locks it. It is for use within Transact.
func (s *Session) Note(id catalog.ID, name string) (string, error) {
	row, err := s.Lock(catalog.NotesID, value.Pack(value.Int(int64(id)), value.String(name)))
	if row == "" {
		return "", err
	}
	return row.Get(2).Str(), err
}

// SetNote writes a note in the transaction. An empty text deletes it.
func (s *Session) SetNote(id catalog.ID, name, text string) error {
	was, err := s.Lock(catalog.NotesID, value.Pack(value.Int(int64(id)), value.String(name)))
	var is value.Row
	if text != "" && s.txn.Catalog().Relation(id) != nil {
		text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?")
		is = value.Pack(value.Int(int64(id)), value.String(name), value.String(text))
	}
	if err != nil || is == was {
		return err
	}
	return s.Put(catalog.NotesID, was, is)
}

// beginWriting starts a statement that has no plan, and so checks no privilege. The caller ends it.
func (s *Session) beginWriting(tables ...catalog.ID) error {
	for {
		c := s.txn.Catalog()
		err := s.txn.Begin(s.ctx, &s.statement, txn.Needs{Catalog: c, Writes: tables})
		if err == nil || c == s.txn.Catalog() {
			return err
		}
	}
}
