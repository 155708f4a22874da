package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// maxInlinedNodes bounds how much a term grows as it takes in the definitions of the columns that it
// reads. Unbounded, definitions that each read the one before twice would make it exponential.
const maxInlinedNodes = 64

// pushFilters moves each conjunct as far down as it can go, and into the conditions of joins.
func (r *rewriter) pushFilters(root plan.Node) plan.Node { return push(root, nil) }

// push returns n under some terms, none of them volatile.
func push(n plan.Node, terms []*expr.Expr) plan.Node {
	var moved []*expr.Expr
	switch n := n.(type) {
	case *plan.Filter:
		moved, terms = advance(append(expr.Conjuncts(n.Test), terms...), steady)
		return filter(push(n.Input, moved), terms)
	case *plan.Join:
		return pushIntoJoin(n, terms)
	case *plan.SetOp:
		return pushIntoArms(n, terms)
	case *plan.With:
		return plan.WithInputs(n, push(n.Shared.Input, nil), push(n.Body, terms))
	case *plan.Compute:
		moved, terms = pastCompute(n, terms)
	case *plan.Barrier:
		terms, moved = partition(terms, canTell)
	case *plan.Sort:
		moved, terms = terms, nil
	case *plan.Temporal:
		if isStamp(n) {
			moved, terms = advance(terms, avoids(expr.SetOf(n.Columns[0])))
		}
	case *plan.Aggregate:
		moved, terms = pastPartitions(n, n.GroupBy, terms)
	case *plan.Window:
		moved, terms = pastPartitions(n, n.Partition, terms)
	case *plan.Limit:
		moved, terms = pastPartitions(n, n.Partition, terms)
	}
	return filter(plan.MapInputs(n, func(input plan.Node) plan.Node { return push(input, moved) }), terms)
}

// canTell reports whether a term could tell of a row that it is tried on. Besides by an error of its own, it could by
// building a value past the limit on size.
func canTell(term *expr.Expr) bool {
	return term.CanFail() || term.Contains(func(e *expr.Expr) bool {
		t := e.Type
		return e.Op == expr.OpCall && len(e.Args) > 0 &&
			(t.Array || t.Is(value.Text) || t.Is(value.Bytea) || t.Is(value.JSONB) || t.Is(value.Record))
	})
}

// pastPartitions moves the terms that take or leave whole partitions.
func pastPartitions(n plan.Node, keys []expr.ColumnID, terms []*expr.Expr) (moved, stay []*expr.Expr) {
	if len(keys) == 0 || len(terms) == 0 {
		return nil, terms
	}
	return advance(terms, avoids(plan.Produces(n).Without(expr.SetOf(keys...))))
}

func pastCompute(n *plan.Compute, terms []*expr.Expr) (moved, stay []*expr.Expr) {
	if len(terms) == 0 || !all(n.Columns, func(c plan.Computed) bool { return steady(c.Expr) }) {
		return nil, terms
	}
	definitions, passes := definitionsOf(n), avoids(plan.Defines(n))
	moved, stay = advance(terms, func(term *expr.Expr) bool {
		inlined := expr.Substitute(term, definitions)
		return passes(inlined) && size(inlined) <= size(term)+maxInlinedNodes
	})
	return substitute(moved, definitions), stay
}

// definitionsOf returns the columns of n that can be written out in terms of its input.
func definitionsOf(n *plan.Compute) map[expr.ColumnID]*expr.Expr {
	definitions := map[expr.ColumnID]*expr.Expr{}
	for _, c := range n.Columns {
		if e := expr.Substitute(c.Expr, definitions); !e.HasSubquery() && size(e) <= maxInlinedNodes {
			definitions[c.Column] = e
		}
	}
	return definitions
}

// substitute returns the conjuncts of some terms once columns have been replaced in them.
func substitute(terms []*expr.Expr, definitions map[expr.ColumnID]*expr.Expr) []*expr.Expr {
	return expr.Conjuncts(expr.Fold(expr.Substitute(expr.And(terms...), definitions), nil))
}

func size(e *expr.Expr) int {
	nodes := 1
	for _, arg := range e.Args {
		nodes += size(arg)
	}
	return nodes
}

func pushIntoArms(n *plan.SetOp, terms []*expr.Expr) plan.Node {
	moved, stay := advance(terms, func(term *expr.Expr) bool {
		return !term.HasSubquery() && (n.Kind == plan.UnionAll || !term.CanFail())
	})
	inputs := make([]plan.Node, len(n.Arms))
	for i, arm := range n.Arms {
		var own []*expr.Expr
		if len(moved) > 0 {
			definitions := map[expr.ColumnID]*expr.Expr{}
			for place, id := range n.Columns {
				definitions[id] = &expr.Expr{Op: expr.OpColumn, Column: arm.Columns[place]} // it takes the reader's type
			}
			own = substitute(moved, definitions)
		}
		inputs[i] = push(arm.Input, own)
	}
	return filter(plan.WithInputs(n, inputs...), stay)
}

func pushIntoJoin(n *plan.Join, terms []*expr.Expr) plan.Node {
	if inRegion(n) {
		g := newRegion(n)
		g.assign(terms, carryEqualities(slices.Concat(g.terms, terms), g.produces))
		for _, m := range g.members {
			m.node, m.terms = push(m.node, m.terms), nil
		}
		return g.join(g.members)
	}
	if n.Kind == plan.FullJoin || plan.Volatile(n.On) {
		return filter(plan.WithInputs(n, push(n.Left, nil), push(n.Right, nil)), terms)
	}
	left, right, on := plan.Produces(n.Left), plan.Produces(n.Right), expr.Conjuncts(n.On)
	toLeft, stay := partition(terms, avoids(right))
	implied, _ := partition(carryEqualities(slices.Concat(toLeft, on), left.Union(right)), avoids(left))
	toRight, on := partition(on, avoids(left))
	j := &plan.Join{Kind: n.Kind, Left: push(n.Left, toLeft), Right: push(n.Right, append(toRight, implied...))}
	j.On = conjunction(on)
	return filter(j, stay)
}
