package flow

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// digest names all that a spec computes, so specs with the same digest can have the same node.
// It is as much of a SHA-256 as puts a collision out of anyone's reach.
type digest [24]byte

func digestOf(b []byte) digest {
	sum := sha256.Sum256(b)
	return digest(sum[:len(digest{})])
}

// spec describes a node. While a query is being lowered its expressions read columns of the plan. Settling
// then chooses the slots of its rows, and turns the expressions to those.
type spec struct {
	op     operation
	inputs []*spec
	lookup *lookup // of a selection; may be nil

	private bool // no other query can share it

	layout   layout
	computed []plan.Computed // the columns that it adds, if its layout is carried or projected
	has      expr.ColumnSet  // the columns that it could give
	columns  []expr.ColumnID // those that it does give, by slot

	// These are set by settling.
	setting
	listed  bool
	needed  expr.ColumnSet
	shown   []*expr.Expr // the operation's expressions as they were, for EXPLAIN
	outputs []*expr.Expr // by slot; nil unless its layout is carried or projected
	canFail bool         // it may have faults of its own
	events  bool
	tie     tie
	digest  digest
	kin     digest // see kinship
	code    digest // of all but its inputs, if it may borrow code
}

// layout is how a spec's rows are made up.
type layout uint8

const (
	fixed     layout = iota // its columns are given
	passed                  // its rows are those of its first input, or of all in a union
	carried                 // those of its inputs' columns and of the computed ones that are needed
	projected               // those of the computed columns that are needed
)

// operation is the immutable description of an operator.
type operation interface {
	// String tells it from every other operation with the same expressions.
	String() string
	// visit passes f each of its expressions, nil ones too.
	visit(f func(**expr.Expr))
	// start returns the operator of a new node, whose inputs are in place.
	start(g *Graph, n *node, s *spec) operator
}

func visitAll(list []*expr.Expr, f func(**expr.Expr)) {
	for i := range list {
		f(&list[i])
	}
}

func fixedSpec(op operation, columns []expr.ColumnID, inputs ...*spec) *spec {
	return &spec{op: op, inputs: inputs, private: owns(op, inputs), layout: fixed, columns: columns, has: expr.SetOf(columns...)}
}

func passingSpec(op operation, inputs ...*spec) *spec {
	return &spec{op: op, inputs: inputs, private: owns(op, inputs), layout: passed, has: inputs[0].has}
}

func computingSpec(op operation, l layout, computed []plan.Computed, inputs ...*spec) *spec {
	ids := make([]expr.ColumnID, len(computed))
	for i, c := range computed {
		ids[i] = c.Column
	}
	s := &spec{op: op, inputs: inputs, private: owns(op, inputs), layout: l, computed: computed, has: expr.SetOf(ids...)}
	for _, input := range inputs {
		if l == carried {
			s.has = s.has.Union(input.has)
		}
	}
	return s
}

// settle finishes the specs of a query: each gives only the columns that are needed, and has its digest.
// It returns them all.
func settle(root *spec, zone *time.Location) []*spec {
	list := root.appendInputsFirst(make([]*spec, 0, 4))
	root.needed = root.has
	for _, s := range slices.Backward(list) {
		s.prune()
	}
	buffer := make([]byte, 0, 512)
	for _, s := range list {
		s.zone = zone
		s.assignSlots()
		s.classify()
		buffer = s.name(buffer[:0])
	}
	return list
}

func (s *spec) appendInputsFirst(list []*spec) []*spec {
	if s.listed {
		return list
	}
	s.listed = true
	for _, input := range s.inputs {
		list = input.appendInputsFirst(list)
	}
	if s.lookup != nil {
		list = s.lookup.index.appendInputsFirst(list)
	}
	if op, ok := s.op.(*recursion); ok {
		list = op.term.appendInputsFirst(list)
	}
	return append(list, s)
}

// prune drops the computed columns that are not needed, and tells the inputs what is.
func (s *spec) prune() {
	s.computed = slices.DeleteFunc(s.computed, func(c plan.Computed) bool { return !s.needed.Has(c.Column) })
	if !slices.ContainsFunc(s.inputs, func(input *spec) bool { return input.layout != fixed }) {
		return
	}
	var needed expr.ColumnSet
	if s.layout == passed || s.layout == carried {
		needed = s.needed
	}
	s.op.visit(func(e **expr.Expr) { needed = needed.Union((*e).Columns()) })
	for _, c := range s.computed {
		needed = needed.Union(c.Expr.Columns())
	}
	_, whole := s.op.(*running)
	for _, input := range s.inputs {
		if input.needed = input.needed.Union(needed); whole {
			input.needed = input.has
		}
	}
}

func (s *spec) assignSlots() {
	s.op.visit(func(e **expr.Expr) {
		if *e != nil {
			s.shown, *e = append(s.shown, *e), s.overSlots(*e)
		}
	})
	if sel, ok := s.op.(*selection); ok {
		sel.settle(s)
	}
	switch s.layout {
	case fixed:
		return
	case passed:
		s.columns = s.inputs[0].columns
		return
	}
	s.outputs = make([]*expr.Expr, 0, len(s.computed))
	for side, input := range s.inputs {
		for slot, id := range input.columns {
			if s.layout == carried && s.needed.Has(id) {
				s.columns, s.outputs = append(s.columns, id), append(s.outputs, field(rowColumns[side], slot, value.Type{}))
			}
		}
	}
	for _, c := range s.computed {
		s.columns, s.outputs = append(s.columns, c.Column), append(s.outputs, s.overSlots(c.Expr))
	}
}

// wholeRow stands for an operator's first (0) or second (1) row among the plan's columns. It is a parameter,
// because the query's own have become constants by then.
func wholeRow(side int) *expr.Expr {
	return &expr.Expr{Op: expr.OpParam, Type: recordType, Param: side}
}

// overSlots turns an expression over the plan's columns into one over the rows of s's inputs.
func (s *spec) overSlots(e *expr.Expr) *expr.Expr { return s.renumber(e, nil) }

// renumber is overSlots within the expressions that bind the given columns. It numbers those by depth.
func (s *spec) renumber(e *expr.Expr, bound []expr.ColumnID) *expr.Expr {
	switch {
	case e.Op == expr.OpParam:
		return rowColumns[e.Param]
	case e.Op == expr.OpLet || e.Op == expr.OpAnyElement:
		s.lets = max(s.lets, len(bound)+1)
		c := *e
		c.Column = firstLet + expr.ColumnID(len(bound))
		c.Args = []*expr.Expr{s.renumber(e.Args[0], bound), s.renumber(e.Args[1], append(bound, e.Column))}
		return &c
	case e.Op != expr.OpColumn:
		return e.MapArgs(func(arg *expr.Expr) *expr.Expr { return s.renumber(arg, bound) })
	}
	if depth := slices.Index(bound, e.Column); depth >= 0 {
		return expr.Column(firstLet+expr.ColumnID(depth), e.Type)
	}
	if slot := slices.Index(s.inputs[0].columns, e.Column); slot >= 0 {
		return field(rowColumns[0], slot, e.Type)
	}
	return field(rowColumns[1], slices.Index(s.inputs[1].columns, e.Column), e.Type)
}

// name sets the digest, and returns the buffer that it used.
func (s *spec) name(b []byte) []byte {
	for _, input := range s.inputs {
		b = append(append(b, 'i'), input.digest[:]...)
	}
	own := len(b)
	b = appendText(append(b, 'o'), s.op.String())
	zoned := false
	note := func(e **expr.Expr) {
		if b = append(b, 'e'); *e != nil {
			b = expr.AppendFingerprint(append(b, '+'), *e)
			zoned, s.canFail = zoned || (*e).Volatility() == expr.Zoned, s.canFail || (*e).CanFail()
		}
	}
	s.op.visit(note)
	b = append(b, byte(s.layout))
	visitAll(s.outputs, note)
	switch op := s.op.(type) {
	case *aggregation:
		zoned = zoned || slices.ContainsFunc(op.calls, func(c aggregateCall) bool { return usesZone(c.fn) })
		s.canFail = false // its faults are in its rows
	case *windowing:
		zoned = zoned || slices.ContainsFunc(op.window.Calls, func(c plan.WindowCall) bool { return usesZone(c.Aggregate) })
	case *indexing:
		s.canFail = false // a table's own index has no row that fails, and other keys are stored first
	}
	if zoned {
		b = appendText(b, s.zone.String())
	}
	s.digest = digestOf(b)
	if _, aggregates := s.op.(*aggregation); aggregates || s.tie == ofQuery {
		s.code = digestOf(b[own:])
	}
	if sel, ok := s.op.(*selection); ok {
		sel.shape = s.digest
		b = append(append(b[:0], sel.shape[:]...), sel.constants...)
		s.digest = digestOf(b)
	}
	return b
}

// usesZone reports whether an aggregate, which may be nil, can write times as text.
func usesZone(fn *expr.Aggregate) bool {
	return fn != nil && (fn.Type.Is(value.JSON) || fn.Type.Is(value.JSONB))
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
