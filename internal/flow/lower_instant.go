package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// An operator above an Instant holds each event and then has to take it back. So selections, aggregates and joins go
// beneath it instead, where they take a step's events and give events, and hold nothing. An Instant that rises
// as far as its Occur is not needed.

func (l *lowering) instant(n *plan.Instant) *relation {
	r := l.uncorrelated(n.Input)
	if l.seal(r); r.spec.onlySorts() {
		r.spec = r.spec.inputs[0]
	}
	l.flush(r)
	r.spec, r.key, r.unique = instantOf(r.spec), nil, nil
	return r
}

func (l *lowering) occur(n *plan.Occur) *relation {
	r := l.uncorrelated(n.Input)
	op := &occurrence{order: slices.Clone(r.order)}
	l.store(r, op.visit)
	l.flush(r)
	if events := r.spec.instantEvents(); events != nil {
		r.spec, op.ofEvents = events, true
	}
	return &relation{spec: passingSpec(op, r.spec), columns: r.columns}
}

func (s *spec) onlySorts() bool {
	op, ok := s.op.(*occurrence)
	return ok && op.ofEvents
}

func instantOf(events *spec) *spec { return passingSpec(instantiation{}, events) }

// instantEvents returns the input of s if that is an Instant, and else nil.
func (s *spec) instantEvents() *spec {
	if _, ok := s.op.(instantiation); ok {
		return s.inputs[0]
	}
	return nil
}

// joinOf returns the spec of a join, given the indexes of its sides.
func joinOf(j *joining, indexes []*spec, computed []plan.Computed) *spec {
	specOf := func(op operation) *spec {
		if j.pairs() {
			return computingSpec(op, carried, computed, indexes...)
		}
		return passingSpec(op, indexes...)
	}
	for side, index := range indexes {
		if events := index.inputs[0].instantEvents(); events != nil && !j.keepsAlone(1-side) {
			indexes[side] = events
			return instantOf(specOf(&meeting{j, side}))
		}
	}
	return specOf(j)
}

// shortlisted returns s without most of the rows that cannot be on a page, if it is an Instant.
func shortlisted(s *spec, page *limiting, partition []*expr.Expr, order []part) *spec {
	events, count, offset := s.instantEvents(), page.count.Value.Int(), page.offset.Value.Int()
	if events == nil || page.count.Op != expr.OpConst || page.offset.Op != expr.OpConst ||
		count < 1 || count > maxShortlist-offset {
		return s
	}
	return instantOf(passingSpec(&shortlisting{append(ascending(partition), order...), len(partition), int(count + offset)}, events))
}
