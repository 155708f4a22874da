package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// indexing holds its input in the order of a key, for joins and limits to search and for first results.
//
//	Δindex(A) = ΔA
//
// State: a key and a reference for each row, or nothing while a table's own index has the same order.
// Cost: logarithmic for each change.
type indexing struct {
	parts []part
	upTo  *expr.Expr // if set, a row is held under the span of keys from its last part to this

	exact bool       // rows with the same key must be in the order of their bytes, which they are not in a table
	twin  catalog.ID // a table's index on expressions that are the same as the parts, if any
}

func (x *indexing) String() string {
	if x.exact {
		return fmt.Sprint("Sort ", directionsOf(x.parts))
	}
	return "Index"
}

func (x *indexing) visit(f func(**expr.Expr)) {
	visitParts(x.parts, f)
	f(&x.upTo)
}

// in returns the number of a table's index that has the rows in x's order, or -1.
func (x *indexing) in(relation *catalog.Relation) int {
	if x.exact || x.upTo != nil {
		return -1
	}
	return slices.IndexFunc(relation.Indexes, func(own catalog.Index) bool {
		if own.Where != nil || len(own.Parts) < len(x.parts) {
			return false
		}
		return x.twin != 0 && own.ID == x.twin || slices.EqualFunc(x.parts, own.Parts[:len(x.parts)],
			func(p part, q catalog.IndexPart) bool { return q.Expr == nil && slotOf(p.expr, 0) == q.Slot })
	})
}

func (x *indexing) start(g *Graph, n *node, s *spec) operator {
	op := &indexer{indexing: x, setting: s.setting, keyer: newKeyer(x.parts, s.setting), tables: g.tables, shelf: g.shelfOf(n)}
	if x.upTo != nil {
		op.end = expr.Compile(x.upTo, nil)
	}
	if t, ok := n.inputs[0].op.(*source); ok {
		op.relation, op.live.table = g.tables.Relation(t.id), g.tables.Table(t.id)
		if op.live.number = x.in(op.relation); op.live.number >= 0 {
			return op
		}
	}
	op.own = op.newStore(op.shelf)
	return op
}

// store is where an index keeps rows of its own.
type store interface {
	ordered
	add(key string, c table.Change)
	snapshot() ordered
	Len() int
}

type indexer struct {
	*indexing
	setting setting
	keyer   keyer
	end     expr.Eval    // of upTo
	own     store        // nil while a table's index serves
	shelf   *shelf.Shelf // for the rows of that; may be nil

	// If the input is a table:
	tables   Tables
	relation *catalog.Relation
	live     tableIndex // whose number is -1 unless it serves
}

func (x *indexer) newStore(on *shelf.Shelf) store {
	if x.upTo != nil {
		return &spanStore{index: x}
	}
	t := newTree()
	t.shelf = on
	return t
}

// storeOf returns some changes in a store of their own, keyed as x's rows are.
func (x *indexer) storeOf(changes []table.Change) store {
	s := x.newStore(nil)
	for _, c := range changes {
		s.add(x.keyer.keyOf(c.Row), c)
	}
	return s
}

// follow catches up with the indexes that the table has gained or lost. It reports whether it had to read the table.
func (x *indexer) follow() bool {
	if x.relation == nil {
		return false
	}
	now := x.tables.Relation(x.relation.ID)
	if now == nil {
		return false // dropped under a query that is still being built, and will not be started
	}
	if x.live.table = x.tables.Table(now.ID); now == x.relation {
		return false
	}
	x.relation = now
	if x.live.number = x.in(x.relation); x.live.number >= 0 {
		x.own = nil
	} else if x.own == nil {
		x.own = x.newStore(x.shelf)
		return tableIndex{x.live.table, 0}.scan(table.Span{}, x.insert)
	}
	return false
}

func (x *indexer) insert(c table.Change) bool {
	x.own.add(x.keyer.keyOf(c.Row), c)
	return true
}

// rows returns the index as it is now.
func (x *indexer) rows() ordered {
	if x.follow(); x.own != nil {
		return x.own
	}
	return &x.live
}

func (x *indexer) snapshot() ordered {
	if x.follow(); x.own != nil {
		return x.own.snapshot()
	}
	return tableIndex{x.tables.Snapshot(x.relation.ID), x.live.number}
}

// load fills a new index from its input, and completes its view.
func (x *indexer) load(v *view, r *reading) {
	x.own = x.newStore(x.shelf)
	v.inputs[0].read(r, x.insert)
	v.rows = x.own.snapshot()
}

func (x *indexer) step(in inbox, out *output) {
	if !x.follow() && x.own != nil {
		changes := in[0]
		if len(changes) == 2 { // an update's new row goes in first, so that a node which is half full need not merge and split again
			changes = []table.Change{changes[1], changes[0]}
		}
		for _, c := range changes {
			x.insert(c)
		}
	}
	out.changes = append(out.changes, in[0]...)
}

func (*indexer) read(v *view, r *reading, yield func(table.Change) bool) bool {
	if v.rows == nil { // a lookup beneath it finds fewer
		return v.inputs[0].read(r, yield)
	}
	return v.scan(r, yield)
}

func (x *indexer) memoryBytes() int {
	if x.own == nil {
		return 0
	}
	sample := 0
	x.own.scan(table.Span{}, func(c table.Change) bool {
		if sample = len(x.keyer.keyOf(c.Row)); x.relation == nil {
			sample += len(c.Row)
		}
		return false
	})
	return x.own.Len() * (entryBytes + sample)
}

// spanStore holds each row under a span of keys. A scan finds those that meet its own.
type spanStore struct {
	index *indexer
	spans predicate.Intervals[value.Row, int]
	rows  int
}

func (s *spanStore) add(key string, c table.Change) {
	if old := s.spans.Delete(key, c.Row); old != 0 {
		c.Weight, s.rows = c.Weight+old, s.rows-1
	}
	if c.Weight == 0 {
		return
	}
	k := &s.index.keyer
	last := k.prefix(c.Row, len(k.parts)-1)
	end, _ := s.index.end(k.env)
	if last = value.AppendKey(last, end); end.IsNull() || string(last) < key {
		last = append(last[:0], key...) // it meets nothing, but must be found when all are read
	}
	s.spans.Insert(table.Between([]byte(key), last), c.Row, c.Weight)
	s.rows++
}

func (s *spanStore) scan(span table.Span, yield func(table.Change) bool) bool {
	return s.spans.Meeting(span, func(row value.Row, weight int) bool {
		return yield(table.Change{Row: row, Weight: weight})
	})
}

func (s *spanStore) snapshot() ordered {
	return &spanStore{s.index, s.spans.Snapshot(), s.rows}
}

func (s *spanStore) Len() int { return s.rows }
