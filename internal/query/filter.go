package query

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// filter tests once, before it starts its input, the terms that are the same for all rows.
func (c compiler) filter(n *plan.Filter, need expr.ColumnSet, next step) step {
	produced := plan.Produces(n.Input)
	var gate, terms []*expr.Expr
	for _, term := range expr.Conjuncts(n.Test) {
		if term.Columns().Meets(produced) || plan.Volatile(term) {
			terms = append(terms, term)
		} else {
			gate = append(gate, term)
		}
	}
	if c.repeated {
		if split := splitCorrelated(n.Input, terms); split.equalities != nil {
			return c.when(gate, c.hashedFilter(n.Input, terms, split, need, next))
		}
	}
	if scan, ok := n.Input.(*plan.Scan); ok && c.counts == nil {
		return c.when(gate, c.scan(scan, need, terms, next))
	}
	return c.when(gate, c.node(n.Input, need.Union(columnsOf(terms)), c.when(terms, next)))
}

// when returns a step that calls next if all the terms are TRUE.
func (c compiler) when(terms []*expr.Expr, next step) step {
	if len(terms) == 0 {
		return next
	}
	p, tests := c.Program, c.exprs(terms)
	return func() error {
		if ok, err := p.holds(tests); !ok {
			return err
		}
		return next()
	}
}

func (p *Program) holds(tests []expr.Eval) (bool, error) {
	for _, test := range tests {
		if v, err := test(&p.env); err != nil || !v.Bool() {
			return false, err
		}
	}
	return true, nil
}

func columnsOf(terms []*expr.Expr) expr.ColumnSet { return expr.Test(expr.OpAnd, terms...).Columns() }

// correlated is the terms of a filter, by how they depend on columns that change while its input does not.
type correlated struct {
	local      []*expr.Expr // not at all
	equalities []plan.Equality
	rest       []*expr.Expr
}

// splitCorrelated finds no equalities if running the input has effects.
func splitCorrelated(input plan.Node, terms []*expr.Expr) (split correlated) {
	produced := plan.Produces(input)
	if columnsOf(terms).Within(produced) || hasEffects(input) {
		return split
	}
	steady := produced.Union(plan.Outer(input))
	for _, term := range terms {
		if term.Columns().Within(steady) && !plan.Volatile(term) {
			split.local = append(split.local, term)
		} else if equality, ok := plan.AsEquality(term, produced); ok {
			split.equalities = append(split.equalities, equality)
		} else {
			split.rest = append(split.rest, term)
		}
	}
	return split
}

func hasEffects(n plan.Node) bool {
	locks := false
	plan.Walk(n, func(n plan.Node) {
		_, ok := n.(*plan.Lock)
		locks = locks || ok
	})
	return locks || plan.CallsVolatile(n)
}

// hashedFilter keeps a correlated subquery that has no index from being quadratic. The second time that
// it is started on the same input, it puts that in a hash table. Doing so evaluates terms on rows that
// other terms might have rejected, so if it fails, the plain filter decides whether there is an error.
func (c compiler) hashedFilter(n plan.Node, terms []*expr.Expr, split correlated, need expr.ColumnSet, next step) step {
	memo := c.memo(n, plan.Outer(n))
	table := c.hashTable(c.layoutOf(n, need.Union(columnsOf(split.rest))), split.equalities)
	plain, hold, matched := c.when(terms, next), c.when(split.local, table.add), c.when(split.rest, next)

	var take step
	var tried, built bool
	input := c.node(n, need.Union(columnsOf(terms)), func() error { return take() })
	return func() error {
		if !memo.unchanged() {
			table.reset()
			tried, built = false, false
		} else if !tried {
			take = hold
			tried, built = true, input() == nil
		}
		if built {
			if matches, _, err := table.find(); err == nil {
				return table.each(matches, matched)
			}
		}
		take = plain
		return input()
	}
}
