package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// frameEvents leaves on events only the nodes that take them one by one. Whatever needs a relation, as a join or a
// subquery does, is given each step's events as one, and its rows are events again. So an event meets a table as the
// table is at that moment, and nothing is kept of it.
func (r *rewriter) frameEvents(root plan.Node) plan.Node {
	if !r.remembers {
		return root
	}
	return bottomUp(root, func(n plan.Node) plan.Node {
		nested := false
		plan.Exprs(n, func(e *expr.Expr) {
			plan.Subqueries(e, func(q *plan.Subquery) {
				if nested = true; plan.Events(q.Root) {
					r.refuse(unbounded("a subquery"))
				}
			})
		})
		if !slices.ContainsFunc(plan.Inputs(n), plan.Events) {
			return n
		}
		return r.frame(n, nested)
	})
}

func (r *rewriter) frame(n plan.Node, nested bool) plan.Node {
	switch n := n.(type) {
	case *plan.Temporal, *plan.Instant, *plan.With, *plan.Barrier:
		return n
	case *plan.Filter:
		plain, rest := partition(expr.Conjuncts(n.Test), func(term *expr.Expr) bool { return !term.HasSubquery() })
		if len(rest) == 0 {
			return n
		}
		return &plan.Occur{Input: filter(instant(filter(n.Input, plain)), rest)}
	case *plan.Compute:
		if !nested {
			return n
		}
	case *plan.Sort: // it orders the events of a step
	case *plan.Join:
		if _, expands := n.Right.(*plan.Expand); expands && n.Kind == plan.InnerJoin && !nested && !expandsSubquery(n) {
			return n
		}
		r.checkJoin(n)
	case *plan.SetOp:
		r.checkSetOp(n)
		return &plan.Occur{Input: &plan.Instant{Input: n}} // which puts a step's events in an order of their own
	case *plan.Limit:
		r.refuse(unbounded("LIMIT, OFFSET or DISTINCT ON"))
	case *plan.Window:
		r.refuse(unbounded("a window function"))
	default:
		r.refuse(unbounded("this kind of query"))
	}
	return &plan.Occur{Input: plan.MapInputs(n, instant)}
}

func expandsSubquery(n *plan.Join) bool {
	return slices.ContainsFunc(n.Right.(*plan.Expand).Calls, (*expr.Expr).HasSubquery)
}

func (r *rewriter) checkJoin(n *plan.Join) {
	switch left, right := plan.Events(n.Left), plan.Events(n.Right); {
	case left && right && joinsWindows(n):
	case right && (n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin):
		r.refuse(unbounded("a subquery"))
	case left && right:
		r.refuse(unbounded("a join with another stream"))
	case n.Kind == plan.FullJoin || right && n.Kind != plan.InnerJoin:
		r.refuse(unbounded("the optional side of an outer join"))
	}
}

func (r *rewriter) checkSetOp(n *plan.SetOp) {
	if n.Kind != plan.UnionAll {
		r.refuse(unbounded("INTERSECT or EXCEPT"))
	}
	for _, arm := range n.Arms {
		if values, ok := arm.Input.(*plan.Values); !plan.Events(arm.Input) && (!ok || len(values.Rows) > 0) {
			r.refuse(unbounded("a union with a table"))
		}
	}
}

// instant returns n as a relation.
func instant(n plan.Node) plan.Node {
	if occur, ok := n.(*plan.Occur); ok {
		return occur.Input
	} else if plan.Events(n) {
		return &plan.Instant{Input: n}
	}
	return n
}

func unbounded(construct string) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "a stream needs a window to be used in %s", construct).
		WithDetail("Without one, every event would have to be kept for ever.").
		WithHint("Say how much of it counts, as in #time(10 min), #length(100) or #unique(key).")
}
