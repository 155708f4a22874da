package rewrite

import (
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// There are no statistics but the sizes of tables, so these shares of rows are guesses. An equality is
// taken to leave the square root of a table.
const (
	// minTableRows is the least that a table is taken to hold. Plans are cached and tables grow, so no
	// plan may count on one being small.
	minTableRows = 1000
	// unknownRows stands for the size of a function's result, a recursion or a common table.
	unknownRows = 100
	// listLength stands for the length of an IN list.
	listLength = 4

	boundShare = 0.25 // that pass one end of a range
	testShare  = 0.5  // that pass any other test
)

func (r *rewriter) tableRows(n *plan.Scan) float64 {
	if r.rows == nil {
		return minTableRows
	}
	return float64(max(r.rows(n.Relation.ID), minTableRows))
}

// estimate guesses how many rows n produces.
func (r *rewriter) estimate(n plan.Node) float64 {
	switch n := n.(type) {
	case *plan.Scan:
		return r.tableRows(n)
	case *plan.Values:
		return float64(len(n.Rows))
	case *plan.Filter:
		return r.estimateFiltered(unfilter(n))
	case *plan.Join:
		return r.estimateJoin(n)
	case *plan.Aggregate:
		if n.Scalar {
			return 1
		}
		return max(r.estimate(n.Input)*testShare, 1)
	case *plan.Limit:
		if count, ok := constantInt(n.Count); ok && len(n.Partition) == 0 {
			return min(float64(count), r.estimate(n.Input))
		}
	case *plan.With:
		return r.estimate(n.Body)
	case *plan.Expand, *plan.Recursive, *plan.Recall, *plan.Supplied:
		return unknownRows
	}
	rows := 0.0
	for _, input := range plan.Inputs(n) {
		rows += r.estimate(input)
	}
	return rows
}

// estimateFiltered guesses how many rows of n pass some terms, for given values of all other columns.
func (r *rewriter) estimateFiltered(n plan.Node, terms []*expr.Expr) float64 {
	if scan, ok := n.(*plan.Scan); ok && r.bestPath(scan, terms).single {
		return 1
	}
	rows, produced, equated := r.estimate(n), plan.Produces(n), false
	for _, term := range terms {
		switch _, equality := plan.AsEquality(term, produced); {
		case equality && !equated:
			rows, equated = math.Sqrt(rows), true
		case term.Op == expr.OpIn && !equated:
			rows, equated = min(rows, math.Sqrt(rows)*listLength), true
		case term.Op.IsComparison() && term.Op != expr.OpNotEqual && !equality:
			rows *= boundShare
		default:
			rows *= testShare
		}
	}
	return max(rows, 1)
}

// estimateJoin takes a join on an equality to give no more rows than its larger side, as a foreign key does.
func (r *rewriter) estimateJoin(n *plan.Join) float64 {
	left := r.estimate(n.Left)
	if n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin {
		return max(left*testShare, 1)
	}
	right := r.estimate(n.Right)
	if equalities, _ := plan.SplitEqualities(n.On, plan.Produces(n.Right)); equalities == nil {
		return left * right
	}
	input, terms := unfilter(n.Right)
	if scan, ok := input.(*plan.Scan); ok && r.bestPath(scan, append(terms, expr.Conjuncts(n.On)...)).single {
		return left
	}
	return min(left*math.Sqrt(right), max(left, right))
}
