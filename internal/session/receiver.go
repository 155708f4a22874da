package session

import (
	"io"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// receiver writes the events that are queued for rules into their tables. It acknowledges them in the same
// transaction, so each takes effect once, whenever there is a crash. A rule has one receiver at a time.
type receiver struct {
	*Session
	plans   map[catalog.ID]*planned
	planned *catalog.Catalog // that the plans were made under
}

// batch is the events of some whole commits, from the head of a queue.
type batch struct {
	changes  []change
	position uint64 // of the last of the commits
	full     bool   // it ends at its limit, and there may be more
}

// change is an event, or in a listener's queue the write of a row.
type change struct {
	ordinal
	old, row value.Row
}

func (t *tenure) newReceiver(lockTimeout time.Duration) *receiver {
	return &receiver{Session: t.ownSession(lockTimeout), plans: map[catalog.ID]*planned{}}
}

// receive adds a batch of a rule's events to the transaction. After an error it has added nothing.
func (r *receiver) receive(rule catalog.ID, limit int) (full bool, err error) {
	b, err := r.read(rule, limit)
	if b.position == 0 {
		return false, err
	}
	start := r.txn.Savepoint()
	for i := 0; i < len(b.changes) && err == nil; i++ {
		err = r.insert(rule, b.changes[i].row)
	}
	if err != nil && !Passing(err) { // only now is a savepoint for each event worth its cost
		r.txn.RollbackTo(start)
		err = r.insertOrSkip(rule, b.changes)
	}
	if err != nil {
		r.txn.RollbackTo(start)
		return false, err
	}
	r.txn.Record(engine.Step{Table: rule, Acknowledge: b.position})
	return b.full, nil
}

// read returns the commits at the head of a rule's queue, until they have limit events. It has an error only if
// it has no commit. A reset in the queue is one without events, and the engine has reported what was lost.
func (r *receiver) read(rule catalog.ID, limit int) (b batch, err error) {
	reader, err := r.db.engine.Read(rule, feed.Options{Markers: true}, nil, r.id)
	if err != nil {
		if r.txn.Catalog().Relation(rule) == nil {
			return b, nil
		}
		return b, err
	}
	defer reader.Close(false)
	var pending []change // of the commit at hand
	err = reader.Read(time.Now(), func(item feed.Item) bool {
		switch item.Op {
		case feed.Insert:
			pending = append(pending, change{row: item.Row})
		case feed.Delete, feed.Before:
			pending = append(pending, change{old: item.Row})
		case feed.Update:
			pending[len(pending)-1].row = item.Row
		case feed.Commit:
			position, _ := feed.ParsePosition(item.Position) // it is the reader's own
			for i, c := range pending {
				b.changes = append(b.changes, change{ordinal{position.Commit, i}, c.old, c.row})
			}
			pending, b.position, b.full = pending[:0], position.Commit, len(b.changes) >= limit
		default:
		}
		return !b.full
	})
	if b.position == 0 {
		return batch{}, err
	}
	return b, nil
}

func (r *receiver) insertOrSkip(rule catalog.ID, events []change) error {
	for _, queued := range events {
		event, before := queued.row, r.txn.Savepoint()
		if err := r.insert(rule, event); err != nil && Passing(err) {
			return err
		} else if err != nil {
			r.txn.RollbackTo(before)
			cause := sqlerr.From(err)
			r.txn.Record(engine.Step{Table: rule, Refusal: &engine.Refusal{Event: event, Code: cause.Code, Message: cause.Message}})
		}
	}
	return nil
}

// insert makes each event a statement of its own, so that ON CONFLICT may update a row for one after another.
func (r *receiver) insert(rule catalog.ID, event value.Row) (err error) {
	defer r.contain(&err)
	p, err := r.plan(rule)
	if err != nil {
		return err
	}
	if err := r.enter(&r.statement, p, nil, false); err != nil {
		return err
	}
	supplied := false
	_, err = r.finishRun(p, nil, func(values []value.Value) error {
		if supplied {
			return io.EOF
		}
		for slot := range values {
			values[slot] = event.Get(slot)
		}
		supplied = true
		return nil
	}, nil)
	return err
}

func (r *receiver) plan(rule catalog.ID) (*planned, error) {
	if c := r.txn.Catalog(); c != r.planned {
		clear(r.plans)
		r.planned = c
	}
	if p := r.plans[rule]; p != nil {
		if r.settings = p.settings; r.current(p) {
			return p, nil
		}
	}
	if relation := r.planned.Relation(rule); relation != nil {
		r.settings = r.defaults.as(r.planned, identity{login: relation.Owner, role: relation.Owner})
	}
	p, err := r.planOnce(func(binder bind.Context, _ *planned) (*plan.Statement, error) {
		if relation := binder.Catalog.Relation(rule); relation != nil {
			return binder.RuleInsert(relation)
		}
		return nil, catalog.ErrStale
	})
	r.plans[rule] = p
	return p, err
}

// Passing reports whether an error is of the moment, and no fault of the event that met it: a conflict, a lack
// of space, a shutdown, a failing disk or a source that is down.
func Passing(err error) bool {
	code := sqlerr.From(err).Code
	return code == sqlerr.LockNotAvailable || code == sqlerr.SourceUnreachable || slices.Contains([]sqlerr.Code{"40", "53", "57", "58"}, code[:2])
}
