package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// repetition gives each row as many times as an expression of it says, as INTERSECT ALL and EXCEPT ALL need.
//
//	Δrepeat(A) = repeat(ΔA)
//
// State: none. Cost: constant for each change, however many copies there are.
type repetition struct{ copies *expr.Expr }

func (*repetition) String() string { return "Repeat" }

func (p *repetition) visit(f func(**expr.Expr)) { f(&p.copies) }

func (p *repetition) start(_ *Graph, _ *node, s *spec) operator {
	return newRepeater(p, s.outputs, s.setting)
}

type repeater struct {
	*repetition
	outputs []*expr.Expr
	setting setting

	env     *expr.Env
	times   expr.Eval
	project projection
}

func newRepeater(p *repetition, outputs []*expr.Expr, s setting) *repeater {
	return &repeater{p, outputs, s, s.newEnv(), expr.Compile(p.copies, nil), newProjection(outputs)}
}

func (p *repeater) repeat(c table.Change, yield func(table.Change) bool) bool {
	setRow(p.env, 0, c.Row)
	copies, _ := p.times(p.env) // it only compares counts
	row, _ := p.project.row(p.env)
	return copies.Int() <= 0 || yield(table.Change{Row: row, Weight: c.Weight * int(copies.Int())})
}

func (p *repeater) step(in inbox, out *output) {
	for _, c := range in[0] {
		p.repeat(c, out.take)
	}
}

func (p *repeater) read(v *view, r *reading, yield func(table.Change) bool) bool {
	own := newRepeater(p.repetition, p.outputs, p.setting)
	return v.inputs[0].read(r, func(c table.Change) bool { return own.repeat(c, yield) })
}
