package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/temporal"
)

// joinsWindows reports whether a join matches only the events of windows that end together. Those all come in one step,
// so none need be kept for a later one.
func joinsWindows(n *plan.Join) bool {
	equalities, _ := plan.SplitEqualities(n.On, plan.Produces(n.Right))
	return slices.ContainsFunc(equalities, func(e plan.Equality) bool {
		return isWindowEnd(n.Right, e.Held) && isWindowEnd(n.Left, e.Sought)
	})
}

// isWindowEnd reports whether e is the window_end of a TUMBLE, HOP or SESSION whose events n gives without delay.
func isWindowEnd(n plan.Node, e *expr.Expr) bool {
	if e.Op != expr.OpColumn {
		return false
	}
	switch n := n.(type) {
	case *plan.Temporal:
		_, sliced := n.Machine.(*temporal.Slices)
		return sliced && e.Column == n.Columns[1]
	case *plan.Compute:
		for _, c := range slices.Backward(n.Columns) {
			if e.Op == expr.OpColumn && e.Column == c.Column {
				e = c.Expr
			}
		}
	}
	return slices.ContainsFunc(plan.Inputs(n), func(input plan.Node) bool { return isWindowEnd(input, e) })
}
