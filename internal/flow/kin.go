package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
)

// tie is who may share a node.
type tie uint8

const (
	ofGraph    tie = iota // any query
	ofTimeline            // it depends on a stream
	ofQuery               // it depends on when its query began
)

// owns reports whether an operation on some inputs depends on when its query began.
func owns(op operation, inputs []*spec) bool {
	switch op.(type) {
	case instantiation, *meeting, *running:
		return true
	}
	return slices.ContainsFunc(inputs, func(s *spec) bool { return s.private })
}

// classify works out whether s gives events and who may share it, once that is known of its inputs.
func (s *spec) classify() {
	for _, input := range s.inputs {
		s.events, s.tie = s.events || input.events, max(s.tie, input.tie)
	}
	switch op := s.op.(type) {
	case streaming:
		s.events, s.tie = true, ofTimeline
	case instantiation:
		s.events, s.tie = false, ofQuery
	case *meeting:
		s.tie = ofQuery
	case *occurrence:
		s.events = true
	case *running:
		s.events, s.tie = op.traits.Events, ofQuery
		s.kin = s.kinship()
	}
}

// kinship is a digest like s's own, but of less: two machines with the same can take each other's state.
// It leaves out what a machine's Kin does, the query of a view, and columns that a stream has gained.
func (s *spec) kinship() digest {
	if s.kin != (digest{}) {
		return s.kin
	}
	b, inputs := appendText(nil, s.op.String()), s.inputs
	switch op := s.op.(type) {
	case *running:
		if b = appendText(nil, op.traits.Kin); op.traits.Widens > 0 { // see heir.takes
			inputs = nil
		} else if op.traits.Keyed { // it takes whatever rows of its shape it is given
			b, inputs = fmt.Append(b, op.setting.Hidden, op.setting.Unique), nil
			for _, field := range op.fields {
				b = appendText(b, field.Type.String())
			}
		}
	case following:
		b = fmt.Append(nil, "View ", op.view)
	case *selection:
		b = append(b, op.constants...)
	}
	for _, input := range inputs {
		kin := input.kinship()
		b = append(b, kin[:]...)
	}
	outputs := s.outputs
	for n := len(outputs); n > 1 && slotOf(outputs[n-2], 0) >= 0 && slotOf(outputs[n-1], 0) == slotOf(outputs[n-2], 0)+1; n-- {
		outputs = outputs[:n-1]
	}
	note := func(e **expr.Expr) {
		if b = append(b, 'e'); *e != nil {
			b = expr.AppendFingerprint(b, *e)
		}
	}
	s.op.visit(note)
	visitAll(outputs, note)
	s.kin = digestOf(b)
	return s.kin
}
