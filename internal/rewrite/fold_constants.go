package rewrite

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// foldConstants works out what is constant, and gives tests the forms that later rewrites look for.
func (r *rewriter) foldConstants(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		return plan.MapExprs(n, func(e *expr.Expr) *expr.Expr { return normalize(expr.Fold(e, r.zone)) })
	})
}

func normalize(e *expr.Expr) *expr.Expr {
	switch e = e.MapArgs(normalize); e.Op {
	case expr.OpNot:
		return negate(e)
	case expr.OpOr:
		return gatherLists(e)
	}
	return e
}

// negate removes a NOT whose argument has an opposite.
func negate(not *expr.Expr) *expr.Expr {
	switch test := not.Args[0]; {
	case test.Op == expr.OpNot:
		return test.Args[0]
	case test.Op.IsComparison():
		return expr.Test(test.Op.Opposite(), test.Args...)
	}
	return not
}

// gatherLists turns x = 1 OR x = 2 into x IN (1, 2), which an index or a hash table can answer.
func gatherLists(or *expr.Expr) *expr.Expr {
	lists := map[expr.ColumnID][]value.Value{}
	var arms []*expr.Expr
	for _, arm := range disjuncts(or) {
		column, constant := columnAndConstant(arm)
		if column == nil || lists[column.Column] == nil {
			arms = append(arms, arm)
		}
		if column != nil {
			lists[column.Column] = append(lists[column.Column], constant.Value)
		}
	}
	for i, arm := range arms {
		if column, constant := columnAndConstant(arm); column != nil && len(lists[column.Column]) > 1 {
			list := value.List(value.Pack(lists[column.Column]...))
			arms[i] = expr.Test(expr.OpIn, column, expr.Const(list, constant.Type.Plain().ArrayOf()))
		}
	}
	if len(arms) == 1 {
		return arms[0]
	}
	return expr.Test(expr.OpOr, arms...)
}

func disjuncts(e *expr.Expr) (arms []*expr.Expr) {
	expr.Walk(e, func(e *expr.Expr) bool {
		if e.Op != expr.OpOr {
			arms = append(arms, e)
		}
		return e.Op == expr.OpOr
	})
	return arms
}

// columnAndConstant returns the sides of an equality between a column and a constant that is not an array.
func columnAndConstant(e *expr.Expr) (column, constant *expr.Expr) {
	for i := 0; e.Op == expr.OpEqual && i < 2; i++ {
		if a, b := e.Args[i], e.Args[1-i]; a.Op == expr.OpColumn && b.Op == expr.OpConst && !b.Type.Array {
			return a, b
		}
	}
	return nil, nil
}
