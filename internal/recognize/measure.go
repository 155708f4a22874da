package recognize

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// measures makes the row of a match.
type measures struct {
	env        *expr.Env
	columns    []expr.Eval
	terms      []Term
	aggregates []aggregate

	runs       []*run
	byVariable [][]value.Row
	values     []value.Value
}

type aggregate struct {
	Aggregate
	args   []expr.Eval
	filter expr.Eval
	terms  []Term
}

func newMeasures(c *Clause, env *expr.Env) measures {
	m := measures{env: env, columns: expr.CompileAll(c.Measures, nil), terms: c.termsOf(c.Measures...)}
	m.byVariable = make([][]value.Row, len(c.Conditions))
	for _, call := range c.Aggregates {
		a := aggregate{Aggregate: call, args: expr.CompileAll(call.Args, nil)}
		if a.terms = c.termsOf(append(slices.Clip(call.Args), call.Filter)...); call.Filter != nil {
			a.filter = expr.Compile(call.Filter, nil)
		}
		m.aggregates = append(m.aggregates, a)
	}
	return m
}

// row returns the measures over all the rows of a match or a partial one.
func (m *measures) row(of *path, rows []value.Row) (value.Row, error) {
	m.sort(of, rows)
	defer m.release()
	rowsOf := func(variable int) []value.Row {
		if variable == AnyVariable {
			return rows
		}
		return m.byVariable[variable]
	}
	for _, t := range m.terms {
		own, index := rowsOf(t.Variable), t.Offset
		if t.Move == Last {
			index = len(own) - 1 - t.Offset
		}
		m.env.Columns[t.Column] = slotOf(own, index, t.Slot)
	}
	for i := range m.aggregates {
		a := &m.aggregates[i]
		result, err := m.aggregate(a, rowsOf(a.Variable))
		if err != nil {
			return "", err
		}
		m.env.Columns[a.Column] = result
	}
	if err := m.evaluate(m.columns); err != nil {
		return "", err
	}
	return value.Pack(m.values...), nil
}

// sort gives each variable its rows.
func (m *measures) sort(of *path, rows []value.Row) {
	for r := &of.run; r != nil; r = r.before {
		m.runs = append(m.runs, r)
	}
	for i, r := range slices.Backward(m.runs) {
		until := len(rows)
		if i > 0 {
			until = int(m.runs[i-1].from)
		}
		m.byVariable[r.variable] = append(m.byVariable[r.variable], rows[r.from:until]...)
	}
}

func (m *measures) release() {
	for _, r := range m.runs {
		m.byVariable[r.variable] = emptied(m.byVariable[r.variable])
	}
	m.runs = emptied(m.runs)
}

// emptied returns a slice for use again, without what it pointed to.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

func (m *measures) evaluate(list []expr.Eval) error {
	m.values = m.values[:0]
	for _, eval := range list {
		v, err := eval(m.env)
		if err != nil {
			return err
		}
		m.values = append(m.values, v)
	}
	return nil
}

func (m *measures) aggregate(a *aggregate, rows []value.Row) (value.Value, error) {
	total, seen := a.Func.Once(), map[string]bool{}
	var key []byte
	for _, row := range rows {
		for _, t := range a.terms {
			m.env.Columns[t.Column] = row.Get(t.Slot)
		}
		if a.filter != nil {
			if wanted, err := a.filter(m.env); err != nil {
				return value.Null, err
			} else if !wanted.Bool() {
				continue
			}
		}
		if err := m.evaluate(a.args); err != nil {
			return value.Null, err
		}
		if a.Distinct {
			key = key[:0]
			for _, v := range m.values {
				key = value.AppendKey(key, v)
			}
			if seen[string(key)] {
				continue
			}
			seen[string(key)] = true
		}
		if err := total.Add(m.env, m.values, 1); err != nil {
			return value.Null, err
		}
	}
	return total.Result(m.env)
}
