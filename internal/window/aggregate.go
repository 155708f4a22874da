package window

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// maxRecomputedRows is the largest frame that is added up afresh when rows leave it. That rounds floats
// as PostgreSQL does, and at this size costs little more than taking rows back.
const maxRecomputedRows = 32

// aggregate is a call of an aggregate over each row's frame. A frame that only grows feeds one plain
// accumulator. One that slides feeds a kept accumulator the rows that join and leave, so each row is
// added and taken back a few times at most.
type aggregate struct {
	frame
	fn     *expr.Aggregate
	mode   Mode
	args   []int // slots
	filter int   // a slot, or -1
	values []value.Value

	once, kept tally
	latest     *tally // whichever gave the answer for the row before
	answer     value.Value
}

// tally is an accumulator and the rows that it holds.
type tally struct {
	expr.Accumulator
	rows extent
}

func newAggregate(fn *expr.Aggregate, f frame, args []int, filter int, mode Mode) *aggregate {
	return &aggregate{frame: f, fn: fn, mode: mode, args: args, filter: filter, values: make([]value.Value, len(args))}
}

func (a *aggregate) begin(p *partition) error {
	a.once, a.kept, a.latest = tally{}, tally{}, nil
	return a.frame.begin(p)
}

func (a *aggregate) result(p *partition) (value.Value, error) {
	rows := a.extent(p)
	if a.latest != nil && a.latest.rows == rows {
		return a.answer, nil
	}
	a.latest = a.tallyFor(rows)
	err := a.move(p, a.latest, rows)
	if err == nil {
		a.answer, err = a.latest.Result(p.env)
	}
	return a.answer, err
}

// tallyFor returns a tally that can be moved to the given rows.
func (a *aggregate) tallyFor(rows extent) *tally {
	held := a.once.rows
	grows := held[0].from == rows[0].from && held[0].to <= rows[0].to && held[1].len()+held[2].len() == 0
	switch {
	case a.once.Accumulator != nil && grows:
		return &a.once
	case a.fn.Kept == nil || a.mode == Once && (a.latest == nil || rows.len() <= maxRecomputedRows):
		a.once = tally{Accumulator: a.fn.Once()}
		return &a.once
	case a.kept.Accumulator == nil:
		a.kept.Accumulator = a.fn.Kept()
	}
	return &a.kept
}

// move makes t hold the given rows. It adds before it takes back, so no row's count is ever negative.
func (a *aggregate) move(p *partition, t *tally, rows extent) error {
	for i, s := range rows {
		if err := a.addDifference(p, t, s, t.rows[i], 1); err != nil {
			return err
		}
	}
	for i, s := range t.rows {
		if err := a.addDifference(p, t, s, rows[i], -1); err != nil {
			return err
		}
	}
	t.rows = rows
	return nil
}

// addDifference adds copies of the rows that are in s and not in without.
func (a *aggregate) addDifference(p *partition, t *tally, s, without span, copies int) error {
	for row := s.from; row < s.to; row++ {
		if row >= without.from && row < without.to {
			row = without.to - 1
			continue
		}
		if a.filter >= 0 && !p.rows[row].Get(a.filter).Bool() {
			continue
		}
		for i, slot := range a.args {
			a.values[i] = p.rows[row].Get(slot)
		}
		if err := t.Add(p.env, a.values, copies); err != nil {
			return err
		}
	}
	return nil
}
