package query

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// arm returns the step that starts an arm, whose rows reach next in the given columns.
func (c compiler) arm(a plan.Arm, columns []expr.ColumnID, next step) step {
	p := c.Program
	return c.node(a.Input, expr.SetOf(a.Columns...), func() error {
		for i, id := range columns {
			p.env.Columns[id] = p.env.Columns[a.Columns[i]]
		}
		return next()
	})
}

func (c compiler) setOp(n *plan.SetOp, next step) step {
	if n.Kind != plan.UnionAll {
		return c.difference(n, next)
	}
	arms := make([]step, len(n.Arms))
	for i, a := range n.Arms {
		arms[i] = c.arm(a, n.Columns, next)
	}
	return func() error { return inTurn(arms) }
}

// difference is INTERSECT and EXCEPT. It counts the rows of the second arm, and streams the first past them.
func (c compiler) difference(n *plan.SetOp, next step) step {
	p, keys := c.Program, c.keySet()
	var copies []int // in the second arm, by the number of the key
	var key []byte
	c.onRelease(func() { copies = nil })
	count := func() error {
		key = p.appendKey(key[:0], n.Columns)
		number, added := keys.add(key)
		if added {
			copies = append(copies, 0)
		}
		copies[number]++
		return p.charge(len(key))
	}
	seen, pass := c.keySet(), next
	all := n.Kind == plan.IntersectAll || n.Kind == plan.ExceptAll
	if !all {
		pass = c.distinct(n.Columns, seen, next)
	}
	arms := []step{c.arm(n.Arms[1], n.Columns, count), c.arm(n.Arms[0], n.Columns, func() error {
		key = p.appendKey(key[:0], n.Columns)
		number, found := keys.find(key)
		if found = found && copies[number] > 0; found && all {
			copies[number]--
		}
		if found != (n.Kind == plan.Intersect || n.Kind == plan.IntersectAll) {
			return nil
		}
		return pass()
	})}
	return func() error {
		keys.reset()
		seen.reset()
		copies = copies[:0]
		return inTurn(arms)
	}
}
