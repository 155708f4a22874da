package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// In a cluster a session stays on the node that its client is connected to, with its settings, prepared statements,
// cursors and the state of its block. Only the work of a transaction is seated with the owner: in the session's own
// Txn if this node is the owner, and else in a deputy's. A transaction takes its seat with the first statement that
// needs the owner, and keeps it to the end.

// seat is where a transaction's work is. The zero seat is nowhere yet.
type seat struct {
	here   *atomic.Int32 // the tenure's count that it is in
	away   *tether
	shared int        // how many of its savepoints the deputy has
	unsure bool       // it has read here, and nothing has shown since that this node was still the owner
	lone   *performed // all that it has done, if that can be done again
}

// performed is a statement that has told its client no more than its outcome.
type performed struct {
	prepared *Prepared
	args     []value.Value
	sequence int64
	outcome  Outcome
}

// ownerPatience is how long a statement that has not run goes on looking for an owner. It outlasts an election.
const ownerPatience = 4 * time.Second

var (
	errMoved   = txn.ErrMoved
	errNoOwner = sqlerr.New(sqlerr.CannotConnectNow, "no owner could be reached, and nothing was done").
			WithHint("See heddle.nodes. A majority of them must be up.")
)

func (s *seat) taken() bool { return s.here != nil || s.away != nil }

func (s *Session) holdsLocks() bool {
	return s.txn.HoldsLocks() || s.txn.Branches.HoldsLocks() || s.away != nil && s.away.locks
}

type performer func(*Prepared, []value.Value, Client) (Outcome, error)

// route runs a statement where it must be run. If that is on this node, it calls here.
func (s *Session) route(p *Prepared, args []value.Value, client Client, here performer) (outcome Outcome, err error) {
	need, vouched := nothing, s.vouched
	if s.lone, s.vouched = nil, 0; s.db.cluster != nil {
		need = s.need(p)
	}
	if need == freshness {
		if err := s.confirmRead(p, vouched); err != nil {
			return Outcome{}, err
		}
		s.refreshTime()
		need = s.need(p)
	}
	if need != ownership && !p.spreads() {
		defer func() { s.confirmed = false }()
		return here(p, args, client)
	}

	first, watched := !s.taken() && s.txn.Weightless(), &watchedClient{Client: client}
	err = s.seekOwner(func() (again bool, err error) {
		if need != ownership {
			outcome, err = here(p, args, watched)
		} else if err = s.takeSeat(); err == nil && s.away != nil {
			outcome, err = s.delegate(p, args, watched)
		} else if err == nil {
			outcome, err = s.runSeated(p, args, watched, here)
		}
		outdated := errors.Is(err, txn.ErrOutdated)
		if again = first && !watched.used && (outdated || errors.Is(err, errMoved)); again {
			s.txn.Rollback()
			s.unseat()
		}
		if again && outdated && s.db.cluster != nil {
			need = ownership // whose definitions are the latest
		}
		return again, err
	})
	alone := first && !s.explicit && s.preferences == preferences{s.before, s.before}
	if s.confirmed = false; err == nil && alone && !watched.used && s.Fields(p) == nil {
		s.lone = &performed{p, args, s.sequence, outcome}
	}
	return outcome, err
}

// refreshTime follows a wait in which the manual clock may have moved.
func (s *Session) refreshTime() {
	if s.db.config.ManualClock && s.txn.Fresh() {
		s.began = s.now()
		s.statementTime = s.began
	}
}

// seekOwner calls try for as long as that has found no owner and done nothing. It is not for a deputy or a batch to seek.
func (s *Session) seekOwner(try func() (again bool, err error)) error {
	for start, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, retryPause) {
		changed := s.db.membersChanged()
		if again, err := try(); !again || s.deputy != nil || s.batched != nil {
			return err
		} else if err := s.db.awaitOwner(s.ctx, start, pause, changed); err != nil {
			return err
		}
	}
}

// awaitOwner rests between the tries of a search that began at start, or ends it.
func (db *Database) awaitOwner(ctx context.Context, start time.Time, pause time.Duration, changed <-chan struct{}) error {
	if time.Since(start) > ownerPatience {
		return errNoOwner
	}
	select {
	case <-time.After(pause):
	case <-changed:
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-db.life.Done():
		return errClosed
	}
	return nil
}

func (s *Session) takeSeat() (err error) {
	if s.taken() {
		return nil
	}
	if !s.txn.Fresh() && s.txn.Isolation != txn.ReadCommitted && !s.readOnly { // its snapshot is from before it had a seat
		return sqlerr.New(sqlerr.SerializationFailure, "a transaction that has read as READ ONLY cannot go on to write")
	}
	if t := s.db.tenure.Load(); t != s.tenure && s.pinned {
		return errMoved
	} else if t != s.tenure {
		s.tenure, s.feeds = t, nil
		s.txn.Move(t.manager)
	}
	if err := s.checkEarly(); err != nil {
		return err
	}
	if !s.tenure.owned {
		s.away, err = s.reach()
		return err
	}
	if s.tether != nil && s.tether.early { // this node has only just taken over
		s.tether.close()
		return errMoved
	}
	s.here, err = s.tenure.enter(s.ctx, s.explicit, s.batched == nil)
	s.refreshTime()
	return err
}

// checkEarly fails once if commits that were acknowledged early may have gone with their owner, so that no later one
// takes effect in their place unawares.
func (s *Session) checkEarly() error {
	if l := s.tether; l != nil && l.early && !l.sound() {
		l.early = false
		return txn.ErrEarlyLost
	}
	if s.txn.EarlyFailed() {
		return s.txn.AwaitEarly(s.ctx)
	}
	return nil
}

// unseat gives up the seat, and has any deputy roll back.
func (s *Session) unseat() {
	if s.here != nil {
		s.here.Add(-1)
	} else if s.away != nil {
		_ = s.away.send(&request{Order: orderRollback}) // so does losing the tether
	}
	s.seat = seat{}
}

// runSeated runs a statement on a node that believes that it is the owner. A commit in the log proves that, so only
// what tells of the data without one needs a proof of its own.
func (s *Session) runSeated(p *Prepared, args []value.Value, client Client, here performer) (Outcome, error) {
	if s.tenure.manager.Superseded() {
		return Outcome{}, errMoved
	}
	if p.writes() {
		s.unsure = true
	} else if err := s.confirm(); err != nil {
		return Outcome{}, err
	}
	outcome, err := here(p, args, client)
	switch {
	case err == nil:
		return outcome, nil
	case s.tenure.manager.Superseded():
		return Outcome{}, errMoved
	case s.unsure && !Passing(err):
		return Outcome{}, cmp.Or(s.proveOwner(s.ctx), err)
	}
	return Outcome{}, err
}

func (s *Session) proveOwner(ctx context.Context) error {
	err := s.db.replica.Confirm(ctx)
	if s.tenure.manager.Superseded() {
		return errMoved
	}
	return err
}

// commitWork commits the transaction's work, wherever that is.
func (s *Session) commitWork() (err error) {
	if s.away != nil {
		return s.commitAway()
	} else if s.here == nil {
		return s.commitHere()
	}
	defer s.unseat()
	if s.unsure && !s.txn.Dirty() {
		if err := s.proveOwner(s.db.life); err != nil {
			return err
		}
	}
	return moved(s.commitHere())
}

// moved puts the log's refusal of a commit as the loss of its transaction.
func moved(err error) error {
	if sqlerr.Is(err, sqlerr.CannotConnectNow) {
		return errMoved
	}
	return err
}

// repeat commits a lone statement under the next owner, provided that it has the outcome that its client was told.
func (s *Session) repeat(lone *performed) error {
	s.ctx = s.db.life
	defer s.rollback()
	return s.seekOwner(func() (again bool, err error) {
		s.start()
		s.sequence = lone.sequence
		outcome, err := s.perform(lone.prepared, lone.args, deafClient{})
		if err != nil {
			return false, err
		} else if outcome != lone.outcome {
			return false, errMoved
		}
		err = s.commit()
		return errors.Is(err, errMoved), err
	})
}

// record commits a step in a transaction of its own, and returns once this node has applied it. Doing the step twice
// must be harmless.
func (s *Session) record(step engine.Step) error {
	if s.db.cluster == nil {
		return s.tenure.record(step)
	}
	return s.seekOwner(func() (again bool, err error) {
		if t := s.db.tenure.Load(); t.owned {
			err = moved(t.record(step))
		} else {
			err = s.recordAway(step)
		}
		if sqlerr.Is(err, sqlerr.StatementCompletionUnknown) && !errors.Is(err, txn.ErrEarlyLost) {
			err = errMoved
		}
		return errors.Is(err, errMoved), err
	})
}

// watchedClient notes whether a client has been given anything that cannot be taken back.
type watchedClient struct {
	Client
	used bool
}

func (w *watchedClient) Row(row []value.Value) error {
	w.used = true
	return w.Client.Row(row)
}

func (w *watchedClient) CopyIn(binary bool, columns int) (io.Reader, error) {
	w.used = true
	return w.Client.CopyIn(binary, columns)
}

func (w *watchedClient) CopyOut(binary bool, columns int) (io.Writer, error) {
	w.used = true
	return w.Client.CopyOut(binary, columns)
}

// deafClient is for a statement that gives no rows.
type deafClient struct{ Client }

func (deafClient) Notice(*sqlerr.Error) {}
