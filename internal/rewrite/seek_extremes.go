package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// seekExtremes gives an aggregate that is all min and max just the rows that decide it, if an index has
// each of them at one end.
func (r *rewriter) seekExtremes(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		a, ok := n.(*plan.Aggregate)
		if !ok || !a.Scalar || len(a.Calls) == 0 || !all(a.Calls, isExtreme) || plan.CallsVolatile(a) {
			return n
		}
		// The arms run one after another, so they and their union can all set the same columns.
		ends := &plan.SetOp{Columns: slices.Collect(plan.Reads(a).Intersect(plan.Produces(a.Input)).All())}
		for _, call := range a.Calls {
			end := r.firstRow(a.Input, call.Args[0], call.Func.Name == "max")
			if end == nil {
				return n
			}
			ends.Arms = append(ends.Arms, plan.Arm{Input: end, Columns: ends.Columns})
		}
		if len(ends.Arms) == 1 {
			return plan.WithInputs(a, ends.Arms[0].Input)
		}
		return plan.WithInputs(a, ends)
	})
}

func isExtreme(call plan.AggregateCall) bool {
	return (call.Func.Name == "min" || call.Func.Name == "max") && call.Filter == nil
}

// firstRow returns the plan that finds in an index the row of n with the least or greatest key, or nil.
func (r *rewriter) firstRow(n plan.Node, key *expr.Expr, greatest bool) plan.Node {
	input, terms := unfilter(n)
	if _, ok := input.(*plan.Scan); !ok {
		return nil
	}
	order := []orderTerm{{key: key, descending: greatest, nullsFirst: greatest}}
	if n = r.inOrder(filter(input, append(terms, isNotNull(key))), order, limitedShare); n == nil {
		return nil
	}
	return &plan.Limit{Input: n, Count: expr.Const(value.Int(1), value.Int8.Type())}
}
