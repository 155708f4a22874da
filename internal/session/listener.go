package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// listenBatch is how many changes a listener's transaction takes at most, and then the rest of the last one's commit.
	// It bounds how long that holds its locks, and how many calls a failover repeats.
	listenBatch = 1024
	// longestRetryPause is how long a listener rests that has been failing for a while.
	longestRetryPause = 2 * time.Second
)

// listener calls a function for the changes in a queue, as a receiver writes a rule's events: what the function does in
// the database commits with their acknowledgement, and so once. Whatever else it does may be done again.
type listener struct {
	*receiver
	id      catalog.ID
	reached ordinal // of the last change that this tenure or an earlier one may have called it for
	failing change  // that the latest transaction failed on, if any
	told    string  // the failure that is in the log, until it is over
}

// ordinal orders the changes in a queue.
type ordinal struct {
	commit uint64
	index  int
}

func (p ordinal) after(other ordinal) bool {
	return cmp.Or(cmp.Compare(p.commit, other.commit), cmp.Compare(p.index, other.index)) > 0
}

// rouse starts those of some receivers that are listeners, and returns the others. A function may take any time and may
// use the database, so each has a goroutine, and nobody waits for it. The caller has the turn.
func (u *upkeep) rouse(ids []catalog.ID) (rules []catalog.ID) {
	c := u.db.engine.Catalog()
	for _, id := range ids {
		if r := c.Relation(id); r == nil || r.Listener == nil {
			rules = append(rules, id)
			continue
		}
		if u.listeners[id] == nil {
			u.forgetListeners(c)
			u.listeners[id] = &listener{receiver: u.newReceiver(longPatience), id: id, reached: ordinal{commit: u.inherited[id] + 1, index: -1}}
		}
		l := u.listeners[id]
		u.stalled[id] = true
		u.db.chore.Go(func() {
			defer u.resume(id)
			l.catchUp()
		})
	}
	return rules
}

func (u *upkeep) forgetListeners(c *catalog.Catalog) {
	for id, l := range u.listeners {
		if c.Relation(id) == nil && !u.stalled[id] {
			l.Close()
			delete(u.listeners, id)
		}
	}
}

// catchUp returns once the queue is empty or the tenure is over. After a failure it starts again from one commit, so that
// those before the one at fault get through.
func (l *listener) catchUp() {
	limit, pause := listenBatch, retryPause
	for l.tenure.active() && slices.Contains(l.db.engine.Backlog(), l.id) {
		switch err := l.doChore(func() error { return l.hear(limit) }); {
		case err == nil:
			limit, pause, l.told = min(2*limit, listenBatch), retryPause, ""
			l.tenure.upkeep.poke()
		case limit > 1:
			limit = 1
		default:
			l.tell(sqlerr.From(err))
			l.tenure.sleep(pause, nil)
			pause = min(2*pause, longestRetryPause)
		}
	}
}

// tell puts a failure in the log, where every node sees it, unless it is there already or is a mere conflict.
func (l *listener) tell(failure *sqlerr.Error) {
	if failure.Code[:2] != "40" && failure.Error() != l.told && l.tenure.active() && l.tenure.record(l.refusal(failure)) == nil {
		l.told = failure.Error()
	}
}

func (l *listener) refusal(cause *sqlerr.Error) engine.Step {
	event := cmp.Or(l.failing.row, l.failing.old)
	return engine.Step{Table: l.id, Refusal: &engine.Refusal{Event: event, Code: cause.Code, Message: cause.Message}}
}

// hear adds the calls for some commits to the transaction, and their acknowledgement.
func (l *listener) hear(limit int) error {
	l.failing = change{}
	c := l.txn.Catalog()
	b, err := l.read(l.id, limit)
	r := c.Relation(l.id)
	if b.position == 0 || r == nil {
		return err
	}
	l.settings = l.defaults.as(c, identity{login: r.Owner, role: r.Owner})
	l.login = r.Owner
	hook := *r.Listener
	hook.Name = r.Name
	about := Change{Hook: &hook, Table: c.Relation(r.Query.Uses[0].ID), Columns: columnsOf(r)}
	for _, queued := range b.changes {
		call := about
		call.Old, call.New = slotsOf(queued.old, len(r.Columns)), slotsOf(queued.row, len(r.Columns))
		if hook.Commands&call.Command() == 0 {
			continue
		}
		if call.Repeat = !queued.after(l.reached); !call.Repeat {
			l.reached = queued.ordinal
		}
		if l.failing = queued; hook.Skips {
			err = l.callOrSkip(&call, r)
		} else {
			err = l.call(&call, r)
		}
		if err != nil {
			return err
		}
	}
	l.txn.Record(engine.Step{Table: l.id, Acknowledge: b.position})
	return nil
}

func (l *listener) call(c *Change, r *catalog.Relation) (err error) {
	defer l.contain(&err)
	_, err = l.fire(c, r)
	return err
}

func (l *listener) callOrSkip(c *Change, r *catalog.Relation) error {
	before := l.txn.Savepoint()
	err := l.call(c, r)
	if err == nil || Passing(err) {
		return err
	}
	l.txn.RollbackTo(before)
	l.txn.Record(l.refusal(sqlerr.From(err)))
	return nil
}
