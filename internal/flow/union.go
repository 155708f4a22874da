package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// union is UNION ALL.
//
//	Δ(A + B) = ΔA + ΔB
//
// State: none. Cost: constant for each change.
type union struct{}

func (union) String() string { return "Union" }

func (union) visit(func(**expr.Expr)) {}

func (u union) start(*Graph, *node, *spec) operator { return u }

func (union) step(in inbox, out *output) { out.changes = append(out.changes, in[0]...) }

func (union) read(v *view, r *reading, yield func(table.Change) bool) bool {
	for _, input := range v.inputs {
		if !input.read(r, yield) {
			return false
		}
	}
	return true
}
