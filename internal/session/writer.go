package session

import (
	"strconv"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxWriterBytes is room for a host's name, a topic and a number.
	maxWriterBytes = 200
	// maxEarlyCommits is how far a connection that is acknowledged early may run ahead of the log.
	maxEarlyCommits = 1024
)

func parseWriter(s *settings, text string) (string, error) {
	if s.writer = text; len(text) > maxWriterBytes {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "It may have at most %d bytes.", maxWriterBytes)
	}
	return text, nil
}

// setSequence numbers the next transaction that writes. That one, or any rollback, uses the number up. Were it counted
// on instead, a transaction sent behind one that has failed would take the other's number.
func (s *Session) setSequence(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text != "" && (err != nil || n < 1):
		return sqlerr.New(sqlerr.InvalidParameterValue, `invalid value for parameter "heddle.sequence": %q`, text).
			WithDetail("A writer numbers its transactions from 1.")
	case s.wrote:
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "heddle.sequence must be set before the transaction writes").
			WithHint("A transaction has one number. Outside a block, the statements up to a Sync are one transaction.")
	}
	s.sequence = n
	return nil
}

// number holds a statement that writes to its writer's sequence.
func (s *Session) number(p *Prepared) error {
	if s.need(p) != ownership || !p.writes() {
		return nil
	}
	if s.settings.writer == "" || s.sequence == 0 {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "heddle.writer and heddle.sequence must both be set, or neither").
			WithHint("SET heddle.sequence before each transaction that writes.")
	}
	s.wrote = true
	return s.txn.Number(s.ctx, s.login, s.settings.writer, s.sequence)
}

// commitHere commits the session's own Txn, and leaves the wait to its batch, or to the background if the client is not to.
func (s *Session) commitHere() error {
	if !s.settings.early && s.batched == nil {
		return s.txn.Commit()
	}
	last, t := s.txn, s.tenure
	next, complete, err := last.CommitEarly()
	if s.txn = next; complete == nil {
		return err
	} else if s.batched != nil {
		s.batched.complete = complete
		return nil
	}
	if s.ahead == nil {
		s.ahead = make(chan struct{}, maxEarlyCommits)
	}
	s.ahead <- struct{}{}
	go func() {
		defer func() { <-s.ahead }()
		if complete() == nil { // else the next statement is told
			t.upkeep.follow(last.Logged())
			t.db.announce()
		}
	}()
	return nil
}
