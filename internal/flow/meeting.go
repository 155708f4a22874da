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
	return &meeter{newMatcher(m.joining, s.outputs, s.setting), m.side, n.inputs[1-m.side], s.canFail}
}

type meeter struct {
	*matcher
	side    int
	index   *node
	canFail bool
}

func (m *meeter) step(in inbox, out *output) {
	if len(in[m.side]) == 0 || m.index.pending != nil { // the query has yet to start
		return
	}
	s, matched := search{side: m.side, among: m.index.op.(*indexer).rows(), fail: out.fail}, false
	pair := func(other table.Change) bool {
		if matched = true; !m.pairs() {
			return m.canFail
		}
		return out.take(m.output(m.side, s.row.Row, other.Row, s.row.Weight*other.Weight))
	}
	for _, s.row = range in[m.side] {
		matched = false
		if m.match(s, pair); m.shown(m.side, matched) != 0 {
			out.take(m.output(m.side, s.row.Row, "", s.row.Weight))
		}
	}
}

func (*meeter) read(*view, *reading, func(table.Change) bool) bool { return true }
