package flow

import (
	"fmt"
	"strconv"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// scanning reads a table. It has no state, and its changes are those that Step is given.
type scanning struct{ *plan.Scan }

func (s scanning) String() string { return "Table " + strconv.Itoa(int(s.Relation.ID)) }

func (scanning) visit(func(**expr.Expr)) {}

func (s scanning) start(g *Graph, n *node, _ *spec) operator {
	g.sources[s.Relation.ID], n.faults = n, haltedBy(g.stopped[s.Relation.ID])
	return &source{s.Relation.ID}
}

type source struct{ id catalog.ID }

func (*source) step(inbox, *output) {}

func (*source) read(v *view, r *reading, yield func(table.Change) bool) bool { return v.scan(r, yield) }

// constant is rows that never change.
type constant []value.Row

func (c constant) String() string { return fmt.Sprintf("Values %x", []value.Row(c)) }

func (constant) visit(func(**expr.Expr)) {}

func (c constant) start(*Graph, *node, *spec) operator { return c }

func (constant) step(inbox, *output) {}

func (c constant) read(_ *view, r *reading, yield func(table.Change) bool) bool {
	for _, row := range c {
		if !r.proceed() || !yield(table.Change{Row: row, Weight: 1}) {
			return false
		}
	}
	return true
}
