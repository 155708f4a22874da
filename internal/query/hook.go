package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Triggers runs the functions of a statement's triggers, which may run statements of their own in its transaction.
type Triggers interface {
	// Fire tests a trigger's condition, and calls its function. There is no old row for an insert, and no new one for a
	// delete. One that comes before the write may change the new row, and reports whether the write is to go ahead.
	Fire(table *catalog.Relation, trigger *catalog.Hook, old value.Row, row []value.Value) (bool, error)
}

// hooks is the triggers of one kind of write to a table, each list in the order of their names.
type hooks struct {
	table         *catalog.Relation
	before, after []catalog.Hook
}

// aftermath is a write whose AFTER triggers wait for the end of the statement.
type aftermath struct {
	*hooks
	old, row value.Row
}

func newHooks(table *catalog.Relation, all []catalog.Hook) *hooks {
	h := &hooks{table: table}
	for _, hook := range all {
		if hook.After {
			h.after = append(h.after, hook)
		} else {
			h.before = append(h.before, hook)
		}
	}
	return h
}

// fireBefore reports whether a write is to go ahead. The old row, if any, is locked.
func (p *Program) fireBefore(h *hooks, old value.Row, row []value.Value) (bool, error) {
	for i := range h.before {
		if ahead, err := p.in.Triggers.Fire(h.table, &h.before[i], old, row); !ahead || err != nil {
			return false, err
		}
	}
	if old == "" {
		return true, nil
	}
	_, err := p.in.Store.Lock(h.table.ID, old, plan.Block) // it fails if a trigger has written the row
	return err == nil, err
}

// fireAfter ends a run.
func (p *Program) fireAfter() error {
	var values []value.Value
	for _, w := range p.aftermath {
		var row []value.Value
		if w.row != "" {
			values = slices.Grow(values[:0], len(w.table.Columns))
			for slot := range w.table.Columns {
				values = append(values, w.row.Get(slot))
			}
			row = values
		}
		for i := range w.after {
			if _, err := p.in.Triggers.Fire(w.table, &w.after[i], w.old, row); err != nil {
				return err
			}
		}
	}
	return nil
}
