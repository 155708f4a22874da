package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// limitedShare is the share of its rows that a path is taken to read before a limit stops it.
const limitedShare = 0.2

// chooseIndexes gives each scan the index that narrows it most, or one that spares a sort.
func (r *rewriter) chooseIndexes(root plan.Node) plan.Node { return r.indexed(root, 1) }

// indexed is told what share of n's rows will be wanted.
func (r *rewriter) indexed(n plan.Node, share float64) plan.Node {
	switch old := n.(type) {
	case *plan.Sort:
		if input := r.inOrder(old.Input, r.ordering(old.Order), share); input != nil {
			return r.indexed(input, share)
		}
		share = 1
	case *plan.Limit:
		n, share = r.limitInOrder(old)
	case *plan.Filter:
		if scan, ok := old.Input.(*plan.Scan); ok && scan.Access == nil {
			if p := r.bestPath(scan, expr.Conjuncts(old.Test)); p.rows < r.tableRows(scan) {
				return &plan.Filter{Input: p.through(scan), Test: old.Test}
			}
		}
	case *plan.Join:
		return plan.WithInputs(n, r.indexed(old.Left, share), r.indexed(old.Right, 1))
	case *plan.Compute, *plan.Lock, *plan.Barrier:
	default:
		share = 1
	}
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return r.indexed(input, share) })
}

// limitInOrder returns n without its sorting if an index can do that, and the share of its input that it reads.
func (r *rewriter) limitInOrder(n *plan.Limit) (plan.Node, float64) {
	if len(n.Partition) > 0 || n.WithTies {
		return n, 1
	}
	share := 1.0
	if n.Count != nil {
		share = limitedShare
	}
	if len(n.Order) == 0 {
		return n, share
	}
	if input := r.inOrder(n.Input, r.ordering(n.Order), share); input != nil {
		return &plan.Limit{Input: input, Count: n.Count, Offset: n.Offset}, share
	}
	return n, 1
}

// orderTerm is a sort key as an expression.
type orderTerm struct {
	key                    *expr.Expr
	descending, nullsFirst bool
}

func (r *rewriter) ordering(keys []plan.SortKey) []orderTerm {
	order := make([]orderTerm, len(keys))
	for i, key := range keys {
		order[i] = orderTerm{r.statement.Ref(key.Column), key.Descending, key.NullsFirst}
	}
	return order
}

// inOrder returns n with an index that makes its rows come in order, or nil if there is none or it would
// read too much. Share is how much of the result will be wanted.
func (r *rewriter) inOrder(n plan.Node, order []orderTerm, share float64) plan.Node {
	input, terms := unfilter(n)
	if scan, ok := input.(*plan.Scan); ok {
		if p := r.orderedPath(scan, terms, order, share); p != nil && scan.Access == nil {
			return filter(p.through(scan), terms)
		}
		return nil
	}
	switch n := n.(type) {
	case *plan.Filter, *plan.Lock, *plan.Barrier:
	case *plan.Compute:
		definitions := definitionsOf(n)
		order = slices.Clone(order)
		for i := range order {
			order[i].key = expr.Substitute(order[i].key, definitions)
		}
	case *plan.Join:
		if n.Kind == plan.FullJoin {
			return nil
		}
	default:
		return nil
	}
	inputs := plan.Inputs(n)
	if inputs[0] = r.inOrder(inputs[0], order, share); inputs[0] == nil {
		return nil
	}
	return plan.WithInputs(n, inputs...)
}

func (r *rewriter) orderedPath(n *plan.Scan, terms []*expr.Expr, order []orderTerm, share float64) (best *path) {
	for p := range r.paths(n, terms) {
		if (best == nil || p.rows < best.rows) && p.follow(n, terms, order) {
			best = &p
		}
	}
	if best == nil || best.rows*share > r.bestPath(n, terms).rows {
		return nil
	}
	return best
}

// follow sets the path's direction, and reports whether it then gives rows in order.
func (p *path) follow(n *plan.Scan, terms []*expr.Expr, order []orderTerm) bool {
	parts := slices.Collect(keyParts(n.Indexes[p.Index]))
	if !n.Relation.Indexes[p.Index].Unique && len(parts) == len(n.Indexes[p.Index].Parts) {
		parts = slices.AppendSeq(parts, keyParts(n.Indexes[0])) // which its entries end with
	}
	next := len(p.Equal)
	for _, term := range order {
		isKey := func(part *expr.Expr) bool { return expr.Same(part, term.key) }
		if slices.ContainsFunc(parts[:next], isKey) {
			continue
		}
		if next == len(p.Equal) {
			p.Reverse = term.descending
		}
		if next == len(parts) || !isKey(parts[next]) || term.descending != p.Reverse ||
			term.nullsFirst != term.descending && !neverNull(n, terms, term.key) {
			return false
		}
		next++
	}
	return true
}

func neverNull(n *plan.Scan, terms []*expr.Expr, e *expr.Expr) bool {
	if e.Op == expr.OpColumn && n.Relation.Columns[slices.Index(n.Columns, e.Column)].NotNull {
		return true
	}
	return implies(terms, isNotNull(e))
}

func isNotNull(e *expr.Expr) *expr.Expr { return expr.Test(expr.OpNot, expr.Test(expr.OpIsNull, e)) }
