package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
	"github.com/heddledb/heddle/internal/window"
)

func (c compiler) window(n *plan.Window, need expr.ColumnSet, next step) step {
	reads := plan.Reads(n) // an argument may be a column of an enclosing query, and is held all the same
	held := c.layout(slices.Collect(need.Intersect(plan.Produces(n.Input)).Union(reads).All()))
	s := c.sorter(held, n.Partition, n.Order)
	input := c.node(n.Input, need.Union(reads), s.add)
	evaluator := window.New(n, held.columns, c.expr, window.Once)
	return func() error {
		if err := s.fill(input); err != nil {
			return err
		}
		var rows []value.Row
		produce := func(row int, results []value.Value) error {
			size := 0
			for i, v := range results {
				s.env.Columns[n.Calls[i].Column] = v
				size += v.Size()
			}
			if err := s.charge(size); err != nil {
				return err
			}
			return s.replay(rows[row], next)
		}
		for entries := range s.partitions() {
			rows = rows[:0]
			for i := range entries {
				rows = append(rows, entries[i].row)
			}
			if err := evaluator.Run(&s.env, rows, produce); err != nil {
				return err
			}
		}
		return nil
	}
}
