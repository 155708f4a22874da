package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/value"
)

// A correlated subquery is kept for all its outer values at once. Its domain is the distinct outer values
// that it is asked about, packed as one column. Wherever the subquery first reads an outer column, it is
// joined with the domain; from there up, that column is part of every group, partition and join key. The
// result is then joined back on it. Packed values are equal only if they are written alike, NULLs included.

// scope is the domain of a correlated subquery.
type scope struct {
	columns []expr.ColumnID // the outer columns, by slot of the packed value
	spec    *spec
	packed  *expr.Expr
}

// enter joins r with the domain, unless it already is, and returns the column of the outer values.
func (l *lowering) enter(r *relation) *expr.Expr {
	if r.domain == nil {
		domain := l.domain()
		l.pairUp(domain, r, true)
		domain.pair.onDomain, domain.order = true, r.order
		*r = *domain
	}
	return r.domain
}

// domain returns the domain as a relation, under a column of its own so that it can meet itself in a join.
func (l *lowering) domain() *relation {
	computed := l.computing([]*expr.Expr{l.scope.packed})
	s := l.selection(&relation{spec: l.scope.spec}, projected, computed)
	return &relation{spec: s, domain: l.ref(computed[0].Column), key: noKey, unique: noKey, single: true}
}

// applied is a subquery's rows for those of an outer relation.
type applied struct {
	*relation
	on    []*expr.Expr // which pairs the two
	tight bool         // it was worked out only for outer rows that pass their tests
}

// apply lowers a plan that may read r's columns, for the rows of r that the guards hold for. Finish is
// given the plan's rows while its outer columns are still in scope.
func (l *lowering) apply(r *relation, root plan.Node, guards []*expr.Expr, finish func(*relation)) applied {
	enclosing := l.scope
	defer func() { l.scope = enclosing }()
	var inner *scope
	var packed [1]*expr.Expr
	tight := false
	if outer := slices.Collect(plan.Outer(root).All()); len(outer) > 0 {
		if packed[0] = pack(l.resolveColumns(r, outer)...); len(guards) > 0 {
			packed[0] = choose(expr.Test(expr.OpAnd, guards...), packed[0], null(packed[0].Type))
		}
		l.store(r, each(packed[:]))
		l.seal(r)
		narrows := predicate.Analyze(expr.And(r.tests...)).Narrows()
		if tight = r.multiplied || !narrows || !harmless(root, expr.SetOf(outer...)); tight {
			l.flush(r)
		}
		asked := &relation{spec: r.spec}
		if len(guards) > 0 {
			asked.tests = []*expr.Expr{not(isNull(packed[0]))}
		}
		keys, _ := l.group(asked, packed[:], nil, false)
		inner = &scope{columns: outer, spec: asked.spec, packed: keys[0]}
	}
	l.scope = inner
	a := applied{relation: l.lower(root), tight: tight}
	if finish(a.relation); a.domain != nil {
		a.on, a.domain = []*expr.Expr{expr.Test(expr.OpEqual, packed[0], a.domain)}, nil
		a.single = a.single && len(guards) == 0
	}
	return a
}

// harmless reports whether a subquery can as well be kept for outer rows that nobody wants: it has no fault
// to share, and only equalities tie it to them. Then queries that want different rows share it.
func harmless(root plan.Node, outer expr.ColumnSet) bool {
	ok := true
	plan.Walk(root, func(n plan.Node) {
		_, aggregates := n.(*plan.Aggregate)
		plan.Exprs(n, func(e *expr.Expr) {
			for _, term := range expr.Conjuncts(e) {
				_, filters := n.(*plan.Filter)
				ties := filters && term.Op == expr.OpEqual &&
					term.Args[0].Columns().Within(outer) != term.Args[1].Columns().Within(outer)
				ok = ok && (aggregates || !term.CanFail()) && !term.HasSubquery() && (ties || !term.Columns().Meets(outer))
			}
		})
		switch n.(type) {
		case *plan.Limit, *plan.Window: // which may store a sort key that fails, such as a sum
			ok = ok && !containsAggregate(n)
		}
	})
	return ok
}

func containsAggregate(root plan.Node) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		_, aggregates := n.(*plan.Aggregate)
		found = found || aggregates
	})
	return found
}

// subquery joins r with a subquery, and returns its value.
func (l *lowering) subquery(r *relation, e *expr.Expr, guards []*expr.Expr) *expr.Expr {
	root := e.Query.(*plan.Subquery).Root
	switch e.Op {
	case expr.OpExists:
		return l.exists(r, root, guards)
	case expr.OpScalar:
		return l.scalar(r, root, e.Column, guards).As(e.Type)
	case expr.OpArrayQuery:
		elements := l.valueOf(r, root, e.Column, guards, func(s *relation, v *expr.Expr) *expr.Expr {
			all := aggregateCall{fn: allValues, args: []*expr.Expr{v}, order: slices.Clone(s.order)}
			_, results := l.group(s, nil, []aggregateCall{all}, false)
			return results[0].As(e.Type)
		})
		return coalesce(elements, expr.Const(value.List(value.Pack()), e.Type))
	}
	return l.anyRow(r, root, l.fold(e.Args[0]), guards)
}

func (l *lowering) exists(r *relation, root plan.Node, guards []*expr.Expr) *expr.Expr {
	found := l.newColumn("exists", always.Type).Column
	l.adjoin(r, l.apply(r, root, guards, func(s *relation) {
		if s.pair != nil && s.pair.onDomain {
			l.sealAs(s, plan.SemiJoin)
			*s = relation{spec: s.spec, tests: s.tests, domain: s.domain, key: noKey, unique: noKey}
		} else {
			l.group(s, nil, nil, false)
		}
		s.define(found, always)
	}))
	return coalesce(r.columns[found], never)
}

func (l *lowering) scalar(r *relation, root plan.Node, column expr.ColumnID, guards []*expr.Expr) *expr.Expr {
	return l.valueOf(r, root, column, guards, func(s *relation, v *expr.Expr) *expr.Expr {
		if l.seal(s); s.single || s.domain != nil && s.unique != nil && len(s.unique) == 0 {
			return v
		}
		_, results := l.group(s, nil, []aggregateCall{{fn: onlyValue, args: []*expr.Expr{v}}}, s.domain == nil)
		return results[0].As(v.Type)
	})
}

// valueOf joins r with a subquery that reduce brings down to at most one row, and returns what reduce makes
// of a column, or NULL where there is no row.
func (l *lowering) valueOf(r *relation, root plan.Node, column expr.ColumnID, guards []*expr.Expr,
	reduce func(s *relation, v *expr.Expr) *expr.Expr,
) *expr.Expr {
	result := l.newColumn("subquery", l.columns[column].Type).Column
	if !plan.Produces(root).Has(column) { // it gives an outer column, which makes it correlated
		root = &plan.Compute{Input: root, Columns: []plan.Computed{{Column: result, Expr: l.ref(column)}}}
		column = result
	}
	l.adjoin(r, l.apply(r, root, guards, func(s *relation) {
		v := reduce(s, l.column(s, l.ref(column)))
		s.columns = map[expr.ColumnID]*expr.Expr{result: v}
	}))
	return r.columns[result]
}

// adjoin gives each row of r the columns of its one row in a subquery, or NULLs if it has none there.
func (l *lowering) adjoin(r *relation, a applied) {
	single := r.single
	if a.key, a.unique = noKey, noKey; a.single {
		l.pairUp(r, a.relation, a.tight)
		r.tests = append(r.tests, a.on...)
	} else {
		l.outerJoin(plan.LeftJoin, r, a.relation, a.on)
	}
	r.single = single
}

var negations = map[expr.Op]expr.Op{
	expr.OpEqual: expr.OpNotEqual, expr.OpLess: expr.OpGreaterOrEqual, expr.OpLessOrEqual: expr.OpGreater,
	expr.OpNotEqual: expr.OpEqual, expr.OpGreaterOrEqual: expr.OpLess, expr.OpGreater: expr.OpLessOrEqual,
}

// anyRow is TRUE if the test is for some row, else NULL if the test is for some row, else FALSE. For a
// comparison it asks in ways that do not pair every outer row with every inner one.
func (l *lowering) anyRow(r *relation, root plan.Node, test *expr.Expr, guards []*expr.Expr) *expr.Expr {
	exists := func(where *expr.Expr) *expr.Expr { return l.exists(r, &plan.Filter{Input: root, Test: where}, guards) }
	if test.Op == expr.OpNot && test.Args[0].Op.IsComparison() {
		test = expr.Test(negations[test.Args[0].Op], test.Args[0].Args...)
	}
	if !test.Op.IsComparison() || test.Args[0].Columns().Meets(plan.Produces(root)) {
		return choose(exists(test), always, choose(exists(isNull(test)), null(test.Type), never))
	}
	outer, inner := l.newColumn("operand", test.Args[0].Type), test.Args[1]
	operand := l.rewrite(r, test.Args[0], guards)
	r.define(outer.Column, operand)
	var some *expr.Expr
	if test.Op == expr.OpEqual || test.Op == expr.OpNotEqual {
		some = exists(expr.Test(test.Op, outer, inner))
	} else {
		extreme := l.computing([]*expr.Expr{inner})
		order := []plan.SortKey{{Column: extreme[0].Column, Descending: comparison{op: test.Op}.lesser() == 0}}
		first := &plan.Limit{Input: &plan.Compute{Input: root, Columns: extreme}, Order: order, Count: count(1)}
		bound := &expr.Expr{Op: expr.OpScalar, Type: inner.Type, Column: extreme[0].Column, Query: plan.NewSubquery(first)}
		// As a filter's term the comparison is a band, so a new extreme touches only the operands that it passes.
		oneRow := &plan.Values{Rows: [][]*expr.Expr{nil}}
		some = l.exists(r, &plan.Filter{Input: oneRow, Test: expr.Test(test.Op, outer, bound)}, guards)
	}
	unknown := choose(isNull(operand), exists(always), exists(isNull(inner)))
	return choose(some, always, choose(unknown, null(test.Type), never))
}
