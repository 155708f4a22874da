package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Cut is a statement that is to be run once, with a plan.Gather above each share.
type Cut struct {
	Statement *plan.Statement
	Reaches   []Reach // by the number of the share
	// Given is what the statement asks of its session. The value of each is one more parameter, after its own.
	Given []*expr.Expr
}

// Once cuts a statement that has had the logical rewrites. The physical ones are still to come, and may do without a share.
func Once(s *plan.Statement) *Cut {
	own := *s
	own.Columns = slices.Clip(s.Columns)
	o := &scatterer{Cut: Cut{Statement: &own}}
	o.cutter = cutter{analysis: newAnalysis(false), statement: &own, take: o.gather}
	if !plan.CallsVolatile(own.Root) { // which may change a setting
		own.Root = o.give(own.Root)
	}
	own.Root = o.cut(own.Root, demand{need: expr.SetOf(s.Output...)})
	return &o.Cut
}

// scatterer cuts a statement that is run once.
type scatterer struct {
	cutter
	Cut
}

// give makes a parameter of each call that has one value throughout the statement, so that a share can do without the
// session. An error travels in the parameter, for a row that reaches the call.
func (o *scatterer) give(n plan.Node) plan.Node {
	var replace func(e *expr.Expr) *expr.Expr
	replace = func(e *expr.Expr) *expr.Expr {
		switch {
		case e.Query != nil:
			changed := *e.MapArgs(replace)
			changed.Query = plan.NewSubquery(o.give(e.Query.(*plan.Subquery).Root))
			return &changed
		case e.Op != expr.OpCall || e.Func.Volatility != expr.Stable || e.Func.Expand != nil || e.HasSubquery() || !e.Columns().Empty():
			return e.MapArgs(replace)
		case e.CanFail():
			return expr.Outcome(o.parameter(expr.Attempt(e), value.Record.Type()), e.Type)
		}
		return o.parameter(e, e.Type)
	}
	return plan.MapExprs(plan.MapInputs(n, o.give), replace)
}

func (o *scatterer) parameter(e *expr.Expr, t value.Type) *expr.Expr {
	at := slices.IndexFunc(o.Given, func(given *expr.Expr) bool { return expr.Equal(given, e) })
	if at < 0 {
		at, o.Given = len(o.Given), append(o.Given, e)
	}
	return &expr.Expr{Op: expr.OpParam, Type: t, Param: len(o.statement.Params) + at}
}

func (o *scatterer) gather(p piece) plan.Node {
	reach := o.reachOf(p.root)
	n := &plan.Gather{Input: p.root, Share: len(o.Reaches), Order: plan.OrderOf(p.root), Keys: reach.terms()}
	if o.Reaches = append(o.Reaches, reach); n.Order != nil {
		n.Sorted = true
	} else {
		n.Order = storedOrder(p.root)
	}
	for _, key := range n.Order {
		p.need = p.need.With(key.Column)
	}
	n.Columns = slices.Collect(p.need.Intersect(plan.Produces(p.root)).All())
	return n
}

// storedOrder returns the order of the relation that n takes its rows from one by one, or nil. Nobody has asked for it,
// but a table is listed by its key, and a history by time, whether or not it is partitioned.
func storedOrder(n plan.Node) (order []plan.SortKey) {
	switch n := n.(type) {
	case *plan.Filter, *plan.Barrier, *plan.Compute, *plan.Limit:
		return storedOrder(plan.Inputs(n)[0])
	case *plan.Scan:
		for _, part := range n.Relation.Indexes[0].Parts {
			order = append(order, plan.SortKey{Column: n.Columns[part.Slot]})
		}
	}
	return order
}

// writesInPlace reports whether n is an Update or a Delete that each partition can do to its own rows.
// Triggers need the session.
func (c *cutter) writesInPlace(n plan.Node) bool {
	if c.statement.Fires {
		return false
	}
	switch n := n.(type) {
	case *plan.Delete:
		if !n.Target.Table.Partitioned() {
			return false
		}
	case *plan.Update:
		if !n.Target.Table.Partitioned() || slices.Contains(n.Row.Values, nil) || mayMove(n) {
			return false
		}
	default:
		return false
	}
	evaluation := &plan.Compute{Input: plan.Inputs(n)[0]} // all that it does but write
	plan.Exprs(n, func(e *expr.Expr) { evaluation.Columns = append(evaluation.Columns, plan.Computed{Expr: e}) })
	return c.place(evaluation).site == inPartitions && plan.Outer(n).Empty()
}

// mayMove reports whether an Update sets a column of the partition key.
func mayMove(n *plan.Update) (moves bool) {
	plan.Walk(n.Input, func(input plan.Node) {
		if scan, ok := input.(*plan.Scan); ok && scan.Whole == n.Target.Whole {
			moves = !all(scan.Relation.Partitioning.Slots, func(slot int) bool {
				v := n.Row.Values[slot]
				return v.Op == expr.OpColumn && v.Column == scan.Columns[slot] && scan.Relation.Columns[slot].Generated == nil
			})
		}
	})
	return moves
}
