package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// matcher finds the matches of rows. One goroutine uses it at a time.
type matcher struct {
	*joining
	outputs []*expr.Expr
	setting setting

	env       *expr.Env
	equal     [2]tuple
	bounds    [2][2]expr.Eval // by side, low and high; nil if there is none
	test      test
	project   projection
	low, high []byte
}

func newMatcher(j *joining, outputs []*expr.Expr, s setting) *matcher {
	m := &matcher{joining: j, outputs: outputs, setting: s, env: s.newEnv()}
	m.test, m.project = compileTest(expr.And(j.band, j.rest)), newProjection(outputs)
	for side, p := range j.probes {
		m.equal[side] = newTuple(p.equal)
		for i, e := range [...]*expr.Expr{p.low, p.high} {
			if e != nil {
				m.bounds[side][i] = expr.Compile(e, nil)
			}
		}
	}
	return m
}

// aim sets low and high to the keys between which a row has its matches, and reports whether it can have any.
func (m *matcher) aim(side int, row value.Row) bool {
	setRow(m.env, side, row)
	_ = m.equal[side].evaluate(m.env) // what can fail is stored in the row beforehand
	m.low = m.low[:0]
	for i, v := range m.equal[side].values {
		if v.IsNull() && !m.nullsMatch[i] {
			return false
		}
		m.low = value.AppendKey(m.low, v)
	}
	m.high = append(m.high[:0], m.low...)
	for i, key := range [...]*[]byte{&m.low, &m.high} {
		if bound := m.bounds[side][i]; bound != nil {
			v, _ := bound(m.env)
			if v.IsNull() {
				return false
			}
			*key = value.AppendKey(*key, v)
		}
	}
	return true
}

// search is one row's look at some rows of the other side.
type search struct {
	side    int
	row     table.Change
	among   ordered
	fail    func(error, int) // may be nil
	proceed func() bool      // may be nil
}

// match yields the rows that match, and reports whether it came to the end.
func (m *matcher) match(s search, yield func(table.Change) bool) bool {
	return !m.aim(s.side, s.row.Row) || m.matchIn(table.Between(m.low, m.high), s, yield)
}

func (m *matcher) matchIn(span table.Span, s search, yield func(table.Change) bool) bool {
	return s.among.scan(span, func(other table.Change) bool {
		setRow(m.env, s.side, s.row.Row)
		setRow(m.env, 1-s.side, other.Row)
		ok, err := m.test(m.env)
		if err != nil && s.fail != nil {
			s.fail(err, s.row.Weight*other.Weight)
		}
		return (s.proceed == nil || s.proceed()) && (!ok || yield(other))
	})
}

// output returns the row for one of a side and one of the other, which is no row if it has no match.
func (m *matcher) output(side int, row, other value.Row, weight int) table.Change {
	setRow(m.env, side, row)
	setRow(m.env, 1-side, other)
	packed, _ := m.project.row(m.env) // it only picks slots
	return table.Change{Row: packed, Weight: weight}
}
