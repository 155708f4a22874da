package query

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// writer returns a function that replaces a row of a table, counts that, and calls next.
func (c compiler) writer(h *hooks, next step) func(before, after value.Row) error {
	p, counted := c.Program, !c.aside
	p.writes = p.writes || counted
	return func(before, after value.Row) error {
		if err := p.in.Store.Write(h.table.ID, before, after); err != nil {
			return err
		}
		if h.after != nil {
			p.aftermath = append(p.aftermath, aftermath{h, before, after})
		}
		if counted {
			p.written++
		}
		if err := p.charge(len(after)); err != nil {
			return err
		}
		return next()
	}
}

// replacer returns a function that makes a new row, and writes it in place of an old one.
func (c compiler) replacer(t *catalog.Relation, row *plan.NewRow, next step) func(before value.Row) error {
	maker := c.rowMaker(t, row)
	write := c.writer(maker.hooks, next)
	return func(before value.Row) error {
		after, err := maker.make(before)
		if after == "" {
			return err
		}
		return write(before, after)
	}
}

func (c compiler) insert(n *plan.Insert, next step) step {
	maker := c.rowMaker(n.Table, &n.Row)
	write := c.writer(maker.hooks, next)
	var arbiters []int
	var resolve func(existing value.Row, own bool) error
	if n.OnConflict != nil {
		arbiters, resolve = n.OnConflict.Arbiters, c.resolver(n, next)
	}
	p := c.Program
	return c.node(n.Input, plan.Reads(n), func() error {
		row, err := maker.make("")
		if row == "" {
			return err
		}
		if n.OnConflict != nil && n.Table.Cache != nil {
			if err := p.fetchRival(n.Table, row); err != nil {
				return err
			}
		}
		for _, index := range arbiters {
			if existing, own, err := p.in.Store.Conflict(n.Table.ID, index, row); err != nil {
				return err
			} else if existing != "" {
				return resolve(existing, own)
			}
		}
		return write("", row)
	})
}

// resolver returns what an Insert does about a row that is in its way.
func (c compiler) resolver(n *plan.Insert, next step) func(existing value.Row, own bool) error {
	on := n.OnConflict
	if on.Update == nil {
		return func(value.Row, bool) error { return nil }
	}
	p, where, replace := c.Program, c.exprs(expr.Conjuncts(on.Where)), c.replacer(n.Table, on.Update, next)
	return func(existing value.Row, own bool) error {
		if own {
			return sqlerr.New(sqlerr.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
				WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
		}
		p.load(on.Existing, existing)
		if ok, err := p.holds(where); !ok {
			return err
		}
		return replace(existing)
	}
}

func (c compiler) update(n *plan.Update, need expr.ColumnSet, next step) step {
	return c.locked(n.Input, n.Target, plan.Block, need.Union(plan.Reads(n)), c.replacer(n.Target.Table, &n.Row, next))
}

func (c compiler) delete(n *plan.Delete, need expr.ColumnSet, next step) step {
	p, h := c.Program, newHooks(n.Target.Table, n.Hooks)
	write := c.writer(h, next)
	return c.locked(n.Input, n.Target, plan.Block, need, func(row value.Row) error {
		if h.before != nil {
			if ahead, err := p.fireBefore(h, row, nil); !ahead {
				return err
			}
		}
		return write(row, "")
	})
}
