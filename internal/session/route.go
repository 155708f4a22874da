package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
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
	away   *link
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

// need is what a statement asks of the cluster.
type need int

const (
	nothing   need = iota // it is the session's own business, or sees to its needs itself
	freshness             // any node that is up to date will do
	ownership
)

func (s *Session) need(p *Prepared) need {
	switch statement := p.statement.(type) {
	case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.Copy, *sql.Explain, *sql.CallProcedure:
		switch {
		case p.planned == nil:
			return ownership
		case p.planned.definition != nil:
			return nothing
		case s.needsNoSeat(p.planned):
			if p.planned.extent.onlyPartitions && (p.planned.keyed() || len(p.planned.statement.Reads) == 0) {
				return nothing // its partitions see to it that the definitions are current
			}
			return freshness
		case p.writes(), s.taken(), s.deputy != nil, !s.readOnly && (s.explicit || s.txn.Isolation != txn.ReadCommitted):
			return ownership
		case p.ofCluster():
			return nothing
		case s.link != nil && s.link.early && !s.settings.localReads: // only the deputy can wait for those commits
			return ownership
		}
		return freshness
	case *sql.Set:
		return s.needToSet(statement.Settings)
	case *sql.Reset:
		return s.needToSet([]sql.Setting{{Name: statement.Name}})
	case *sql.Execute:
		return s.needToEvaluate(statement)
	case *sql.Backup:
		if s.db.partitions.layout() != nil {
			return ownership
		}
		return freshness
	case *sql.Vacuum:
		return freshness
	case *sql.Subscribe, *sql.Declare, *sql.Fetch, *sql.Close, *sql.Show, *sql.Discard, *sql.Checkpoint,
		*sql.Begin, *sql.Commit, *sql.Rollback, *sql.Savepoint, *sql.Release, *sql.RollbackTo,
		*sql.Prepare, *sql.Deallocate, *sql.Wait, *sql.Wake, *sql.AlterSystem:
		return nothing
	}
	return ownership
}

// needsNoSeat reports whether a plan has all its effects in the partitions, which any node can call.
func (s *Session) needsNoSeat(p *planned) bool {
	return p.extent.spreads && !p.extent.writesHome && len(p.fed) == 0 && s.txn.Isolation == txn.ReadCommitted &&
		!s.taken() && s.deputy == nil && s.sequence == 0 && s.settings.writer == "" && (s.link == nil || !s.link.early)
}

// needToSet is for names that may be those of variables, even of some that this node has yet to hear of.
func (s *Session) needToSet(settings []sql.Setting) (most need) {
	for _, setting := range settings {
		if s.namesVariable(setting.Name) {
			return ownership
		}
		_, err := s.setting(setting.Name)
		if err != nil && setting.Name != "" && !strings.Contains(setting.Name, ".") || namesRole(setting.Name) {
			most = freshness
		}
	}
	return most
}

// needToEvaluate is for the arguments of EXECUTE, which may move a sequence. The statement itself is routed in its turn.
func (s *Session) needToEvaluate(statement *sql.Execute) need {
	named := s.prepared[statement.Name.Text]
	if named == nil || len(named.Params) != len(statement.Args) {
		return nothing
	}
	for i, arg := range statement.Args {
		if _, plain := arg.(*sql.Literal); plain {
			continue
		}
		binder := s.binder(new(planned))
		// An error may be for lack of a definition that only the owner has yet.
		if bound, err := binder.Constant(arg, named.Params[i]); err != nil || bound.Counts {
			return ownership
		}
	}
	return nothing
}

func (p *Prepared) writes() bool {
	return p.planned == nil || p.planned.call != nil || len(p.planned.statement.Writes) > 0 || p.planned.statement.Counts
}

// ofCluster reports whether p reads only the views of the cluster, which are wanted most when it has no owner.
func (p *Prepared) ofCluster() bool {
	reads := p.planned.statement.Reads
	return len(reads) > 0 && !slices.ContainsFunc(reads, func(id catalog.ID) bool { return !engine.OfCluster(id) })
}

// confirm sees to it that what follows reads all that has been acknowledged on any node, unless reads are local.
func (s *Session) confirm() error {
	if s.db.cluster == nil || s.settings.localReads {
		return nil
	}
	if s.confirmed {
		s.confirmed = false
		return nil
	}
	return s.db.replica.Confirm(s.ctx)
}

// confirmFor is confirm for a statement that was authorized under what may have been old definitions.
func (s *Session) confirmFor(statement sql.Statement) error {
	if err := s.confirm(); err != nil || s.db.cluster == nil {
		return err
	}
	return s.authorize(statement)
}

// confirmRead is confirmFor for a statement that needs no more. Lookups that came together and follow one another share
// one confirmation, since all had been sent before it began. Any other statement between them may have shown the client
// something later.
func (s *Session) confirmRead(p *Prepared, vouched uint64) error {
	if s.Arrival == 0 || !p.looksUp() || s.explicit || !s.txn.Weightless() || s.settings.localReads {
		return s.confirmFor(p.statement)
	}
	s.confirmed = s.confirmed || vouched == s.Arrival
	err := s.confirmFor(p.statement)
	if err == nil {
		s.vouched = s.Arrival
	}
	return err
}

// looksUp reports whether p reads at most one row, and only partition 0 has a say in it.
func (p *Prepared) looksUp() bool {
	return p.planned != nil && p.planned.extent == extent{} && p.planned.single()
}

// planConfirmed plans p, and again if this node turns out to have been behind.
func (s *Session) planConfirmed(ctx context.Context, p *Prepared) (err error) {
	position, failure := s.db.engine.Position(), error(nil)
	s.confirmed = false
	if p.planned, failure = s.newPlan(p.statement, p.Params); failure == nil && !s.showsPlan(p) {
		return nil
	}
	if err := s.db.replica.Confirm(ctx); err != nil {
		if s.settings.localReads {
			return cmp.Or(failure, err)
		}
		return err
	}
	// The sizes of tables matter only to a join.
	if failure != nil || !s.current(p.planned) || len(p.planned.statement.Reads) > 1 && s.db.engine.Position() != position {
		p.planned, err = s.newPlan(p.statement, p.Params)
	}
	s.confirmed = err == nil
	return err
}

// showsPlan reports whether the client learns anything from this node's plan that must be up to date. The owner plans
// a write for itself.
func (s *Session) showsPlan(p *Prepared) bool {
	if p.planned == nil || s.deputy != nil || p.ofCluster() || s.settings.localReads && !p.writes() {
		return false
	}
	return len(p.planned.statement.Params)+len(p.planned.fields()) > 0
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
	if s.link != nil && s.link.early { // this node has only just taken over
		s.link.close()
		return errMoved
	}
	s.here, err = s.tenure.enter(s.ctx, s.explicit, s.batched == nil)
	s.refreshTime()
	return err
}

// checkEarly fails once if commits that were acknowledged early may have gone with their owner, so that no later one
// takes effect in their place unawares.
func (s *Session) checkEarly() error {
	if l := s.link; l != nil && l.early && !l.sound() {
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
		_ = s.away.send(&request{Order: orderRollback}) // so does losing the link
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
	case s.unsure && !passing(err):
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
