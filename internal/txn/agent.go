package txn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Host is a node, as its agents see it.
type Host interface {
	// Enter counts a transaction into a partition that the node owns, or with anyCopy has a copy of. It fails with
	// ErrMoved if there is none.
	Enter(ctx context.Context, partition int, interactive, anyCopy bool) (Site, error)
	// Home is the node's copy of partition 0.
	Home() *engine.Engine
	// ConfirmHome returns once that has all that was acknowledged.
	ConfirmHome(ctx context.Context) error
	// Guest returns the one for a partition.
	Guest(partition int) Guest
}

// Site is a copy of a partition that a transaction has entered.
type Site interface {
	Manager() *Manager
	// Confirm returns once it has all that was acknowledged.
	Confirm(ctx context.Context) error
	// Committed does the upkeep that the commits from a position on call for.
	Committed(position uint64)
	// Collect is for partition 0. It returns once a collection that begins after the call has been applied.
	Collect(ctx context.Context, haste Haste) error
	// Want is for partition 0.
	Want(ctx context.Context, w *Want) ([]value.Row, error)
	Leave()
}

// Agent keeps one session's branches on one node. It is for one goroutine at a time.
type Agent struct {
	host     Host
	branches map[int]*branch
}

// NewAgent returns an agent that has no branches.
func NewAgent(host Host) *Agent { return &Agent{host, map[int]*branch{}} }

// Do makes a batch of calls, each for another partition.
func (a *Agent) Do(ctx context.Context, calls []Call) []Answer {
	answers := make([]Answer, len(calls))
	if len(calls) == 1 {
		a.branch(calls[0].Partition).do(ctx, &calls[0], &answers[0])
		return answers
	}
	var running sync.WaitGroup
	for i := range calls {
		b := a.branch(calls[i].Partition)
		running.Go(func() { b.do(ctx, &calls[i], &answers[i]) })
	}
	running.Wait()
	return answers
}

// Heed makes some calls that wait for nothing and have no answer. Several may be for one partition.
func (a *Agent) Heed(ctx context.Context, calls []Call) {
	for i := range calls {
		a.branch(calls[i].Partition).do(ctx, &calls[i], new(Answer))
	}
}

func (a *Agent) branch(partition int) *branch {
	b := a.branches[partition]
	if b == nil {
		b = &branch{host: a.host, partition: partition, readings: map[uint64]*reading{}}
		a.branches[partition] = b
	}
	return b
}

// Close rolls back what is open, and has what is prepared settled.
func (a *Agent) Close() {
	for _, b := range a.branches {
		b.leave()
		b.prepared.give(doubted)
		for _, r := range b.readings {
			r.end()
		}
	}
	clear(a.branches)
}

// branch is one transaction after another in a partition, and the statements that are open there.
type branch struct {
	host      Host
	partition int
	readings  map[uint64]*reading
	spare     *reading
	prepared  *prepared // the last; may be nil

	site    Site // nil between transactions
	txn     *Txn
	anyCopy bool
	held    bool
	unsure  bool // it has read, and nothing has shown since that this node was still the owner
	marks   []mark
}

// mark is the state of a branch at the savepoints up to a number.
type mark struct {
	number int
	*Savepoint
}

func (b *branch) do(ctx context.Context, call *Call, answer *Answer) {
	err := b.serve(ctx, call, answer)
	if r := b.readings[call.Statement]; r != nil && call.Last {
		r.end()
		delete(b.readings, call.Statement)
		b.spare = r
	}
	if err != nil && b.site != nil && call.needsSite() {
		err = b.vouchFor(ctx, err)
	}
	if err != nil {
		answer.Failure = sqlerr.From(err)
		answer.Moved = errors.Is(err, ErrMoved) || errors.Is(err, ErrRetired)
		answer.Outdated = errors.Is(err, ErrOutdated) || errors.Is(err, catalog.ErrStale)
	}
	if answer.Moved && call.needsSite() || !b.held {
		b.leave()
	} else {
		t := b.txn
		answer.Standing = Standing{Held: true, Locks: t.HoldsLocks(), Binding: t.Binding() || b.unsure, Dirty: t.Dirty()}
		answer.Ordered = len(t.events) > 0 || t.Defining() || t.mayExpire()
	}
}

// mayExpire reports whether it writes rows that may have to be gone by its client's next statement.
func (t *Txn) mayExpire() bool {
	return t.Engine().ManualClock() && slices.ContainsFunc(t.Catalog().Expiring(), func(r *catalog.Relation) bool { return t.drafts[r.ID] != nil })
}

// needsSite reports whether a call does more than read from a statement that has begun, or let go of something.
func (c *Call) needsSite() bool {
	switch c.Op {
	case OpNone, OpGet, OpScan, OpPage:
		return c.Start != nil || len(c.Writes) > 0
	case OpRollback, OpAbandon, OpDoubt, OpMark, OpTake, OpCollect, OpWant:
		return false
	}
	return true
}

// vouchFor returns an error once it is known to rest on nothing that a change of owner could take back.
func (b *branch) vouchFor(ctx context.Context, err error) error {
	if sqlerr.Is(err, sqlerr.StatementCompletionUnknown) || ctx.Err() != nil {
		return err
	}
	if b.unsure {
		err = cmp.Or(b.txn.Settle(ctx), b.confirm(ctx), err)
	}
	if !b.anyCopy && b.txn.manager.Superseded() {
		return ErrMoved
	}
	return err
}

func (b *branch) serve(ctx context.Context, call *Call, answer *Answer) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", bug).WithDetail("%s", debug.Stack())
		}
	}()
	defer shelf.Catch(&err)
	if call.needsSite() {
		if err := b.enter(ctx, call); err != nil {
			return err
		}
	}
	switch call.Op {
	case OpNone, OpGet, OpScan, OpLock, OpConflict, OpPage, OpApply:
		return b.work(ctx, call, answer)
	case OpLockTable, OpDefine, OpEmpty, OpSetClock:
		b.held = true
		return b.define(ctx, call)
	case OpInvoke:
		return b.invoke(ctx, call, answer)
	case OpUndo:
		b.undo(call.Mark)
	case OpRollback:
		b.leave()
	case OpRecord:
		b.txn.Record(engine.Step{Pact: call.Pact})
		return b.commit(ctx, answer)
	case OpDraw:
		if answer.Numbers, err = b.txn.draw(call.Table, call.Version, call.Limit); err != nil {
			return err
		}
		return b.commit(ctx, answer)
	case OpCommit:
		return b.commit(ctx, answer)
	case OpPrepare:
		return b.prepare(ctx, call.Pact.Txn, answer)
	case OpAbandon:
		return b.prepared.abandon(ctx)
	case OpDoubt:
		b.prepared.give(doubted)
	case OpMark:
		return b.mark(ctx, call, answer)
	case OpTake, OpCollect:
		return b.collect(ctx, call, answer)
	case OpWant:
		return b.want(ctx, call, answer)
	case OpCatchUp:
		if err = b.catchUp(ctx); err == nil {
			b.site.Committed(b.txn.Engine().Position())
		}
	default:
		return sqlerr.Unsupported("call %d from another node", call.Op)
	}
	return err
}

// enter begins the branch unless it has been begun, and makes it like its transaction.
func (b *branch) enter(ctx context.Context, call *Call) error {
	switch {
	case call.Held && (!b.held || b.txn.manager.Superseded()):
		return ErrMoved
	case !call.Held:
		b.leave()
		b.anyCopy = call.Start != nil && call.Start.Local
		site, err := b.host.Enter(ctx, b.partition, call.Interactive, b.anyCopy)
		if err != nil {
			return err
		}
		m := site.Manager()
		if b.site = site; b.txn == nil || b.txn.manager != m {
			b.txn = m.New()
		}
		if b.txn.Isolation = call.Isolation; !b.anyCopy {
			if err := m.awaitOpening(ctx); err != nil {
				return err
			}
		}
	}
	b.txn.LockTimeout, b.txn.Spanning = call.LockTimeout, call.Spanning
	if call.Mark > 0 && (len(b.marks) == 0 || b.marks[len(b.marks)-1].number < call.Mark) {
		b.marks = append(b.marks, mark{call.Mark, b.txn.Savepoint()})
	}
	return nil
}

// leave rolls back whatever is left of the branch.
func (b *branch) leave() {
	if b.site == nil {
		return
	}
	if b.txn != nil {
		b.txn.Rollback()
	}
	b.site.Leave()
	for id, r := range b.readings {
		if r.bound {
			r.pagers.close()
			delete(b.readings, id)
		}
	}
	b.site, b.held, b.unsure, b.marks = nil, false, false, nil
}

// undo goes back to a savepoint, which is the first mark made since, as enter has seen to it that there is one.
func (b *branch) undo(savepoint int) {
	at := slices.IndexFunc(b.marks, func(m mark) bool { return m.number >= savepoint })
	b.txn.RollbackTo(b.marks[at].Savepoint)
	b.marks = slices.Delete(b.marks, at+1, len(b.marks))
}

// confirm proves that the node is still the owner.
func (b *branch) confirm(ctx context.Context) error {
	err := b.site.Confirm(ctx)
	if b.txn.manager.Superseded() {
		return ErrMoved
	}
	return err
}

// catchUp returns once the partition has followed all that was decided before the call.
func (b *branch) catchUp(ctx context.Context) error {
	if err := b.host.ConfirmHome(ctx); err != nil {
		return err
	}
	return b.txn.manager.awaitCut(ctx, b.host.Home().Cut().Of(b.partition), b.anyCopy)
}

// reach sees to it that the branch has the definitions that a call was bound under.
func (b *branch) reach(ctx context.Context, version uint64) error {
	if b.txn.Catalog().Version() < version {
		if err := b.catchUp(ctx); err != nil {
			return err
		}
	}
	if b.txn.Catalog().Version() != version {
		return ErrOutdated
	}
	return nil
}

func (b *branch) define(ctx context.Context, call *Call) error {
	t := b.txn
	if call.Op == OpLockTable {
		if err := b.reach(ctx, call.Version); err != nil {
			return err
		}
		return t.lockTable(ctx, call.Table, mode(call.Exclusive), call.Wait)
	}
	if err := t.LockCatalog(ctx); err != nil { // whoever had it in partition 0 has it here until it is followed
		return err
	}
	switch call.Op {
	case OpDefine:
		change := new(catalog.Change)
		if err := json.Unmarshal(call.Change, change); err != nil {
			return err
		}
		return t.define(ctx, change)
	case OpEmpty:
		was, err := t.Empty(ctx, call.Table)
		r := &reading{bound: true}
		r.Statement = Statement{txn: t, catalog: t.catalog, ids: []catalog.ID{call.Table}, tables: []source{{reader: was}}}
		b.readings[call.Statement] = r
		return err
	}
	return t.SetClock(ctx, call.Clock)
}

func (b *branch) commit(ctx context.Context, answer *Answer) error {
	if b.held = false; !b.txn.Dirty() {
		return cmp.Or(b.confirm(ctx), b.txn.Commit())
	}
	if b.unsure = false; len(b.txn.events) > 0 && b.txn.manager.mayLackRows() {
		if err := b.catchUp(ctx); err != nil {
			return err
		}
	}
	err := b.txn.Commit()
	if sqlerr.Is(err, sqlerr.CannotConnectNow) {
		return ErrMoved
	} else if err == nil {
		answer.Position = b.txn.Logged()
		answer.Urgent = b.txn.Engine().Urgent(answer.Position)
		b.site.Committed(answer.Position)
	}
	return err
}

// prepare hands the branch's Txn over to its manager.
func (b *branch) prepare(ctx context.Context, id uint64, answer *Answer) error {
	b.held, b.unsure = false, false
	followed := b.txn.Engine().Cut().Of(b.partition)
	answer.Vote = engine.Vote{Partition: b.partition, Fence: b.host.Home().Fences().Of(b.partition), Followed: followed}
	p, err := b.txn.prepare(ctx, id, answer.Vote)
	if sqlerr.Is(err, sqlerr.CannotConnectNow) || sqlerr.Is(err, sqlerr.StatementCompletionUnknown) {
		return ErrMoved // whether or not it is in the log, it will not be decided
	} else if err == nil {
		b.prepared, b.txn, answer.Urgent = p, nil, p.presses
	}
	return err
}
