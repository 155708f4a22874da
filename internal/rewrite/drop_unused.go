package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// dropUnused removes the columns that nothing reads, and so their cost and their errors. Volatile ones
// stay, for their effects.
func (r *rewriter) dropUnused(root plan.Node) plan.Node { return prune(root, r.wanted) }

func prune(n plan.Node, need expr.ColumnSet) plan.Node {
	switch old := n.(type) {
	case *plan.Scan:
		return n
	case *plan.Values:
		return pruneValues(old, need)
	case *plan.Compute:
		return pruneCompute(old, need)
	case *plan.Join:
		need = need.Union(old.On.Columns())
		right := prune(old.Right, need)
		return plan.WithInputs(n, prune(old.Left, need.Union(plan.Outer(right))), right)
	case *plan.Aggregate:
		c := *old
		c.Calls = without(c.Calls, func(call plan.AggregateCall) bool {
			return !need.Has(call.Column) && all(call.Args, steady)
		})
		n = &c
	case *plan.Window:
		c := *old
		if c.Calls = without(c.Calls, func(call plan.WindowCall) bool { return !need.Has(call.Column) }); len(c.Calls) == 0 {
			return prune(c.Input, need)
		}
		n = &c
	case *plan.SetOp:
		n = pruneUnion(old, need)
	}
	need = need.Union(plan.Reads(n))
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return prune(input, need) })
}

func pruneCompute(n *plan.Compute, need expr.ColumnSet) plan.Node {
	var kept []plan.Computed
	for _, c := range slices.Backward(n.Columns) {
		if need.Has(c.Column) || plan.Volatile(c.Expr) {
			kept, need = append(kept, c), need.Union(c.Expr.Columns())
		}
	}
	if len(kept) == 0 {
		return prune(n.Input, need)
	}
	slices.Reverse(kept)
	return &plan.Compute{Input: prune(n.Input, need), Columns: kept}
}

func pruneValues(n *plan.Values, need expr.ColumnSet) plan.Node {
	if all(n.Columns, need.Has) || plan.CallsVolatile(n) {
		return n
	}
	pruned := &plan.Values{Columns: needed(n.Columns, n.Columns, need), Rows: make([][]*expr.Expr, len(n.Rows))}
	for i, row := range n.Rows {
		pruned.Rows[i] = needed(row, n.Columns, need)
	}
	return pruned
}

func pruneUnion(n *plan.SetOp, need expr.ColumnSet) plan.Node {
	if n.Kind != plan.UnionAll || all(n.Columns, need.Has) {
		return n
	}
	pruned := &plan.SetOp{Columns: needed(n.Columns, n.Columns, need)}
	for _, arm := range n.Arms {
		pruned.Arms = append(pruned.Arms, plan.Arm{Input: arm.Input, Columns: needed(arm.Columns, n.Columns, need)})
	}
	return pruned
}

// needed returns the items that are in the same places as the needed columns.
func needed[T any](items []T, columns []expr.ColumnID, need expr.ColumnSet) (kept []T) {
	for i, id := range columns {
		if need.Has(id) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func without[T any](items []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), unwanted)
}
