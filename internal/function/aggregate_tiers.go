package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// tiersOf returns the two tiers of an aggregate whose state is counts and exact sums. Those of any parts add up to the
// whole's, so the result does not depend on how the rows were divided.
func tiersOf(a *expr.Aggregate) (partial, merge *expr.Aggregate) {
	whole := a.Running
	part := func() expr.Accumulator { return partialState{whole.New(), whole} }
	partial = &expr.Aggregate{Name: "partial " + a.Name, Type: value.Record.Type(), Once: part, Kept: part, Running: &expr.Running{
		New:  part,
		Save: func(p expr.Accumulator) value.Row { return whole.Save(p.(partialState).Accumulator) },
		Load: func(saved value.Row) expr.Accumulator { return partialState{whole.Load(saved), whole} },
	}}
	merged := func() expr.Accumulator { return &mergedStates{Accumulator: whole.New()} }
	return partial, &expr.Aggregate{Name: "merged " + a.Name, Type: a.Type, Once: merged, Kept: merged}
}

// partialState has the state of an accumulator for its result.
type partialState struct {
	expr.Accumulator
	form *expr.Running
}

func (p partialState) Result(*expr.Env) (value.Value, error) {
	return value.List(p.form.Save(p.Accumulator)), nil
}

// mergedStates is given the results of partialStates, as if it had been given their rows.
type mergedStates struct {
	expr.Accumulator
	adding stateRow
}

func (m *mergedStates) Add(_ *expr.Env, args []value.Value, copies int) error {
	if copies != 0 {
		m.adding = stateRow{loading: args[0].List(), copies: copies}
		m.Accumulator.(bounded).transfer(&m.adding)
	}
	return nil
}

// load sets a part of a state that cannot be added field by field, and returns how many copies are to be added.
func (s *stateRow) load(part bounded) (copies int) {
	copies, s.copies = s.copies, 0
	part.transfer(s)
	s.copies = copies
	return copies
}

func (w *wideSum) absorb(s *stateRow) {
	var other wideSum
	copies := s.load(&other)
	w.addSum(other, copies)
}

// addSum takes other for its own.
func (w *wideSum) addSum(other wideSum, copies int) {
	if w.add(other.word, copies); other.spill != nil {
		w.addBig(other.spill, copies)
	}
}

func (n *numericSum) absorb(s *stateRow) {
	var other numericSum
	copies := s.load(&other)
	for sign, terms := range other.nonFinite {
		n.nonFinite[sign] += terms * copies
	}
	for _, part := range other.parts {
		i := n.place(part.scale)
		n.parts[i].sum.addSum(part.sum, copies)
		n.count(i, part.terms*copies)
	}
}

func (f *floatSum) absorb(s *stateRow) {
	var other floatSum
	copies := s.load(&other)
	f.nans, f.above, f.beneath = f.nans+other.nans*copies, f.above+other.above*copies, f.beneath+other.beneath*copies
	for _, part := range other.parts {
		f.add(part, copies)
	}
	if other.spill != nil {
		f.addBig(other.spill, copies)
	}
}

func (c *bitCounts) absorb(s *stateRow) {
	var other bitCounts
	copies := s.load(&other)
	c.rows += other.rows * copies
	c.set = append(c.set, make([]int, max(len(other.set)-len(c.set), 0))...)
	for bit, set := range other.set {
		c.set[bit] += set * copies
	}
}
