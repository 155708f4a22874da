package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// sieve runs a selection whose input belongs to one query. With no others to tell it from, it has no use for a
// predicate index, and tests each change.
type sieve struct {
	*sieveCode
	constants []value.Value
	passes    test

	// The last row to join, and what it became. In a small relation it is the next to leave.
	last, made value.Row

	code *code
}

type sieveCode struct {
	*shape
	env *expr.Env
}

func (s *selection) startSieve(g *Graph, from *spec) *sieve {
	m := &sieve{constants: s.constants.AppendValues(nil)}
	m.sieveCode, m.code = borrow(g, from, func() *sieveCode { return &sieveCode{newShape(s, from), from.newEnv()} })
	if m.passes = m.shape.passes; s.prepares {
		m.passes = compileTest(s.test)
	}
	return m
}

func (m *sieve) borrowed() *code { return m.code }

func (m *sieve) step(in inbox, out *output) {
	if m.env.Params = m.constants; m.test == nil {
		out.changes = slices.Grow(out.changes, len(in[0]))
	}
	for _, c := range in[0] {
		if c.Weight < 0 && c.Row == m.last {
			out.add(m.made, c.Weight)
			continue
		}
		setRow(m.env, 0, c.Row)
		var row value.Row
		ok, err := m.passes(m.env)
		if ok {
			row, err = m.project.row(m.env)
		}
		if err != nil {
			out.fail(err, c.Weight)
		} else if ok {
			if out.add(row, c.Weight); c.Weight > 0 {
				m.last, m.made = c.Row, row
			}
		}
	}
}

func (m *sieve) read(v *view, r *reading, yield func(table.Change) bool) bool {
	return m.shape.read(v.inputs[0], value.Pack(m.constants...), r, r.reporter(v), yield)
}
