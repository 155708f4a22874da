package engine

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A rule into a table needs locks, and so is a durable queue that a transaction empties. So is a listener, and what
// is said here of such rules holds for listeners too.

// Backlog returns the rules into tables whose queues have events that are not acknowledged, oldest first.
func (e *Engine) Backlog() (ids []catalog.ID) {
	queues := e.tableRules.Load()
	if queues == nil {
		return nil
	}
	for _, rule := range *queues {
		if acknowledged, last := rule.queue.Progress(); acknowledged < last {
			ids = append(ids, rule.id)
		}
	}
	return ids
}

// Backlogged returns the last position in each of their queues, which may be ahead of the engine's.
func (e *Engine) Backlogged() map[catalog.ID]uint64 {
	last := map[catalog.ID]uint64{}
	if queues := e.tableRules.Load(); queues != nil {
		for _, rule := range *queues {
			_, last[rule.id] = rule.queue.Progress()
		}
	}
	return last
}

// HasTableRules reports whether there is any rule into a table.
func (e *Engine) HasTableRules() bool {
	queues := e.tableRules.Load()
	return queues != nil && len(*queues) > 0
}

// QueuedSince reports whether a rule into a table has yet to write events from the commit at a position, or a later one.
func (e *Engine) QueuedSince(position uint64) bool {
	if !e.HasTableRules() {
		return false
	}
	e.mu.RLock() // a commit acknowledges one rule's events before it queues those that they cause
	defer e.mu.RUnlock()
	return slices.ContainsFunc(*e.tableRules.Load(), func(rule tableRule) bool {
		acknowledged, last := rule.queue.Progress()
		return acknowledged < last && last >= position
	})
}

// tableRule is what Backlog needs of a rule into a table, without the lock.
type tableRule struct {
	id    catalog.ID
	queue *feed.Durable
}

func (e *Engine) listTableRules() {
	var list []tableRule
	for id, d := range e.durables {
		if d.relation.Received() && e.Catalog().Relation(id) != nil {
			list = append(list, tableRule{id, d.queue})
		}
	}
	slices.SortFunc(list, func(a, b tableRule) int { return cmp.Compare(a.id, b.id) })
	e.tableRules.Store(&list)
}

// Refusal is an event that a rule into a table has had to leave out, and why.
type Refusal struct {
	Event   value.Row
	Code    sqlerr.Code
	Message string
}

func (e *Engine) noteRefusal(rule catalog.ID, r *Refusal) {
	if d := e.durables[rule]; d != nil {
		cause := &sqlerr.Error{Code: r.Code, Message: r.Message}
		d.refused = cause
		e.recordError(ruleError{of: nameOf(d.relation), cause: cause, source: d.relation, event: r.Event})
	}
}
