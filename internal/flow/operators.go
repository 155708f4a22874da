package flow

import (
	"encoding/binary"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
)

// Operator describes a running one.
type Operator struct {
	ID           int64 // the same in every query that shares it
	Inputs       []int64
	Kind, Detail string
	Rows         int64 // the changes or events that it has given
	StateBytes   int
}

// Attached reports whether k is yet to be detached.
func (k *Kept) Attached() bool { return k.root != nil }

// Operators lists those of a started query once each, the root first.
func (k *Kept) Operators() (all []Operator) {
	seen := map[*node]bool{}
	var visit func(n *node)
	visit = func(n *node) {
		if seen[n] {
			return
		}
		seen[n] = true
		o := Operator{ID: n.id(), Rows: n.given}
		o.Kind, o.Detail = k.graph.title(n)
		if h, ok := n.op.(holder); ok {
			o.StateBytes = h.memoryBytes()
		}
		for _, input := range n.inputs {
			o.Inputs = append(o.Inputs, input.id())
		}
		all = append(all, o)
		for _, input := range n.inputs {
			visit(input)
		}
	}
	visit(k.root)
	return all
}

// id is as much of the digest as a float64 holds exactly, for the sake of programs that draw operators.
func (n *node) id() int64 { return int64(binary.LittleEndian.Uint64(n.digest[:]) & (1<<53 - 1)) }

// title says less than Explain, as a running operator has forgotten the names of its columns.
func (g *Graph) title(n *node) (kind, detail string) {
	switch op := n.op.(type) {
	case *source:
		return "Table", g.nameOf(op.id)
	case *inlet:
		if op.Late {
			return "Late events", g.nameOf(op.Stream)
		}
		return "Stream", g.nameOf(op.Stream)
	case following:
		return "View", op.name
	case *runner:
		return "Machine", op.definition.String()
	case *selector, *sieve:
		return "Select", ""
	case *indexer:
		if op.own == nil {
			return "Index", "the table's own"
		}
		return "Index", ""
	case *joiner:
		return joinNames[op.kind], ""
	case *meeter:
		return joinNames[op.kind], ""
	case *shortlister:
		return "Shortlist", ""
	case *aggregator:
		names := make([]string, len(op.calls))
		for i, c := range op.calls {
			names[i] = c.fn.Name
		}
		return "Aggregate", strings.Join(names, ", ")
	case constant:
		return "Values", ""
	case union:
		return "Union", ""
	case *windower:
		return "Window", ""
	case *limiter:
		return "Limit", ""
	case *recursor:
		return "Recursive union", ""
	case *expander:
		return "Expand", ""
	case *repeater:
		return "Repeat", ""
	case *instant:
		return "Instant", ""
	case *occurrer:
		return "Occur", ""
	}
	return "Operator", ""
}

func (g *Graph) nameOf(id catalog.ID) string {
	if r := g.tables.Relation(id); r != nil {
		return r.Name
	}
	return ""
}
