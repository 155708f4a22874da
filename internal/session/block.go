package session

import (
	"errors"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// Status says whether a session is in a transaction block, in the protocol's letters.
type Status byte

// The statuses.
const (
	Idle    Status = 'I'
	InBlock Status = 'T'
	Failed  Status = 'E'
)

// block is the state of the present transaction, besides its data.
type block struct {
	open     bool // a statement has begun it
	explicit bool // it ends with COMMIT or ROLLBACK, and not at Sync
	failed   bool
	wrote    bool // it is using up the session's sequence number
	readOnly bool
	began    time.Time
	before   *settings
	seat

	savepoints []savepoint
	bound      []*Portal // the named portals that end with it, oldest first
}

type savepoint struct {
	name string
	data *txn.Savepoint
	preferences
	readOnly bool
	portals  int
}

var (
	errInFailedBlock = sqlerr.New(sqlerr.InFailedSQLTransaction,
		"current transaction is aborted, commands ignored until end of transaction block")
	warnNoBlock = sqlerr.New(sqlerr.NoActiveSQLTransaction, "there is no transaction in progress")
	warnInBlock = sqlerr.New(sqlerr.ActiveSQLTransaction, "there is already a transaction in progress")
)

// Status says whether the session is in a transaction block.
func (s *Session) Status() Status {
	switch {
	case s.failed:
		return Failed
	case s.explicit:
		return InBlock
	}
	return Idle
}

// Sync commits what has been done outside a transaction block. It returns once that is durable.
func (s *Session) Sync() (err error) {
	if !s.open || s.explicit {
		return nil
	}
	defer s.contain(&err)
	lone := s.lone
	if err = s.commit(); lone != nil && errors.Is(err, errMoved) {
		return s.repeat(lone)
	}
	return err
}

// Abort undoes the work since the last savepoint, or all of it, and releases its locks. A transaction
// block then takes no statement but those that end it or roll it back.
func (s *Session) Abort() {
	s.tally(0, 1)
	switch {
	case !s.explicit:
		s.rollback()
		return
	case len(s.savepoints) > 0:
		s.restore(len(s.savepoints) - 1)
	default:
		s.rollback()
	}
	s.open, s.explicit, s.failed, s.confirmed = true, true, true, false
}

// admit opens a transaction for a statement, if need be.
func (s *Session) admit(statement sql.Statement) error {
	if s.db.life.Err() != nil {
		return errClosed
	}
	if s.db.cluster != nil && s.db.replica.Err() != nil { // it will never hear of a revoke
		return errOutOfTouch
	}
	if !s.open {
		s.start()
	}
	switch statement.(type) {
	case nil, *sql.Commit, *sql.Rollback, *sql.RollbackTo:
	default:
		if s.failed {
			return errInFailedBlock
		}
	}
	return nil
}

func (s *Session) start() {
	s.block = block{open: true, readOnly: s.settings.readOnly, began: s.now(), before: s.settings}
	s.txn.Isolation = s.settings.isolation
}

func (s *Session) commit() error {
	if s.promisesCalls() {
		defer func() { _ = s.db.gatherer.CatchUp(s.db.life) }() // or else they are made later
	} else if s.txn.Branches.Holds() {
		defer s.db.gatherer.Relieve()
	}
	before := s.txn.Logged()
	if err := s.commitWork(); err != nil {
		s.rollback()
		return err
	}
	s.bound = slices.DeleteFunc(s.bound, func(p *Portal) bool { return p.hold })
	s.finish(s.kept)
	s.seeThrough(before, txn.Through)
	if position := s.txn.Logged(); position != before {
		if s.tenure.upkeep.follow(position); !s.Delivers {
			s.db.announce()
		}
	}
	return nil
}

func (s *Session) rollback() {
	s.txn.Rollback()
	s.unseat()
	s.sequence = 0
	if s.before == nil {
		s.before = s.kept
	}
	s.finish(s.before)
}

func (s *Session) finish(settings *settings) {
	s.closePortalsAfter(0)
	s.unnamed.close()
	if s.wrote {
		s.sequence = 0
	}
	s.block, s.preferences, s.confirmed = block{}, preferences{settings, settings}, false
}

func (s *Session) closePortalsAfter(keep int) {
	for _, p := range s.bound[keep:] {
		if s.portals[p.name] == p {
			s.ClosePortal(p.name)
		}
	}
	s.bound = s.bound[:keep]
}

func (s *Session) begin(b *sql.Begin, client Client) (Outcome, error) {
	if s.explicit {
		client.Notice(warnInBlock)
	}
	s.explicit = true
	for _, mode := range b.Modes {
		if err := s.assign(mode, true); err != nil {
			return Outcome{}, err
		}
	}
	if b.Start {
		return Outcome{Command: "START TRANSACTION"}, nil
	}
	return Outcome{Command: "BEGIN"}, nil
}

// end is COMMIT or ROLLBACK.
func (s *Session) end(commit, chain bool, client Client) (Outcome, error) {
	if chain && !s.explicit {
		return Outcome{}, needsBlock("AND CHAIN")
	} else if !s.explicit {
		client.Notice(warnNoBlock)
	}
	isolation, readOnly, outcome := s.txn.Isolation, s.readOnly, Outcome{Command: "COMMIT"}
	if !commit || s.failed {
		outcome.Command = "ROLLBACK"
		s.rollback()
	} else if err := s.commit(); err != nil {
		return Outcome{}, err
	}
	if chain {
		s.start()
		s.explicit, s.txn.Isolation, s.readOnly = true, isolation, readOnly
	}
	return outcome, nil
}

func (s *Session) savepoint(name string) error {
	if !s.explicit {
		return needsBlock("SAVEPOINT")
	}
	s.savepoints = append(s.savepoints, savepoint{name, s.txn.Savepoint(), s.preferences, s.readOnly, len(s.bound)})
	return nil
}

func (s *Session) release(name string) error {
	i, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err == nil {
		s.savepoints, s.shared = slices.Delete(s.savepoints, i, len(s.savepoints)), min(s.shared, i)
	}
	return err
}

func (s *Session) rollbackTo(name string) error {
	i, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err == nil {
		s.restore(i)
	}
	return err
}

func (s *Session) findSavepoint(command, name string) (int, error) {
	if !s.explicit {
		return 0, needsBlock(command)
	}
	for i, p := range slices.Backward(s.savepoints) {
		if p.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepointSpecification, "savepoint %q does not exist", name)
}

func (s *Session) restore(i int) {
	p := s.savepoints[i]
	s.savepoints = slices.Delete(s.savepoints, i+1, len(s.savepoints))
	s.closePortalsAfter(p.portals)
	s.txn.RollbackTo(p.data)
	s.undoAway(i)
	s.preferences, s.readOnly, s.failed = p.preferences, p.readOnly, false
}

func needsBlock(command string) error {
	return sqlerr.New(sqlerr.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

func (s *Session) checkWritable(command string) error {
	if s.readOnly {
		return sqlerr.New(sqlerr.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", command)
	}
	return nil
}
