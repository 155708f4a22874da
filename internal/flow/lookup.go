package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/table"
)

// lookup is how a selection finds its present rows without reading all of its input: by reading some spans of
// an index in place of a table or an operator beneath it, and joining from there.
type lookup struct {
	index *spec
	path  []int // of inputs, from the selection's to what the index stands in for
	spans []table.Span
	fit   int
	free  bool // the index is there anyway
}

func (a *lookup) or(b *lookup) *lookup {
	if a == nil || b != nil && (b.free && !a.free || b.free == a.free && b.fit > a.fit) {
		return b
	}
	return a
}

// lookupIn returns the best lookup for a condition on the rows of s, or nil.
func (l *lowering) lookupIn(s *spec, c predicate.Condition, path []int) (best *lookup) {
	beneath := func(input int) *lookup { return l.lookupIn(s.inputs[input], c, append(slices.Clip(path), input)) }
	switch op := s.op.(type) {
	case scanning:
		if best = l.tableLookup(s, op.Scan, c, path); best != nil || op.Relation.Overflow { // an index would copy all its rows
			return best
		}
		return newLookup(s, c, path)
	case *indexing:
		switch s.inputs[0].op.(type) {
		case *aggregation, *limiting, *windowing, *recursion, following:
		default:
			return beneath(0)
		}
		if spans, fit := c.Spans(exprsOf(op.parts)); fit > 0 {
			return &lookup{index: s, path: path, spans: spans, fit: fit, free: true}
		}
		return newLookup(s, c, path)
	case *joining:
		if op.kind != plan.FullJoin {
			best = beneath(0)
		}
		if op.kind == plan.InnerJoin {
			best = best.or(beneath(1))
		}
	case *selection:
		if s.lookup == nil {
			return beneath(0)
		}
	}
	return best
}

func (l *lowering) tableLookup(s *spec, scan *plan.Scan, c predicate.Condition, path []int) *lookup {
	var best lookup
	var op indexing
	for i, index := range scan.Indexes {
		zoned := slices.ContainsFunc(index.Parts, func(e *expr.Expr) bool { return e.Volatility() != expr.Immutable })
		if spans, fit := c.Spans(index.Parts); fit > best.fit && index.Where == nil && !zoned {
			best = lookup{path: path, spans: spans, fit: fit, free: true}
			op = indexing{parts: ascending(index.Parts), twin: scan.Relation.Indexes[i].ID}
		}
	}
	if best.fit == 0 {
		return nil
	}
	best.index = passingSpec(&op, s)
	return &best
}

// newLookup returns a lookup by an index that would have to be kept for it, or nil.
func newLookup(s *spec, c predicate.Condition, path []int) *lookup {
	var key []*expr.Expr
	for _, constraint := range c[0].Key() {
		if !constraint.Term.CanFail() && constraint.Term.Columns().Within(s.has) {
			key = append(key, constraint.Term)
		}
	}
	spans, fit := c.Spans(key)
	if fit == 0 {
		return nil
	}
	return &lookup{index: passingSpec(&indexing{parts: ascending(key)}, s), path: path, spans: spans, fit: fit}
}
