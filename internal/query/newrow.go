package query

import (
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxShownBytes is how much of each value an error about a row shows, as in PostgreSQL.
const maxShownBytes = 64

// rowMaker makes the rows of a plan.NewRow, and enforces NOT NULL and CHECK on them.
type rowMaker struct {
	layout
	*hooks
	evals    []expr.Eval
	complete step      // sets the generated columns, and validates
	guard    expr.Eval // may be nil
	checks   []expr.Eval
}

func (c compiler) rowMaker(t *catalog.Relation, row *plan.NewRow) *rowMaker {
	m := &rowMaker{layout: c.layout(row.Columns), hooks: newHooks(t, row.Hooks), guard: c.expr(row.Guard), checks: c.exprs(row.Checks)}
	m.evals, m.complete = make([]expr.Eval, len(row.Values)), c.computed(row.Generated, m.validate)
	for slot, e := range row.Values {
		if m.evals[slot] = c.expr(e); e == nil {
			m.evals[slot] = func(*expr.Env) (value.Value, error) {
				n, err := m.in.Store.NextValue(t.Columns[slot].Sequence)
				return value.Int(n), err
			}
		}
	}
	return m
}

// make sets the columns of the row that is to replace an old one, if any, and returns it. It returns none if a trigger
// leaves the write out.
func (m *rowMaker) make(old value.Row) (value.Row, error) {
	if err := m.evaluate(m.evals, m.values); err != nil {
		return "", err
	}
	if m.before != nil {
		if ahead, err := m.fireBefore(m.hooks, old, m.values); !ahead {
			return "", err
		}
	}
	m.set(m.columns, m.values)
	if err := m.complete(); err != nil {
		return "", err
	}
	return m.pack()
}

func (m *rowMaker) validate() error {
	if m.guard != nil {
		if _, err := m.guard(&m.env); err != nil {
			return err
		}
	}
	for slot, id := range m.columns {
		if column := &m.table.Columns[slot]; column.NotNull && m.env.Columns[id].IsNull() {
			err := m.violation(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint",
				column.Name, m.table.Name)
			err.Column = column.Name
			return err
		}
	}
	broken := "" // of several, PostgreSQL reports the first by name
	for i, check := range m.checks {
		v, err := check(&m.env)
		if err != nil {
			return err
		}
		if name := m.table.Checks[i].Name; !v.IsNull() && !v.Bool() && (broken == "" || name < broken) {
			broken = name
		}
	}
	if broken == "" {
		return nil
	}
	err := m.violation(sqlerr.CheckViolation, "new row for relation %q violates check constraint %q", m.table.Name, broken)
	err.Constraint = broken
	return err
}

func (m *rowMaker) violation(code sqlerr.Code, format string, args ...any) *sqlerr.Error {
	var shown []string
	for slot, column := range m.table.Columns {
		if column.Name != "" {
			shown = append(shown, m.show(m.env.Columns[m.columns[slot]], column.Type))
		}
	}
	err := sqlerr.New(code, format, args...).WithDetail("Failing row contains (%s).", strings.Join(shown, ", "))
	err.Schema, err.Table = m.table.Schema, m.table.Name
	return err
}

func (m *rowMaker) show(v value.Value, t value.Type) string {
	if v.IsNull() {
		return "null"
	}
	text := value.AppendText(nil, v, t, m.env.Zone)
	if len(text) > maxShownBytes {
		return strings.ToValidUTF8(string(text[:maxShownBytes]), "") + "..."
	}
	return string(text)
}
