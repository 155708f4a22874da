package txn

import (
	"cmp"
	"context"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/value"
)

// Record adds a step that needs no lock to the commit.
func (t *Txn) Record(step engine.Step) { t.steps = append(t.steps, step) }

// SetClock makes the commit move the clock of every partition, after the events that it has so far.
func (t *Txn) SetClock(ctx context.Context, micros int64) error {
	if t.clock = micros; len(t.events) > 0 {
		t.events = append(t.events, engine.Event{Clock: micros})
	} else {
		t.firstClock = micros
	}
	return t.mirror(ctx, Call{Op: OpSetClock, Clock: micros})
}

// Engine returns the committed state.
func (t *Txn) Engine() *engine.Engine { return t.manager.engine }

// Clock returns what SetClock was last given, or 0.
func (t *Txn) Clock() int64 { return t.clock }

// Logged returns the position in the log of the latest commit that changed anything, or 0.
func (t *Txn) Logged() uint64 { return t.logged }

// Commit returns once the transaction is durable and visible, or has failed. It cannot be cancelled,
// since its outcome would then be unknown.
func (t *Txn) Commit() error {
	if !t.Branches.Holds() {
		return t.decide(nil)
	}
	err := t.AwaitEarly(context.Background())
	if err == nil {
		err = t.Branches.Commit(Home{Binding: t.Binding(), Dirty: t.Dirty(), Commit: t.decide})
	}
	if err != nil {
		t.Rollback()
	}
	return err
}

// decide commits the transaction's part in its own engine, with the decision to commit the rest unless that is nil.
func (t *Txn) decide(decision *engine.Pact) error {
	if decision != nil {
		t.Record(engine.Step{Pact: decision})
	}
	commit, left, err := t.submit()
	if commit == nil {
		return err
	}
	return t.complete(commit, left)
}

// submit gives the transaction its place in the log. If it gets none, it is over.
func (t *Txn) submit() (commit *ticket, left []*lock, err error) {
	if c := t.outcome(); c != nil {
		commit = &ticket{done: make(chan struct{})}
		if left, err = t.enter(c, commit); err == nil {
			return commit, left, nil
		}
	}
	err = cmp.Or(t.Settle(context.Background()), err)
	t.abandon()
	return nil, nil, err
}

func (t *Txn) complete(commit *ticket, left []*lock) error {
	<-commit.done
	t.manager.locks.retire(commit, left)
	if t.catalog != nil {
		t.manager.forgetDropped(t.catalog)
	}
	t.reset()
	t.logged = commit.position
	return commit.err
}

// Dirty reports whether a commit would log anything.
func (t *Txn) Dirty() bool {
	for _, d := range t.drafts {
		if d.buffer.Len() > 0 {
			return true
		}
	}
	return len(t.steps) > 0 || len(t.counted) > 0 || t.clock != 0 || len(t.events) > 0
}

// outcome returns what is to be logged, but for the counters, or nil if there is nothing.
func (t *Txn) outcome() *engine.Commit {
	steps := t.steps
	for id, d := range t.drafts {
		if d.buffer.Len() > 0 {
			steps = append(steps, engine.Step{Table: id, Writes: d.buffer.Writes()})
		}
	}
	if len(steps) == 0 && !t.Dirty() {
		return nil
	}
	slices.SortFunc(steps[len(t.steps):], func(a, b engine.Step) int { return cmp.Compare(a.Table, b.Table) })
	if t.firstClock != 0 && len(steps) == 1 && steps[0].Pact != nil && len(t.events) == 0 && t.Engine().DefersLeaps() {
		return &engine.Commit{Steps: append(steps, engine.Step{Leap: t.firstClock})}
	}
	return &engine.Commit{Clock: t.firstClock, Steps: steps, Events: t.events}
}

// enter gives a commit its place in the log. If it is not applied at once, its keys are handed over to
// the next writers, and their locks returned.
func (t *Txn) enter(c *engine.Commit, commit *ticket) ([]*lock, error) {
	m := t.manager
	m.lockOrder()
	defer m.order.Unlock()
	if closed(m.retired) {
		return nil, ErrRetired
	}
	if err := cmp.Or(t.validate(), m.checkFences(c)); err != nil {
		return nil, err
	}
	c.Counts = m.counters.current(t.counted)
	commit.position = m.position + 1
	if err := m.log.Append(c, commit.finish); err != nil {
		return nil, err
	}
	m.position, m.last = commit.position, commit
	m.raiseFences(c)
	for id, d := range t.drafts {
		last := m.written[id]
		if d.exclusive {
			m.written[id] = lastWrites{any: commit, unlocked: commit}
		} else if d.buffer.Len() > 0 {
			m.written[id] = lastWrites{any: commit, unlocked: last.unlocked}
		}
	}
	if commit.finished() {
		return nil, nil
	}
	return m.locks.handOver(&t.owner, commit, t.writtenAt), nil
}

// writtenAt returns the row that the transaction leaves at a key that it has locked, if it wrote there.
func (t *Txn) writtenAt(r resource) (value.Row, bool) {
	if d := t.drafts[r.table]; d != nil && !d.exclusive {
		for index := range d.layout {
			if d.layout[index].ID == r.index {
				e, ok := d.buffer.Lookup(index, r.key)
				return e.Row, ok
			}
		}
	}
	return t.sequenceAt(r)
}

// forgetDropped frees what the manager knows of relations that are gone. The caller has the catalog locked.
func (m *Manager) forgetDropped(c *catalog.Catalog) {
	dropped := func(id catalog.ID) bool { return c.Relation(id) == nil }
	m.counters.forget(dropped)
	m.order.Lock()
	defer m.order.Unlock()
	for id := range m.written {
		if dropped(id) {
			delete(m.written, id)
		}
	}
}
