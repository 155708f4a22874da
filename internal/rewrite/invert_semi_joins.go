package rewrite

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// minInvertedRatio is how many times larger the left side of a semi join must be to repay making the
// right side distinct.
const minInvertedRatio = 4

// invertSemiJoins turns a semi join with a small right side into an inner join with its distinct keys.
// That can come first, and look the other side up in an index.
func (r *rewriter) invertSemiJoins(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		j, ok := n.(*plan.Join)
		if !ok || j.Kind != plan.SemiJoin || r.estimate(j.Right)*minInvertedRatio > r.estimate(j.Left) {
			return n
		}
		return invert(j)
	})
}

// invert returns a semi join as it is, unless its condition is only equalities with columns of its right side.
func invert(j *plan.Join) *plan.Join {
	equalities, rest := plan.SplitEqualities(j.On, plan.Produces(j.Right))
	if len(equalities) == 0 || len(rest) > 0 {
		return j
	}
	keys := &plan.Aggregate{Input: j.Right}
	for _, equality := range equalities {
		if equality.Held.Op != expr.OpColumn {
			return j
		}
		keys.GroupBy = append(keys.GroupBy, equality.Held.Column)
	}
	return &plan.Join{Left: j.Left, Right: keys, On: j.On}
}
