package flow

import (
	"fmt"

	"github.com/heddledb/heddle/internal/table"
)

// meeting joins events with the rows of an index as they are in that step, and gives events.
//
//	meet(E, B) = E ⋈ B
//
// State: none but the index. Cost: a search for each event, and the rows that it finds.
type meeting struct {
	*joining
	side int // of the events
}

func (m *meeting) String() string { return fmt.Sprint(m.joining, ", of events on side ", m.side) }

func (m *meeting) start(_ *Graph, n *node, s *spec) operator {
	op := &meeter{matcher: newMatcher(m.joining, s.outputs, s.setting), side: m.side, index: n.inputs[1-m.side], canFail: s.canFail}
	op.each = op.meet
	return op
}

type meeter struct {
	*matcher
	side    int
	index   *node
	canFail bool

	// The search at hand is kept here, so that an event needs no closures of its own.
	each    func(table.Change) bool
	event   table.Change
	matched bool
	out     *output
}

func (m *meeter) step(in inbox, out *output) {
	if len(in[m.side]) == 0 || m.index.pending != nil { // the query has yet to start
		return
	}
	rows := m.index.op.(*indexer).rows()
	for _, event := range in[m.side] {
		if m.event, m.matched, m.out = event, false, out; m.aim(m.side, event.Row) {
			rows.scan(table.Lend(m.low, m.high), m.each)
		}
		if m.shown(m.side, m.matched) != 0 {
			out.take(m.output(m.side, event.Row, "", event.Weight))
		}
	}
}

// meet tries a row with the event at hand, and reports whether to go on.
func (m *meeter) meet(other table.Change) bool {
	setRow(m.env, 1-m.side, other.Row)
	weight := m.event.Weight * other.Weight
	ok, err := m.test(m.env)
	if err != nil {
		m.out.fail(err, weight)
	}
	if m.matched = m.matched || ok; ok && m.pairs() {
		return m.out.take(m.output(m.side, m.event.Row, other.Row, weight))
	}
	return !ok || m.canFail
}

func (*meeter) read(*view, *reading, func(table.Change) bool) bool { return true }
