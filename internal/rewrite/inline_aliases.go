package rewrite

import (
	"cmp"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// inlineAliases makes whatever reads a computed copy of a column read the original. The copy is then unused.
// Copies that are read from another tree are left alone.
func (r *rewriter) inlineAliases(root plan.Node) plan.Node {
	originals := findAliases(root)
	if originals == nil {
		return root
	}
	keep := func(columns expr.ColumnSet) {
		for id := range columns.All() {
			delete(originals, id)
		}
	}
	keep(r.wanted)
	eachNode(root, func(n plan.Node) {
		if t, ok := n.(*plan.Temporal); ok {
			keep(expr.SetOf(t.Columns...)) // a machine may pass on a copy without its original
		}
		plan.Exprs(n, func(e *expr.Expr) { plan.Subqueries(e, func(q *plan.Subquery) { keep(q.Outer()) }) })
	})
	var original func(id expr.ColumnID) expr.ColumnID
	original = func(id expr.ColumnID) expr.ColumnID {
		if originals[id] != plan.NoColumn {
			originals[id] = original(originals[id])
		}
		return cmp.Or(originals[id], id)
	}
	rename := func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpColumn && originals[e.Column] != plan.NoColumn {
			return expr.Column(original(e.Column), e.Type)
		}
		return nil
	}
	return bottomUp(root, func(n plan.Node) plan.Node {
		return plan.MapExprs(plan.MapColumns(n, original), func(e *expr.Expr) *expr.Expr { return expr.Rewrite(e, rename) })
	})
}

// findAliases passes over copies of outer columns, which an outer join may set to NULL on their own.
func findAliases(root plan.Node) (originals map[expr.ColumnID]expr.ColumnID) {
	eachNode(root, func(n plan.Node) {
		compute, ok := n.(*plan.Compute)
		if !ok {
			return
		}
		produced := plan.Produces(compute)
		for _, c := range compute.Columns {
			if c.Expr.Op == expr.OpColumn && produced.Has(c.Expr.Column) {
				if originals == nil {
					originals = map[expr.ColumnID]expr.ColumnID{}
				}
				originals[c.Column] = c.Expr.Column
			}
		}
	})
	return originals
}
