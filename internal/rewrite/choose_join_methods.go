package rewrite

import (
	"cmp"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// fewRows is the most rows for which work on the right side of a join may be done over and over. Only
// unique keys, limits and lists of values give estimates so small, and they do not grow with the tables.
const fewRows = 10

// chooseJoinMethods moves a join's condition into its right side, which makes that lateral, if an index
// there can then find the matches of each row. Otherwise the right side will be hashed, so it had better
// be the smaller.
func (r *rewriter) chooseJoinMethods(root plan.Node) plan.Node {
	return topDown(root, func(n plan.Node) plan.Node {
		j, ok := n.(*plan.Join)
		if !ok || j.Kind == plan.FullJoin || j.On == nil || plan.Volatile(j.On) || plan.CallsVolatile(j.Right) {
			return n
		}
		equalities, _ := plan.SplitEqualities(j.On, plan.Produces(j.Right))
		if lookup := cmp.Or(r.byKey(j), r.asLookup(j, len(equalities))); lookup != nil {
			return lookup
		}
		if j.Kind != plan.InnerJoin || j.Lateral() || isSorted(j.Left) || varies(j.Left) {
			return n
		}
		turned := &plan.Join{Left: j.Right, Right: j.Left, On: j.On}
		if len(equalities) == 0 && !plan.CallsVolatile(j.Left) { // nothing can be hashed, so either side's index will do
			if lookup := r.asLookup(turned, 0); lookup != nil {
				return lookup
			}
		}
		if r.estimate(j.Left) < r.estimate(j.Right) {
			return turned
		}
		return n
	})
}

// asLookup returns j with its condition in its right side, or nil if no index there makes that pay.
func (r *rewriter) asLookup(j *plan.Join, equalities int) *plan.Join {
	p := probe{r, plan.Produces(j.Left), r.estimate(j.Left), isSorted(j.Left), equalities}
	if right := push(r.probed(j.Right, p.rows), expr.Conjuncts(j.On)); p.seeks(right) {
		return &plan.Join{Kind: j.Kind, Left: j.Left, Right: right}
	}
	return nil
}

// probe is the left side of a join, as it would look rows up in the right.
type probe struct {
	*rewriter
	columns    expr.ColumnSet
	rows       float64
	sorted     bool // so a limit may well want only its first rows
	equalities int  // in the join's condition
}

// seeks reports whether n, with the join's condition pushed into it, is best run for each row.
func (p probe) seeks(n plan.Node) bool {
	input, terms := unfilter(n)
	switch input := input.(type) {
	case *plan.Scan:
		return p.seeksTable(input, terms)
	case *plan.Compute, *plan.Barrier:
		return p.seeks(plan.Inputs(input)[0])
	case *plan.SetOp:
		return input.Kind == plan.UnionAll && all(plan.Inputs(input), p.seeks)
	case *plan.Aggregate, *plan.Window, *plan.Sort, *plan.Limit, *plan.Join:
		return p.rows <= fewRows && p.seeks(plan.Inputs(input)[0])
	}
	return false
}

func (p probe) seeksTable(n *plan.Scan, terms []*expr.Expr) bool {
	path := p.bestPath(n, terms)
	keys, _ := partition(path.Equal, func(key *expr.Expr) bool { return key.Columns().Meets(p.columns) })
	switch {
	case p.equalities == 0: // the alternative is to try every pair
		return expr.Test(expr.OpAnd, append(keys, path.In, path.Spans, path.Low, path.High)...).Columns().Meets(p.columns)
	case len(keys) == 0:
		return false
	case path.single || len(keys) >= p.equalities: // it reads only matches
		return p.sorted || p.rows <= p.tableRows(n)
	}
	return p.rows*path.rows <= p.tableRows(n)
}
