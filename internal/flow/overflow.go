package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
)

// Rows that come from a relation that overflows may leave memory wherever a window or an index holds them, as far as the
// first aggregate. Nothing that an operator gives depends on that.

// shelfOf returns where a node is to keep its rows, which is nil for memory.
func (g *Graph) shelfOf(n *node) *shelf.Shelf {
	if n.overflows {
		return g.Shelf
	}
	return nil
}

// origin returns the relation that an operator, or its spec, reads.
func origin(op any) (id catalog.ID, reads bool) {
	switch op := op.(type) {
	case scanning:
		return op.Relation.ID, true
	case *source:
		return op.id, true
	case streaming:
		return op.Stream, true
	case *inlet:
		return op.Stream, true
	}
	return 0, false
}

// passes reports whether a node gives rows of one of some others.
func passes(n *node, op any, among func(*node) bool) bool {
	switch op.(type) {
	case *aggregation, *aggregator:
		return false
	}
	return slices.ContainsFunc(n.inputs, among)
}

func (g *Graph) overflows(n *node, op any) bool {
	if id, reads := origin(op); reads {
		r := g.tables.Relation(id)
		return r != nil && r.Overflow
	}
	return passes(n, op, func(input *node) bool { return input.overflows })
}

// inputsFirst returns the nodes, each after its inputs and otherwise in no order.
func (g *Graph) inputsFirst() []*node {
	return slices.SortedFunc(maps.Values(g.nodes), func(a, b *node) int { return cmp.Compare(a.level, b.level) })
}

// Reshelve moves what operators hold, once a relation has begun or ceased to overflow. One that is being built stays as
// it is.
func (g *Graph) Reshelve() {
	for _, n := range g.inputsFirst() {
		was := n.overflows
		if n.overflows = g.Shelf != nil && g.overflows(n, n.op); n.overflows == was || n.pending != nil {
			continue
		}
		switch op := n.op.(type) {
		case *runner:
			op.reshelve()
		case *indexer:
			op.reshelve(g.shelfOf(n))
		}
	}
}

func (m *runner) reshelve() {
	if was, ok := m.machine.(temporal.Vast); ok {
		if m.machine = m.newMachine(); m.begun {
			m.machine.(temporal.Vast).Resume(m.now, was.State())
		}
	}
}

func (x *indexer) reshelve(to *shelf.Shelf) {
	x.shelf = to
	if was := x.own; was != nil {
		x.own = x.newStore(to)
		was.scan(table.Span{}, x.insert)
	}
}

// BytesFrom estimates what operators would hold of a relation's rows if it did not overflow.
func (g *Graph) BytesFrom(relation catalog.ID) (bytes int) {
	reached := map[*node]bool{}
	for _, n := range g.inputsFirst() {
		id, reads := origin(n.op)
		reached[n] = reads && id == relation || passes(n, n.op, func(input *node) bool { return reached[input] })
		if h, holds := n.op.(holder); holds && reached[n] && n.pending == nil {
			bytes += h.memoryBytes()
		}
	}
	return bytes
}
