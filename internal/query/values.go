package query

import (
	"errors"
	"io"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

func (c compiler) values(n *plan.Values, next step) step {
	var evals []expr.Eval // of the cells that are not constants, which in a long list are few
	for _, row := range n.Rows {
		for _, cell := range row {
			if cell.Op != expr.OpConst {
				evals = append(evals, c.expr(cell))
			}
		}
	}
	p := c.Program
	return func() (err error) {
		pending := evals
		for _, row := range n.Rows {
			for i, cell := range row {
				v := cell.Value
				if cell.Op != expr.OpConst {
					if v, err = pending[0](&p.env); err != nil {
						return err
					}
					pending = pending[1:]
				}
				p.env.Columns[n.Columns[i]] = v
			}
			if err := p.produce(next); err != nil {
				return err
			}
		}
		return nil
	}
}

func (c compiler) supplied(n *plan.Supplied, next step) step {
	p, row := c.Program, c.scratch(len(n.Columns))
	return func() error {
		for {
			if err := p.in.Supply(row); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			p.set(n.Columns, row)
			if err := p.produce(next); err != nil {
				return err
			}
		}
	}
}

// produce passes on a row that has come from no other operator.
func (p *Program) produce(next step) error {
	if err := p.tick(); err != nil {
		return err
	}
	return next()
}

func (c compiler) compute(n *plan.Compute, need expr.ColumnSet, next step) step {
	return c.node(n.Input, need.Union(plan.Reads(n)), c.computed(n.Columns, next))
}

// computed returns a step that sets some columns and then calls next.
func (c compiler) computed(columns []plan.Computed, next step) step {
	p, evals := c.Program, make([]expr.Eval, len(columns))
	for i, column := range columns {
		evals[i] = c.expr(column.Expr)
	}
	return func() error {
		for i, eval := range evals {
			v, err := eval(&p.env)
			if err != nil {
				return err
			}
			p.env.Columns[columns[i].Column] = v
		}
		return next()
	}
}

// expand streams the rows of the last call, and holds those of any others to set beside them.
func (c compiler) expand(n *plan.Expand, next step) step {
	p, last := c.Program, len(n.Calls)-1
	held, count := make([][]value.Row, last), 0
	p.onRelease(func() { clear(held) })
	produce := func() error {
		for i, rows := range held {
			if count < len(rows) {
				p.load(n.Columns[i], rows[count])
			} else {
				p.setNull(n.Columns[i])
			}
		}
		if count++; n.Ordinality != plan.NoColumn {
			p.env.Columns[n.Ordinality] = value.Int(int64(count))
		}
		return p.produce(next)
	}
	calls := make([]step, len(n.Calls))
	for i := range held {
		calls[i] = c.setCall(n.Calls[i], func(row []value.Value) error {
			held[i] = append(held[i], value.Pack(row...))
			return p.charge(len(held[i][len(held[i])-1]))
		})
	}
	calls[last] = c.setCall(n.Calls[last], func(row []value.Value) error {
		p.set(n.Columns[last], row)
		return produce()
	})
	return func() error {
		clear(held)
		count = 0
		err := inTurn(calls)
		p.setNull(n.Columns[last])
		for _, rows := range held {
			for err == nil && count < len(rows) {
				err = produce()
			}
		}
		return err
	}
}

// setCall returns a step that passes yield the rows of a set-returning call.
func (c compiler) setCall(call *expr.Expr, yield func([]value.Value) error) step {
	p, evals, args := c.Program, c.exprs(call.Args), c.scratch(len(call.Args))
	return func() error {
		if err := p.evaluate(evals, args); err != nil || call.Func.Strict && slices.Contains(args, value.Null) {
			return err
		}
		return call.Func.Expand(&p.env, call, args, yield)
	}
}

func inTurn(steps []step) error {
	for _, s := range steps {
		if err := s(); err != nil {
			return err
		}
	}
	return nil
}
