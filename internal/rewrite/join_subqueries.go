package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// joinSubqueries turns the conjuncts EXISTS, NOT EXISTS and ANY into semi and anti joins, where all that
// ties the subquery to the filtered rows can become the join's condition.
func (r *rewriter) joinSubqueries(root plan.Node) plan.Node {
	if !r.nested {
		return root
	}
	return bottomUp(root, func(n plan.Node) plan.Node {
		input, terms := unfilter(n)
		if !slices.ContainsFunc(terms, (*expr.Expr).HasSubquery) {
			return n
		}
		produced := plan.Produces(input)
		var rest []*expr.Expr
		for _, term := range terms {
			if join := asJoin(term, produced); join != nil {
				join.Left, input = input, join
			} else {
				rest = append(rest, term)
			}
		}
		return filter(input, rest)
	})
}

// asJoin returns the join, all but its left side, that does the work of a term, or nil.
func asJoin(term *expr.Expr, left expr.ColumnSet) *plan.Join {
	kind := plan.SemiJoin
	if term.Op == expr.OpNot && term.Args[0].Op == expr.OpExists {
		kind, term = plan.AntiJoin, term.Args[0]
	}
	if term.Op != expr.OpExists && term.Op != expr.OpAnyRow || plan.Volatile(term) || avoids(left)(term) {
		return nil
	}
	right := prune(rootOf(term), wantedBy(term))
	if term.Op == expr.OpExists {
		right = withoutArrangement(right)
	}
	right, on := lift(right, left)
	if plan.Outer(right).Meets(left) {
		return nil
	}
	return &plan.Join{Kind: kind, Right: right, On: conjunction(append(on, term.Args...))}
}

// withoutArrangement returns n without the steps at its top that cannot change whether it has a row.
func withoutArrangement(n plan.Node) plan.Node {
	switch n := n.(type) {
	case *plan.Sort:
		return withoutArrangement(n.Input)
	case *plan.Compute:
		return withoutArrangement(n.Input)
	case *plan.Limit:
		if count, ok := constantInt(n.Count); ok && count > 0 && n.Offset == nil {
			return withoutArrangement(n.Input)
		}
	}
	return n
}

func constantInt(e *expr.Expr) (int64, bool) {
	if e == nil || e.Op != expr.OpConst || e.Value.IsNull() {
		return 0, false
	}
	return e.Value.Int(), true
}

// lift takes out of n the terms that read outer columns, as far as they could as well be tested on its
// result without anything that can fail seeing more rows.
func lift(n plan.Node, outer expr.ColumnSet) (rest plan.Node, lifted []*expr.Expr) {
	switch n := n.(type) {
	case *plan.Filter:
		if input, lifted := lift(n.Input, outer); len(lifted) == 0 || !n.Test.CanFail() {
			stay, own := advance(expr.Conjuncts(n.Test), avoids(outer))
			if !slices.ContainsFunc(own, avoids(outer)) {
				return filter(input, stay), append(lifted, own...)
			}
		}
	case *plan.Compute:
		if all(n.Columns, func(c plan.Computed) bool { return !c.Expr.CanFail() }) {
			input, lifted := lift(n.Input, outer)
			return plan.WithInputs(n, input), lifted
		}
	case *plan.Join:
		return liftFromJoin(*n, outer)
	}
	return n, nil
}

func liftFromJoin(j plan.Join, outer expr.ColumnSet) (rest plan.Node, lifted []*expr.Expr) {
	if j.Kind == plan.FullJoin || j.On.CanFail() || j.Lateral() {
		return &j, nil
	}
	j.Left, lifted = lift(j.Left, outer)
	if j.Kind != plan.InnerJoin {
		return &j, lifted
	}
	right, more := lift(j.Right, outer)
	stay, own := partition(expr.Conjuncts(j.On), avoids(outer))
	j.Right, j.On = right, conjunction(stay)
	return &j, slices.Concat(lifted, more, own)
}
