package flow

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// connection is a join's condition, sorted by how an index can serve it.
type connection struct {
	kind  plan.JoinKind
	sides [2]*relation
	tight bool

	equal []comparison
	band  []comparison // one inequality, or a lower and an upper bound on one expression
	rest  []*expr.Expr
}

// comparison is between an expression of the left side and one of the right.
type comparison struct {
	op    expr.Op
	terms [2]*expr.Expr
}

func (c comparison) test() *expr.Expr { return expr.Test(c.op, c.terms[0], c.terms[1]) }

// lesser returns the side whose term an inequality has on its lower end.
func (c comparison) lesser() int {
	if c.op == expr.OpLess || c.op == expr.OpLessOrEqual {
		return 0
	}
	return 1
}

// sideOf returns the side that has all the columns of e, or -1.
func (c *connection) sideOf(e *expr.Expr) int {
	columns := e.Columns()
	return slices.IndexFunc(c.sides[:], func(r *relation) bool { return columns.Within(r.spec.has) })
}

func (c *connection) comparison(test *expr.Expr) (comparison, bool) {
	if (!test.Op.IsComparison() && test.Op != expr.OpNotDistinct) || test.Op == expr.OpNotEqual {
		return comparison{}, false
	}
	switch a, b := test.Args[0], test.Args[1]; [2]int{c.sideOf(a), c.sideOf(b)} {
	case [2]int{0, 1}:
		return comparison{test.Op, [2]*expr.Expr{a, b}}, true
	case [2]int{1, 0}:
		return comparison{test.Op.Mirror(), [2]*expr.Expr{b, a}}, true
	}
	return comparison{}, false
}

func (c *connection) add(test *expr.Expr) {
	if found, ok := c.comparison(test); ok && (found.op == expr.OpEqual || found.op == expr.OpNotDistinct) {
		c.equal = append(c.equal, found)
	} else {
		c.rest = append(c.rest, test)
	}
}

func (c *connection) keyOf(side int) []*expr.Expr {
	key := make([]*expr.Expr, len(c.equal), len(c.equal)+1)
	for i, e := range c.equal {
		key[i] = e.terms[side]
	}
	return key
}

// uniqueOn reports whether a row of the other side can match at most one of this.
func (c *connection) uniqueOn(side int) bool {
	unique, key := c.sides[side].unique, c.keyOf(side)
	return unique != nil && !slices.ContainsFunc(unique, func(e *expr.Expr) bool { return indexOf(key, e) < 0 })
}

// connect makes a join the spec of r.
func (l *lowering) connect(c *connection, r *relation, computed []plan.Computed) {
	toOne := [2]bool{c.uniqueOn(0), c.uniqueOn(1)}
	c.alignEqualities()
	c.dropCarriedTests()
	lifted := l.liftTests(c, toOne[0] || toOne[1])
	if !toOne[0] && !toOne[1] {
		l.bandRegion(c)
	}
	c.chooseBand()
	for side := range c.sides {
		l.storeTerms(c, side)
	}
	op, inputs := c.operation()
	left, right := c.sides[0], c.sides[1]
	r.tests = slices.Concat(left.tests, right.tests, lifted)
	if r.spec = joinOf(op, inputs, computed); !op.pairs() {
		r.unique, r.multiplied = left.unique, left.multiplied
		return
	}
	r.multiplied = left.multiplied || right.multiplied || !toOne[0] && !toOne[1]
	switch {
	case toOne[1] && c.kind != plan.FullJoin:
		r.unique = left.unique
	case toOne[0] && c.kind == plan.InnerJoin:
		r.unique = right.unique
	default:
		r.unique = r.key
	}
}

// liftTests leaves each side's tests waiting, to be applied above the join, if the join costs little more
// without them and cannot fail for the rows that they reject. It returns the terms of the condition that go too.
func (l *lowering) liftTests(c *connection, toOne bool) (lifted []*expr.Expr) {
	keyed, plain := len(c.equal) > 0, len(c.rest) == 0
	lifts := !c.tight && c.kind != plan.FullJoin && (keyed && plain || toOne && (keyed || plain))
	if lifts && c.kind == plan.InnerJoin {
		lifted, c.rest = c.rest, nil
	}
	for side, r := range c.sides {
		if !lifts || side == 1 && c.kind != plan.InnerJoin || slices.ContainsFunc(c.rest, (*expr.Expr).CanFail) {
			l.flush(r)
		}
	}
	return lifted
}

// dropCarriedTests takes from the right side of a join that is not inner the tests that the left side's imply
// through the equalities. They help a query that runs once, but here would put a constant beneath the join.
func (c *connection) dropCarriedTests() {
	if c.tight || c.kind == plan.InnerJoin || c.kind == plan.FullJoin {
		return
	}
	left, right := c.keyOf(0), c.keyOf(1)
	c.sides[1].tests = slices.DeleteFunc(c.sides[1].tests, func(test *expr.Expr) bool {
		carried := overKeys(test, right, left)
		return carried != nil && indexOf(c.sides[0].tests, carried) >= 0
	})
}

// alignEqualities puts the equalities in the order of a key that a side is already held in, if any.
func (c *connection) alignEqualities() {
	for side, r := range c.sides {
		held := heldBy(r)
		place := func(e comparison) int { return indexOf(held, e.terms[side]) }
		if !slices.ContainsFunc(c.equal, func(e comparison) bool { return place(e) < 0 }) {
			slices.SortStableFunc(c.equal, func(a, b comparison) int { return cmp.Compare(place(a), place(b)) })
		}
	}
}

func heldBy(r *relation) []*expr.Expr {
	switch op := r.spec.op.(type) {
	case scanning:
		return r.unique
	case *indexing:
		return exprsOf(op.parts)
	}
	return nil
}

// chooseBand takes from the rest of the condition two inequalities that enclose one expression, or else one.
func (c *connection) chooseBand() {
	var candidates []comparison
	var places, chosen []int
	for i, test := range c.rest {
		if found, ok := c.comparison(test); ok && len(candidates) < maxBandCandidates {
			candidates, places = append(candidates, found), append(places, i)
		}
	}
	for i, a := range slices.Backward(candidates) {
		if len(chosen) < 2 {
			chosen = []int{i}
		}
		for j, b := range candidates[:i] {
			if a.lesser() != b.lesser() && (expr.Same(a.terms[0], b.terms[0]) || expr.Same(a.terms[1], b.terms[1])) {
				chosen = []int{i, j}
			}
		}
	}
	for _, i := range chosen { // the later first
		c.band, c.rest = append(c.band, candidates[i]), slices.Delete(c.rest, places[i], places[i]+1)
	}
}

// maxBandCandidates keeps the search for a pair of bounds short.
const maxBandCandidates = 32

// storeTerms stores those of a side's terms that can fail, for the rows that its own part of the condition
// lets match.
func (l *lowering) storeTerms(c *connection, side int) {
	guard := expr.And(slices.DeleteFunc(slices.Clone(c.rest), func(e *expr.Expr) bool { return c.sideOf(e) != side })...)
	shared := len(c.band) == 2 && expr.Same(c.band[0].terms[side], c.band[1].terms[side])
	l.store(c.sides[side], func(f func(**expr.Expr)) {
		for _, list := range [...][]comparison{c.equal, c.band} {
			for i := range list {
				e := &list[i].terms[side]
				if guard != nil && (*e).CanFail() {
					*e = choose(guard, *e, null((*e).Type))
				}
				f(e)
			}
		}
	})
	if shared {
		c.band[1].terms[side] = c.band[0].terms[side]
	}
}

// operation returns the join, and the indexes of its sides.
func (c *connection) operation() (*joining, []*spec) {
	op := &joining{kind: c.kind, rest: expr.And(c.rest...)}
	for _, e := range c.equal {
		op.nullsMatch = append(op.nullsMatch, e.op == expr.OpNotDistinct)
	}
	for _, b := range c.band {
		op.band = expr.And(op.band, b.test())
	}
	for side := range op.probes {
		p := &op.probes[side]
		p.equal = c.keyOf(side)
		for _, b := range c.band {
			if b.lesser() == side {
				p.low = b.terms[side]
			} else {
				p.high = b.terms[side]
			}
		}
	}
	inputs := make([]*spec, len(c.sides))
	for side, p := range op.probes {
		key := c.keyOf(side)
		var upTo *expr.Expr
		if first := cmp.Or(p.low, p.high); first != nil {
			if key = append(key, first); p.high != nil && !expr.Same(first, p.high) {
				upTo = p.high
			}
		}
		inputs[side], op.probes[1-side].exact = indexOn(c.sides[side].spec, key, upTo), upTo == nil
	}
	return op, inputs
}

// indexOn returns an index of s by a key, which is s itself if that will do.
func indexOn(s *spec, key []*expr.Expr, upTo *expr.Expr) *spec {
	if x, ok := s.op.(*indexing); ok && upTo == nil && len(key) <= len(x.parts) &&
		slices.EqualFunc(key, exprsOf(x.parts[:len(key)]), expr.Same) {
		return s
	}
	return passingSpec(&indexing{parts: ascending(key), upTo: upTo}, s)
}
