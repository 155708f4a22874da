package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// instantiation makes a step's events the rows of a relation, and takes them back in a step that follows at once.
//
//	Δinstant(E) = E, and then −E
//
// State: none between two steps of the caller's. Cost: each event passes the operators above it twice.
type instantiation struct{}

func (instantiation) String() string { return "Instant" }

func (instantiation) visit(func(**expr.Expr)) {}

func (instantiation) start(g *Graph, n *node, _ *spec) operator { return &instant{graph: g, node: n} }

type instant struct {
	graph *Graph
	node  *node
	rows  []table.Change
}

func (i *instant) step(in inbox, out *output) {
	for _, c := range i.rows {
		out.add(c.Row, -c.Weight)
	}
	if i.rows = append(recycle(i.rows), in[0]...); len(i.rows) > 0 {
		out.changes = append(out.changes, i.rows...)
		i.graph.again = append(i.graph.again, i.node)
	}
}

func (*instant) read(*view, *reading, func(table.Change) bool) bool { return true }

// occurrence makes an event of each row that joins a relation of instants. A step's events are in the order of a
// key, and then of their bytes, so that none depends on how the relation was worked out.
//
//	occur(A) = max(ΔA, 0)
//
// State: none. Cost: that of sorting a step's events.
type occurrence struct {
	order    []part
	ofEvents bool // its input is those already
}

func (o *occurrence) String() string {
	if len(o.order) == 0 {
		return "Occur"
	}
	return fmt.Sprint("Occur ", directionsOf(o.order))
}

func (o *occurrence) visit(f func(**expr.Expr)) { visitParts(o.order, f) }

func (o *occurrence) start(_ *Graph, _ *node, s *spec) operator {
	return &occurrer{keyer: newKeyer(o.order, s.setting)}
}

type occurrer struct {
	keyer   keyer
	entries []entry
}

func (o *occurrer) step(in inbox, out *output) {
	if len(in[0]) == 1 {
		out.add(in[0][0].Row, max(in[0][0].Weight, 0))
		return
	}
	for _, c := range in[0] {
		if c.Weight > 0 {
			o.entries = append(o.entries, newEntry(o.keyer.keyOf(c.Row), c))
		}
	}
	slices.SortFunc(o.entries, entry.compare)
	for _, e := range o.entries {
		out.add(e.row(), e.Weight)
	}
	o.entries = recycle(o.entries)
}

func (*occurrer) read(*view, *reading, func(table.Change) bool) bool { return true }
