package query

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// subquery compiles each subquery once, however many places in the plan share it, so that one that is
// to run once does.
func (c compiler) subquery(e *expr.Expr) expr.Eval {
	if eval := c.subqueries[e]; eval != nil {
		return eval
	}
	if c.subqueries == nil {
		c.subqueries = map[*expr.Expr]expr.Eval{}
	}
	c.repeated, c.aside = true, true
	q := e.Query.(*plan.Subquery)
	var eval expr.Eval
	switch {
	case e.Op != expr.OpAnyRow:
		memo := c.memo(q.Root, e.Columns().Union(q.Outer()))
		eval = remembered(memo, c.summary(e, q))
	case q.Outer().Empty():
		eval = c.heldAny(e.Args[0], q)
	default:
		eval = c.streamedAny(e.Args[0], q)
	}
	c.subqueries[e] = eval
	return eval
}

// remembered evaluates again only when the memo says that the result may differ.
func remembered(m *memo, eval expr.Eval) expr.Eval {
	result := m.scratch(1)
	return func(env *expr.Env) (v value.Value, err error) {
		if !m.unchanged() {
			if result[0], err = eval(env); err != nil {
				m.valid = false
			}
		}
		return result[0], err
	}
}

// summary compiles the subqueries whose result depends on their rows alone.
func (c compiler) summary(e *expr.Expr, q *plan.Subquery) expr.Eval {
	p, enough := c.Program, newStop()
	var values []value.Value
	c.onRelease(func() { values = nil })
	input := c.node(q.Root, expr.SetOf(e.Column), func() error {
		values = append(values, p.env.Columns[e.Column])
		switch {
		case e.Op == expr.OpExists:
			return enough.signal
		case e.Op == expr.OpScalar && len(values) > 1:
			return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
		}
		return nil
	})
	return func(*expr.Env) (value.Value, error) {
		values = values[:0]
		switch err := enough.run(input); {
		case err != nil:
			return value.Null, err
		case e.Op == expr.OpExists:
			return value.Boolean(len(values) > 0), nil
		case e.Op == expr.OpArrayQuery:
			return value.List(value.Pack(values...)), nil
		case len(values) == 0:
			return value.Null, nil
		}
		return values[0], nil
	}
}

// disjunction is the OR of a test over the rows that it is given.
type disjunction struct {
	env    *expr.Env
	test   expr.Eval
	enough stop
	result value.Value
}

func (c compiler) disjunction(test *expr.Expr) *disjunction {
	return &disjunction{env: &c.env, test: c.expr(test), enough: newStop()}
}

func (d *disjunction) take() error {
	v, err := d.test(d.env)
	if v.IsNull() || v.Bool() {
		d.result = v
	}
	if err == nil && v.Bool() {
		return d.enough.signal
	}
	return err
}

// takeUntilNull is take where no row can give TRUE.
func (d *disjunction) takeUntilNull() error {
	if err := d.take(); err != nil || !d.result.IsNull() {
		return err
	}
	return d.enough.signal
}

func (d *disjunction) over(rows step) (value.Value, error) {
	d.result = value.Boolean(false)
	err := d.enough.run(rows)
	return d.result, err
}

func (c compiler) streamedAny(test *expr.Expr, q *plan.Subquery) expr.Eval {
	d := c.disjunction(test)
	input := c.node(q.Root, test.Columns(), d.take)
	return func(*expr.Env) (value.Value, error) { return d.over(input) }
}

// heldAny runs an uncorrelated subquery once. If the test is all equalities, as for IN, a hash table says
// whether it is TRUE for any row. If not, it can be NULL only where one side has a NULL.
func (c compiler) heldAny(test *expr.Expr, q *plan.Subquery) expr.Eval {
	equalities, rest := plan.SplitEqualities(test, q.Produces())
	if len(rest) > 0 {
		equalities = nil
	}
	d, memo := c.disjunction(test), c.memo(q.Root, expr.ColumnSet{})
	t := c.hashTable(c.layoutOf(q.Root, test.Columns()), equalities)
	side := &hashedSide{hashTable: t, memo: memo, input: c.node(q.Root, test.Columns(), t.add)}
	take, takeUntilNull := d.take, d.takeUntilNull
	rows := func() error {
		matches, keyed, err := t.find()
		switch {
		case err != nil:
			return err
		case matches.first != 0:
			return t.each(matches, take)
		}
		for i := 0; !keyed && i < len(t.chains); i++ {
			if err := t.replay(t.rows[t.chains[i].first-1], takeUntilNull); err != nil {
				return err
			}
		}
		return t.each(t.keyless, takeUntilNull)
	}
	return func(*expr.Env) (value.Value, error) {
		if err := side.fill(); err != nil {
			return value.Null, err
		}
		return d.over(rows)
	}
}
