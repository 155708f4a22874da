package query

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// commonTable is the rows that a With or a Recursive holds for its Recalls.
type commonTable struct {
	rows    []value.Row
	version int  // rises whenever the rows are replaced
	pending step // makes the rows, if nobody has yet asked for them
	failure error
}

func (c compiler) commonTable(id int) *commonTable {
	if c.common == nil {
		c.common = map[int]*commonTable{}
	}
	t := &commonTable{}
	c.common[id] = t
	c.onRelease(func() { t.replace(nil, nil) })
	return t
}

func (t *commonTable) replace(rows []value.Row, pending step) {
	*t = commonTable{rows: rows, version: t.version + 1, pending: pending}
}

func (t *commonTable) complete() error {
	if pending := t.pending; pending != nil {
		t.pending = nil
		t.failure = pending()
	}
	return t.failure
}

func (c compiler) with(n *plan.With, need expr.ColumnSet, next step) step {
	t, held, aside := c.commonTable(n.ID), c.layout(n.Shared.Columns), c
	aside.aside = true
	shared := aside.node(n.Shared.Input, plan.Reads(n), func() error {
		row, err := held.pack()
		t.rows = append(t.rows, row)
		return err
	})
	body := c.node(n.Body, need.Union(plan.Outer(n.Shared.Input)), next)
	writes := plan.Writes(n.Shared.Input)
	return func() error {
		t.replace(nil, shared)
		if err := body(); err != nil || !writes {
			return err
		}
		return t.complete()
	}
}

func (c compiler) recall(n *plan.Recall, next step) step {
	t, held := c.common[n.ID], layout{Program: c.Program, columns: n.Columns}
	return func() error {
		if err := t.complete(); err != nil {
			return err
		}
		for _, row := range t.rows {
			if err := held.replay(row, next); err != nil {
				return err
			}
		}
		return nil
	}
}

// recursive passes on each row as it is made, so a Limit can end a recursion that has no end of its own.
func (c compiler) recursive(n *plan.Recursive, next step) step {
	t, held, seen := c.commonTable(n.ID), c.layout(n.Columns), c.keySet()
	var round []value.Row
	c.onRelease(func() { round = nil })
	take := func() error {
		row, err := held.pack()
		if round = append(round, row); err != nil {
			return err
		}
		return next()
	}
	if n.Distinct {
		take = c.distinct(n.Columns, seen, take)
	}
	start := c.arm(n.Start, n.Columns, take)
	c.repeated = true
	again := c.arm(n.Step, n.Columns, take)
	return func() error {
		seen.reset()
		round = nil
		err := start()
		for err == nil && len(round) > 0 {
			spare := t.rows[:0]
			t.replace(round, nil)
			round = spare
			err = again()
		}
		return err
	}
}
