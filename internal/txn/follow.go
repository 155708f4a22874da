package txn

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// This is a partition's side of a transaction across several: see engine.Pact. What it prepares keeps its locks until
// it is followed or abandoned. A new owner has no such locks, so it admits nobody until it is rid of what it found.

// prepared is a transaction that awaits its decision.
type prepared struct {
	txn     *Txn
	id      uint64
	fence   uint64
	since   time.Time
	tables  []catalog.ID // that it writes
	changes bool         // the rows of any
	defines bool
	presses bool          // see engine.Presses
	word    atomic.Int32  // from its coordinator
	over    chan struct{} // is closed once it has ended; nil if nobody can ask
}

// What a coordinator may say of a transaction, besides deciding it.
const (
	doubted = 1 + iota
	refused
)

// give may be called on nil, and on one that is over.
func (p *prepared) give(word int32) {
	if p != nil && p.word.CompareAndSwap(0, word) {
		bell.Ring(p.txn.manager.pending.poke)
	}
}

// abandon returns once the transaction's locks are free. It may be called on nil.
func (p *prepared) abandon(ctx context.Context) error {
	if p == nil {
		return nil
	}
	p.give(refused)
	m := p.txn.manager
	return m.wait(ctx, p.over, m.retired, time.After(homePatience))
}

// pending is the transactions that a manager has prepared.
type pending struct {
	mu     sync.Mutex
	txns   map[uint64]*prepared
	poke   chan struct{}
	opened chan struct{} // is closed once none is left from an earlier owner
}

const (
	// maxPreparedTime is how long locks are kept for a coordinator that is alive but says nothing.
	maxPreparedTime = time.Minute
	// followPause is the rest after a failure, and between looks at what has waited too long.
	followPause = 100 * time.Millisecond
	// homePatience is how long a statement waits for news that only a majority of partition 0 can give.
	homePatience = 3 * time.Second
)

var errNoHome = sqlerr.New(sqlerr.CannotConnectNow, "the partition has not heard how some transactions ended").
	WithHint("See heddle.nodes. A majority of them must be up.")

func (m *Manager) inherit() {
	m.pending = pending{txns: map[uint64]*prepared{}, poke: make(chan struct{}, 1), opened: make(chan struct{})}
	for _, pact := range m.engine.Prepared() {
		m.pending.txns[pact.Txn] = &prepared{txn: m.New(), id: pact.Txn, fence: pact.Votes[0].Fence}
	}
	if len(m.pending.txns) == 0 {
		close(m.pending.opened)
	}
}

func (m *Manager) awaitOpening(ctx context.Context) error {
	if closed(m.pending.opened) {
		return nil
	}
	return m.wait(ctx, m.pending.opened, m.retired, time.After(homePatience))
}

// awaitCut returns once the partition has followed so many decisions. Only its owner can be sure that it will.
func (m *Manager) awaitCut(ctx context.Context, followed uint64, anyCopy bool) (err error) {
	reached := func() bool { return m.engine.Cut().Of(m.engine.Partition()) >= followed }
	if reached() {
		return nil
	}
	retired, timeout := m.retired, (<-chan time.Time)(nil)
	if anyCopy {
		retired, timeout = nil, time.After(homePatience)
	}
	for changed := m.engine.CutChanged(); err == nil && !reached(); changed = m.engine.CutChanged() {
		err = m.wait(ctx, changed, retired, timeout)
	}
	return err
}

func (*Manager) wait(ctx context.Context, signal, retired <-chan struct{}, timeout <-chan time.Time) error {
	select {
	case <-signal:
		return nil
	case <-retired:
		return ErrMoved
	case <-timeout:
		return errNoHome
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// mayHaveDecided reports whether a reader of some tables might miss a transaction that has been acknowledged.
func (m *Manager) mayHaveDecided(reads []catalog.ID) bool {
	return m.anyPrepared(func(p *prepared) bool {
		return p.defines || slices.ContainsFunc(p.tables, func(id catalog.ID) bool { return slices.Contains(reads, id) })
	})
}

// mayLackRows reports whether an event might, since kept queries may join it with any table.
func (m *Manager) mayLackRows() bool {
	return m.anyPrepared(func(p *prepared) bool { return p.changes })
}

func (m *Manager) anyPrepared(test func(*prepared) bool) bool {
	m.pending.mu.Lock()
	defer m.pending.mu.Unlock()
	for _, p := range m.pending.txns {
		if test(p) {
			return true
		}
	}
	return false
}

// prepare logs the transaction's work without applying it. From then on t is the manager's.
func (t *Txn) prepare(ctx context.Context, id uint64, vote engine.Vote) (*prepared, error) {
	if err := t.secureReads(ctx); err != nil {
		return nil, err
	}
	m, work := t.manager, cmp.Or(t.outcome(), new(engine.Commit))
	t.owner.ending.Store(true)
	own := m.New()
	own.Record(engine.Step{Pact: &engine.Pact{Stage: engine.Prepare, Txn: id, Votes: []engine.Vote{vote}, Work: work}})
	if err := own.Commit(); err != nil {
		t.owner.ending.Store(false)
		return nil, err
	}
	p := &prepared{
		txn: t, id: id, fence: vote.Fence, since: time.Now(), tables: slices.Collect(maps.Keys(t.drafts)), defines: t.Defining(),
		over:    make(chan struct{}),
		presses: m.engine.Presses(work),
		changes: slices.ContainsFunc(work.Steps, func(step engine.Step) bool { return len(step.Writes) > 0 }),
	}
	m.pending.mu.Lock()
	defer m.pending.mu.Unlock()
	m.pending.txns[id] = p
	return p, nil
}

// secureReads locks what a serializable transaction has read and then validates it, so that it holds until the decision.
func (t *Txn) secureReads(ctx context.Context) (err error) {
	lock := func(r resource, m mode) {
		if err == nil {
			_, err = t.lock(ctx, r, m, plan.NoWait)
		}
	}
	for id := range t.reads.scanned {
		lock(resource{table: id}, exclusive)
	}
	for key := range t.reads.keys {
		lock(resource{table: key.table}, shared)
		lock(key, shared)
	}
	if err != nil {
		return errNotSerializable
	}
	t.manager.order.Lock()
	defer t.manager.order.Unlock()
	err, t.snapshot = t.validate(), nil
	return err
}

// Follow has the partition follow the decisions of partition 0 until ctx ends, and tells applied of each position
// from which it has. It is for the owner.
func (m *Manager) Follow(ctx context.Context, host Host, router Router, applied func(position uint64)) {
	f := follower{Manager: m, host: host, router: router, applied: applied}
	for ctx.Err() == nil {
		changed, timeout := host.Home().CutChanged(), maxPreparedTime/2
		if f.round(ctx) != nil {
			timeout = followPause
		}
		select {
		case <-changed:
		case <-m.pending.poke:
		case <-time.After(timeout):
		case <-ctx.Done():
		}
	}
}

type follower struct {
	*Manager
	host    Host
	router  Router
	applied func(uint64)
	fenced  uint64 // partition 0 has been asked for a fence that high
}

// round ends what it can, and then has the fence raised if some transaction may otherwise never end.
func (f *follower) round(ctx context.Context) error {
	stuck, err := f.conclude()
	if stuck == nil || err != nil {
		return err
	}
	if err := f.host.ConfirmHome(ctx); err != nil { // a fence fails others too, so it is not for one that is decided
		return err
	}
	if stuck, err = f.conclude(); stuck == nil || err != nil {
		return err
	}
	fence := &engine.Pact{Stage: engine.Fence, Votes: []engine.Vote{{Partition: f.engine.Partition(), Fence: stuck.fence}}}
	if err = firstError(f.router.Ask(ctx, []Call{{Op: OpRecord, Pact: fence}})); err == nil {
		f.fenced = stuck.fence + 1
	}
	return err
}

// conclude follows and abandons what partition 0 has settled. It returns a transaction that needs a fence, if any does.
func (f *follower) conclude() (stuck *prepared, err error) {
	partition := f.engine.Partition()
	decided, fence := f.host.Home().Decided(partition, f.engine.Cut().Of(partition))
	var ending []*prepared
	f.pending.mu.Lock()
	for _, id := range decided {
		ending = append(ending, cmp.Or(f.pending.txns[id], &prepared{txn: f.New(), id: id})) // the engine will object
	}
	for _, p := range f.pending.txns {
		switch word := p.word.Load(); {
		case slices.Contains(decided, p.id):
		case word == refused || p.fence < fence:
			ending = append(ending, p)
		case p.fence >= f.fenced && (word == doubted || time.Since(p.since) > maxPreparedTime):
			stuck = p
		}
	}
	f.pending.mu.Unlock()
	return stuck, f.end(ending, len(decided))
}

// end logs the end of some transactions, with one sync if it can. So many of the first are followed.
func (f *follower) end(ending []*prepared, followed int) (err error) {
	tickets, left := make([]*ticket, 0, len(ending)), make([][]*lock, len(ending))
	for i, p := range ending {
		pact, commit := &engine.Pact{Stage: engine.Follow, Txn: p.id}, &ticket{done: make(chan struct{})}
		if i >= followed {
			pact.Stage = engine.Abandon
			p.txn.Rollback()
		}
		if left[i], err = p.txn.enter(&engine.Commit{Steps: []engine.Step{{Pact: pact}}}, commit); err != nil {
			break
		}
		tickets = append(tickets, commit)
	}
	for i, commit := range tickets {
		if err = cmp.Or(ending[i].txn.complete(commit, left[i]), err); commit.err == nil {
			f.forget(ending[i])
		}
	}
	if len(tickets) > 0 {
		f.applied(tickets[0].position)
	}
	return err
}

func (f *follower) forget(p *prepared) {
	f.pending.mu.Lock()
	defer f.pending.mu.Unlock()
	p.word.Store(refused) // there is no more to say of it
	if p.over != nil {
		close(p.over)
	}
	if delete(f.pending.txns, p.id); len(f.pending.txns) == 0 && !closed(f.pending.opened) {
		close(f.pending.opened)
	}
}

var errFenced = sqlerr.New(sqlerr.SerializationFailure, "the transaction was rolled back, as a partition has given up on it").
	WithHint("Try the transaction again.")

// checkFences is partition 0's test of a decision. The caller holds the manager's order.
func (m *Manager) checkFences(c *engine.Commit) error {
	fenced := func(v engine.Vote) bool { return v.Fence != m.fences[v.Partition] }
	for i := range c.Steps {
		if p := c.Steps[i].Pact; p != nil && p.Stage == engine.Decide && slices.ContainsFunc(p.Votes, fenced) {
			return errFenced
		}
	}
	return nil
}

// raiseFences notes those that are on their way to the log.
func (m *Manager) raiseFences(c *engine.Commit) {
	for i := range c.Steps {
		if p := c.Steps[i].Pact; p != nil && p.Stage == engine.Fence {
			v := p.Votes[0]
			m.fences[v.Partition] = max(m.fences[v.Partition], v.Fence+1)
		}
	}
}
