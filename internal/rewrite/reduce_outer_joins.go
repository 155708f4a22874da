package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// reduceOuterJoins stops an outer join from padding a side if a test above would reject the padded rows.
func (r *rewriter) reduceOuterJoins(root plan.Node) plan.Node { return reduce(root, nil) }

// reduce is given tests that each row of n must pass to matter.
func reduce(n plan.Node, tests []*expr.Expr) plan.Node {
	switch n := n.(type) {
	case *plan.Join:
		return reduceJoin(*n, tests)
	case *plan.Filter:
		if _, bare := n.Input.(*plan.Scan); bare {
			return n
		}
		tests = withTest(tests, n.Test)
	case *plan.Compute, *plan.Sort:
	default:
		tests = nil
	}
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return reduce(input, tests) })
}

func reduceJoin(j plan.Join, tests []*expr.Expr) plan.Node {
	rejectsPadded := func(side plan.Node) bool {
		return len(tests) > 0 && expr.Test(expr.OpAnd, tests...).RejectsNull(plan.Produces(side))
	}
	if j.Kind == plan.FullJoin && rejectsPadded(j.Left) {
		j.Kind = plan.LeftJoin
	} else if j.Kind == plan.FullJoin && rejectsPadded(j.Right) {
		j.Kind, j.Left, j.Right = plan.LeftJoin, j.Right, j.Left
	}
	if j.Kind == plan.LeftJoin && rejectsPadded(j.Right) {
		j.Kind = plan.InnerJoin
	}
	var left, right []*expr.Expr
	switch j.Kind {
	case plan.InnerJoin, plan.SemiJoin:
		left = withTest(tests, j.On)
		right = left
	case plan.LeftJoin, plan.AntiJoin:
		left, right = tests, withTest(nil, j.On)
	}
	j.Left, j.Right = reduce(j.Left, left), reduce(j.Right, right)
	return &j
}

func withTest(tests []*expr.Expr, test *expr.Expr) []*expr.Expr {
	if test == nil {
		return tests
	}
	return append(slices.Clip(tests), test)
}
