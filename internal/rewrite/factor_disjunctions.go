package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// maxFactors bounds the terms that are sought in every arm of an OR, which keeps the search linear.
const maxFactors = 8

// factorDisjunctions repeats beside an OR the equalities that all its arms have, so that they can serve
// a join or an index.
func (r *rewriter) factorDisjunctions(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		switch n.(type) {
		case *plan.Filter, *plan.Join:
			return plan.MapExprs(n, withFactors)
		}
		return n
	})
}

func withFactors(test *expr.Expr) *expr.Expr {
	if test.Op == expr.OpAnd {
		return test.MapArgs(withFactors)
	}
	if test.Op != expr.OpOr {
		return test
	}
	factors, _ := partition(expr.Conjuncts(test.Args[0]), func(term *expr.Expr) bool {
		return term.Op == expr.OpEqual && !term.CanFail() && steady(term)
	})
	factors = factors[:min(len(factors), maxFactors)]
	for _, arm := range test.Args[1:] {
		factors = slices.DeleteFunc(factors, func(factor *expr.Expr) bool {
			return !slices.ContainsFunc(expr.Conjuncts(arm), func(term *expr.Expr) bool { return expr.Same(term, factor) })
		})
	}
	return expr.And(append(factors, test)...)
}
