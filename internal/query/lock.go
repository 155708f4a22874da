package query

import (
	"errors"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// locked returns the step that starts an input, locks the target row in each of its rows, and passes
// that on, as it now is, with the input's columns set to match.
func (c compiler) locked(n plan.Node, t plan.Target, wait plan.Wait, need expr.ColumnSet, take func(value.Row) error) step {
	p, need := c.Program, need.With(t.Whole)
	var again *recheck // compiled when first needed, which for most programs is never
	return c.node(n, need, func() error {
		whole := p.env.Columns[t.Whole]
		latest, err := p.in.Store.Lock(t.Table.ID, whole.List(), wait)
		switch {
		case err != nil || latest == "":
			return err
		case latest == whole.List():
			return take(latest)
		case again == nil:
			again = c.recheck(n, t, need)
		}
		return again.run(latest, take)
	})
}

// pin makes the scan of a target produce one given row.
type pin struct {
	whole   expr.ColumnID
	row     value.Row
	version int
}

func (p *pin) holds(n *plan.Scan) bool { return p != nil && n.Whole == p.whole }

func (p *pin) within(n plan.Node) (found bool) {
	if p != nil {
		plan.Walk(n, func(n plan.Node) {
			scan, ok := n.(*plan.Scan)
			found = found || ok && p.holds(scan)
		})
	}
	return found
}

// recheck is a second copy of a locking node's input, which runs in the middle of the first to find out
// whether a row that has changed still qualifies.
type recheck struct {
	*Program
	pin    pin
	input  step
	enough stop
	saved  []value.Value
}

func (c compiler) recheck(n plan.Node, t plan.Target, need expr.ColumnSet) *recheck {
	r := &recheck{Program: c.Program, pin: pin{whole: t.Whole}, enough: newStop(), saved: c.scratch(len(c.env.Columns))}
	var others []expr.ColumnID // as in PostgreSQL, the row must still pair with the same rows of other tables
	plan.Walk(n, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && scan.Whole != t.Whole {
			others = slices.AppendSeq(others, need.Intersect(plan.Defines(scan)).All())
		}
	})
	c.pin = &r.pin
	r.input = c.node(n, need, func() error {
		if slices.ContainsFunc(others, func(id expr.ColumnID) bool { return r.env.Columns[id] != r.saved[id] }) {
			return nil
		}
		return r.enough.signal
	})
	return r
}

func (r *recheck) run(latest value.Row, take func(value.Row) error) error {
	copy(r.saved, r.env.Columns)
	r.pin.row = latest
	r.pin.version++
	err := r.input()
	if errors.Is(err, r.enough.signal) {
		err = take(latest)
	}
	r.pin.row = ""
	copy(r.env.Columns, r.saved)
	return err
}
