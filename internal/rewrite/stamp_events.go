package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// stampEvents makes now(), in a node that takes events, the time at which each occurs.
func (r *rewriter) stampEvents(root plan.Node) plan.Node {
	if !r.remembers || !r.clocked {
		return root
	}
	return bottomUp(root, func(n plan.Node) plan.Node {
		var expand plan.Node // whose calls are the join's own work
		if j, ok := n.(*plan.Join); ok {
			if x, ok := j.Right.(*plan.Expand); ok && nodeReadsClock(x) {
				expand = x
			}
		}
		if expand == nil && !nodeReadsClock(n) || !slices.ContainsFunc(plan.Inputs(n), plan.Events) {
			return n
		}
		n, now := r.stampInput(n)
		stamped := func(e *expr.Expr) *expr.Expr { return atTime(e, now) }
		if expand != nil {
			n = plan.WithInputs(n, plan.Inputs(n)[0], plan.MapExprs(expand, stamped))
		}
		return plan.MapExprs(n, stamped)
	})
}

// stampAlerts moves above an alert the columns that change continuously, such as now() - placed. They are then as of
// each event, and the alert watches the columns that they are made from.
func (r *rewriter) stampAlerts(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		if t, ok := n.(*plan.Temporal); ok && r.clocked {
			if alert, ok := t.Machine.(temporal.Alert); ok {
				return r.stampAlert(t, alert)
			}
		}
		return n
	})
}

func (r *rewriter) stampAlert(t *plan.Temporal, alert temporal.Alert) plan.Node {
	rows, ok := t.Inputs[0].Input.(*plan.Compute)
	if !ok {
		return t
	}
	arm, stamped, now := plan.Arm{Input: rows}, &plan.Compute{}, r.newClock()
	var columns []expr.ColumnID
	var sources expr.ColumnSet
	for slot, id := range t.Inputs[0].Columns {
		i := slices.IndexFunc(rows.Columns, func(c plan.Computed) bool { return c.Column == id })
		if c := (course{clock: now.Column, zone: r.zone}); i < 0 || c.hold(atTime(r.withoutLets(rows.Columns[i].Expr), now)) {
			arm.Columns, columns = append(arm.Columns, id), append(columns, t.Columns[slot])
		} else {
			stamped.Columns = append(stamped.Columns, plan.Computed{Column: t.Columns[slot], Expr: rows.Columns[i].Expr})
			sources = sources.Union(rows.Columns[i].Expr.Columns())
		}
	}
	if len(stamped.Columns) == 0 {
		return t
	}
	arm.Columns = slices.AppendSeq(arm.Columns, sources.All())
	columns = append(slices.AppendSeq(columns, sources.All()), t.Columns[alert.Width:]...)
	alert.Width = len(arm.Columns)
	stamped.Input = &plan.Temporal{Inputs: []plan.Arm{arm}, Columns: columns, Machine: alert}
	return stamped
}

// stampInput returns n with a column for the time in its input of events, and what reads that.
func (r *rewriter) stampInput(n plan.Node) (_ plan.Node, now *expr.Expr) {
	inputs := plan.Inputs(n)
	i := slices.IndexFunc(inputs, plan.Events)
	switch events := inputs[i]; events.(type) {
	case *plan.Filter, *plan.Barrier, *plan.Compute, *plan.Sort, *plan.Join:
		// above these it would make them compute every column
		inputs[i], now = r.stampInput(events)
	default:
		if !isStamp(events) {
			columns := slices.Collect(plan.Produces(events).All())
			inputs[i] = &plan.Temporal{
				Inputs:  []plan.Arm{{Input: events, Columns: columns}},
				Columns: append([]expr.ColumnID{r.newClock().Column}, columns...),
				Machine: temporal.Stamp{},
			}
		}
		now = r.statement.Ref(inputs[i].(*plan.Temporal).Columns[0])
	}
	return plan.WithInputs(n, inputs...), now
}

func isStamp(n plan.Node) bool {
	t, ok := n.(*plan.Temporal)
	if ok {
		_, ok = t.Machine.(temporal.Stamp)
	}
	return ok
}

func (r *rewriter) newClock() *expr.Expr { return r.newColumn("now()", value.TimestampTZ.Type()) }

// readsClock reports whether e, which may be nil, does so outside the plans of its subqueries.
func readsClock(e *expr.Expr) bool { return e.Contains(function.ReadsClock) }

func nodeReadsClock(n plan.Node) (found bool) {
	plan.Exprs(n, func(e *expr.Expr) { found = found || readsClock(e) })
	return found
}

// atTime returns e with now in place of the clock.
func atTime(e, now *expr.Expr) *expr.Expr {
	if e = e.MapArgs(func(arg *expr.Expr) *expr.Expr { return atTime(arg, now) }); function.ReadsClock(e) {
		return function.AtTime(e, now)
	}
	return e
}
