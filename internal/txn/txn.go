package txn

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
)

// Isolation is how much of other transactions one may see.
type Isolation uint8

// The levels of isolation.
const (
	ReadCommitted Isolation = iota
	RepeatableRead
	Serializable
)

// Txn is one transaction after another, for one goroutine at a time: after Commit or Rollback it is
// ready for the next.
type Txn struct {
	Isolation   Isolation     // may change only while Fresh
	LockTimeout time.Duration // 0 waits for ever
	Drawn       Drawn         // outlives each transaction
	Present     func() int64  // that the times of events are checked against; needed only to write them

	// Without a Router, partitioned relations are as the transaction's own engine has them.
	Router   Router
	Branches *Coordinator // nil if the Router leads to another transaction's
	Spanning bool         // it may have locks in other partitions, besides those of its Branches

	manager *Manager
	owner   owner
	logged  uint64  // the position of its latest commit
	early   *ticket // the latest of its commits that was acknowledged early, until that is known to be durable
	work
	counted []catalog.ID // the sequences that it has moved

	statements int              // begun so far
	snapshot   *engine.Snapshot // of everything, above ReadCommitted
	reads      readSet          // under Serializable
	awaited    *ticket          // the latest commit whose rows it has seen ahead of the log
	emptied    *Statement       // that reads the rows of the last partitioned table that it emptied
	visit      *visit           // while it is a branch in which a procedure runs
	keyer      table.Keyer
}

// work is what a transaction has done that can be undone.
type work struct {
	steps    []engine.Step    // in order, all before the drafts' buffered writes
	catalog  *catalog.Catalog // nil until it locks the catalog
	remote   *catalog.Catalog // see Delegated
	drafts   map[catalog.ID]*draft
	events   []engine.Event
	numbered uint32         // see numberEvent
	writer   *engine.Writer // see Number

	displaced int // see displace

	clock, firstClock int64 // that it advances the engine to in the end, and before all else; or 0
}

// draft is a table that a transaction has locked for writing.
type draft struct {
	relation  *catalog.Relation
	layout    table.Layout
	buffer    table.Buffer
	exclusive bool         // nobody else can write it, so its keys need no locks
	private   *table.Table // if the transaction has created or reshaped it: the rows under buffer
}

// Savepoint is a moment of a transaction that it can return to.
type Savepoint struct {
	work
	holds, mark int
}

// New returns a transaction that has done nothing.
func (m *Manager) New() *Txn {
	return &Txn{manager: m, work: work{drafts: map[catalog.ID]*draft{}}}
}

// Move gives the transaction to another manager of the same engine. It must have done nothing but read.
func (t *Txn) Move(to *Manager) { t.manager = to }

// Delegated notes a statement that was run for this transaction by one elsewhere. If that has changed the definitions,
// later statements are to be bound under them.
func (t *Txn) Delegated(definitions *catalog.Catalog) {
	t.statements, t.remote = t.statements+1, cmp.Or(definitions, t.remote)
}

// Defining reports whether the transaction has the catalog locked.
func (t *Txn) Defining() bool { return t.catalog != nil }

// Fresh reports whether no statement has yet read or written.
func (t *Txn) Fresh() bool { return t.statements == 0 }

// Catalog returns the definitions that the next statement is to be bound under.
func (t *Txn) Catalog() *catalog.Catalog {
	if t.catalog != nil {
		return t.catalog
	} else if t.remote != nil {
		return t.remote
	}
	return t.manager.engine.Catalog()
}

// HoldsLocks reports whether other transactions may have to wait for this one.
func (t *Txn) HoldsLocks() bool { return len(t.owner.holds) > 0 }

// Binding reports whether a commit depends on anything that the transaction has done in its own engine.
func (t *Txn) Binding() bool {
	return t.Dirty() || t.HoldsLocks() || len(t.reads.keys)+len(t.reads.scanned) > 0
}

// Weightless reports whether a rollback would lose nothing, in any partition.
func (t *Txn) Weightless() bool { return !t.Binding() && t.snapshot == nil && !t.Branches.Holds() }

// Disturbs reports whether a view's committed rows cannot stand in for its query: the transaction has
// changed the view or something under it, or must account for all that it reads, or needs a snapshot and the view
// may lag behind that.
func (t *Txn) Disturbs(view *catalog.Relation) bool {
	if t.Isolation == Serializable || t.visit != nil || t.Isolation != ReadCommitted && view.Merged {
		return true
	}
	if len(t.drafts) == 0 && t.catalog == nil && !t.spans() {
		return false
	}
	committed := t.manager.engine.Catalog()
	return slices.ContainsFunc(append(t.Catalog().Under(view.Query), view), func(r *catalog.Relation) bool {
		return t.drafts[r.ID] != nil || committed.Relation(r.ID) != r || t.spreads(r) && t.spans()
	})
}

// Settle waits until every row that the transaction has seen is durable. Call it before telling the
// client anything that depends on those rows.
func (t *Txn) Settle(ctx context.Context) error {
	if t.awaited == nil {
		return nil
	}
	if err := t.awaited.wait(ctx); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return sqlerr.New(sqlerr.SerializationFailure, "a transaction that this one had read from did not commit").
			WithDetail("%v", err)
	}
	t.awaited = nil
	return nil
}

// Savepoint returns the present moment.
func (t *Txn) Savepoint() *Savepoint {
	t.owner.saved = len(t.owner.holds)
	return &Savepoint{t.fork(), t.owner.saved, t.Branches.mark()}
}

// RollbackTo undoes what came after a savepoint, and releases the locks taken since.
func (t *Txn) RollbackTo(s *Savepoint) {
	t.forgetNewCounters(s.catalog)
	if t.catalog != nil && s.catalog == nil {
		t.manager.engine.Bar(-1)
	}
	t.work, t.emptied = s.fork(), nil
	t.Branches.undo(s.mark)
	t.manager.locks.release(&t.owner, s.holds)
}

// Rollback undoes everything.
func (t *Txn) Rollback() {
	t.Branches.rollback()
	t.abandon()
}

// abandon undoes all but the branches.
func (t *Txn) abandon() {
	t.forgetNewCounters(nil)
	t.reset()
}

func (t *Txn) reset() {
	if t.catalog != nil {
		t.manager.engine.Bar(-1)
	}
	t.manager.locks.release(&t.owner, 0)
	if cap(t.owner.holds) > reusedHolds {
		t.owner.holds = nil
	}
	clear(t.drafts)
	t.work, t.counted = work{drafts: t.drafts}, t.counted[:0]
	t.statements, t.snapshot, t.reads, t.awaited, t.emptied = 0, nil, readSet{}, nil, nil
	t.Spanning = false
}

// reusedHolds bounds the space that an idle connection keeps from its largest transaction.
const reusedHolds = 256

func (w work) fork() work {
	w.steps = w.steps[:len(w.steps):len(w.steps)]
	w.events = slices.Clip(w.events)
	w.drafts = maps.Clone(w.drafts)
	for id, d := range w.drafts {
		fork := *d
		fork.buffer = d.buffer.Fork()
		w.drafts[id] = &fork
	}
	return w
}

func (t *Txn) await(commit *ticket) {
	if commit != nil && !t.awaited.after(commit.position) {
		t.awaited = commit
	}
}
