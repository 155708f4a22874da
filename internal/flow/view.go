package flow

import (
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// view is a node as of one step, readable off the lock. Tables and indexes are snapshots; the rows of the
// operators between them are worked out again as they are read.
type view struct {
	op     operator
	inputs []*view
	rows   ordered // of a table or an index
	lookup *view   // of a selection: an index that finds its rows, or nil

	// What a lookup changes in its copies of views:
	spans []table.Span // the part of rows to read; nil is all
	from  int          // the input of a join to read, the other being probed
}

// consumed marks an operator whose state has no snapshot. It is read only once, by the index that always
// follows it and stands in for it from then on. That reading fills its state.
type consumed interface {
	holder
	isConsumed()
}

func isConsumed(op any) bool {
	_, ok := op.(consumed)
	return ok
}

func (g *Graph) freeze(n *node) *view {
	if n.events {
		return noRows
	} else if n.pending != nil {
		return n.pending.view
	}
	v := &view{op: n.op}
	switch op := n.op.(type) {
	case *source:
		v.rows = tableIndex{g.tables.Snapshot(op.id), 0}
	case *runner:
		v.rows = sequence(temporal.RelationOf(op.machine))
		return v
	case *aggregator:
		if op.loaded {
			v.rows = op.list()
			return v
		}
	case *indexer:
		v.rows = op.snapshot()
		if input := n.inputs[0]; input.pending == nil && isConsumed(input.op) {
			return v
		}
	case *selector:
		if op.lookup != nil {
			v.lookup = g.freeze(op.lookup)
		}
	}
	v.inputs = make([]*view, len(n.inputs))
	for i, input := range n.inputs {
		v.inputs[i] = g.freeze(input)
	}
	return v
}

// freezeInputs returns the view from which a new machine is loaded.
func (g *Graph) freezeInputs(n *node) *view {
	v := &view{op: n.op, inputs: make([]*view, len(n.inputs))}
	for i, input := range n.inputs {
		if v.inputs[i] = g.freeze(input); input.events && n.runner().traits.Recalls {
			v.inputs[i] = g.history(input)
		}
	}
	return v
}

func (v *view) read(r *reading, yield func(table.Change) bool) bool { return v.op.read(v, r, yield) }

// scan yields the rows of a table or an index.
func (v *view) scan(r *reading, yield func(table.Change) bool) bool {
	spans := v.spans
	if spans == nil {
		spans = []table.Span{{}}
	}
	for _, span := range spans {
		if !v.rows.scan(span, func(c table.Change) bool { return r.proceed() && yield(c) }) {
			return false
		}
	}
	return true
}

// narrowed returns v with some spans of an index in place of what lies at the end of a path of inputs.
func (v *view) narrowed(path []int, index *view, spans []table.Span) *view {
	if len(path) == 0 {
		return &view{op: index.op, rows: index.rows, spans: spans}
	}
	c := &view{op: v.op, inputs: slices.Clone(v.inputs), from: path[0]}
	c.inputs[c.from] = v.inputs[c.from].narrowed(path[1:], index, spans)
	return c
}

// rowsPerCheck spaces the checks for cancellation at well under a millisecond's work.
const rowsPerCheck = 2048

// reading is one pass over a view.
type reading struct {
	check func() error
	rows  int
	err   error // from check
	time  int64 // of the latest event read from a stream's history

	audited *view // whose faults are wanted, if any
	faults  bag
}

// proceed counts a row's work, and reports whether to go on.
func (r *reading) proceed() bool {
	if r.rows++; r.rows%rowsPerCheck == 0 && r.err == nil {
		r.err = r.check()
	}
	return r.err == nil
}

// reporter returns what to do with the faults found in reading v.
func (r *reading) reporter(v *view) func(err error, weight int) {
	return func(err error, weight int) {
		if v == r.audited {
			r.faults.add(expr.FaultOf(err), weight)
		}
	}
}

// Result is a query's result as of one step. It needs no lock, and outlives its query.
type Result struct {
	Failure error // of the query at that step; Rows then lacks the rows at fault

	view  *view
	order []sortSlot
	shelf *shelf.Shelf // for its rows while they are sorted
}

// sortSlot is a term of a result's ORDER BY.
type sortSlot struct {
	slot int
	direction
}

// Ordered reports whether the query has an ORDER BY.
func (r *Result) Ordered() bool { return len(r.order) > 0 }

// Rows yields each copy of each row, in ORDER BY order. With no order it finds them as it goes. It calls
// check every few thousand rows, and the only error that it yields is check's.
func (r *Result) Rows(check func() error) iter.Seq2[value.Row, error] {
	return func(yield func(value.Row, error) bool) {
		pass := &reading{check: check}
		r.read(pass, func(c table.Change) bool {
			for range c.Weight {
				if !pass.proceed() || !yield(c.Row, nil) {
					return false
				}
			}
			return true
		})
		if pass.err != nil {
			yield("", pass.err)
		}
	}
}

func (r *Result) read(pass *reading, yield func(table.Change) bool) {
	if len(r.order) == 0 {
		r.view.read(pass, yield)
		return
	}
	var entries []entry
	var key []byte
	if !r.view.read(pass, func(c table.Change) bool {
		key = key[:0]
		for _, term := range r.order {
			key = term.appendKey(key, c.Row.Get(term.slot))
		}
		entries = append(entries, entry{predicate.KeyOf(string(key)), r.shelf.Put(string(c.Row)), c.Weight})
		return true
	}) {
		return
	}
	slices.SortFunc(entries, entry.compare)
	for _, e := range entries {
		if !yield(e.change()) {
			return
		}
	}
}
