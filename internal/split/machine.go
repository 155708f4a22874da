package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/recognize"
	"github.com/heddledb/heddle/internal/temporal"
)

// spreadMachine places a machine in the partitions if nothing that it does with an event depends on those of another.
func (a *analysis) spreadMachine(n *plan.Temporal) placement {
	if !all(n.Inputs, func(arm plan.Arm) bool { return a.place(arm.Input).site == inPartitions }) {
		return placement{}
	}
	arm := n.Inputs[0]
	k, has := a.place(arm.Input).key, a.summary(arm.Input)
	keyed := func(slots ...[]int) bool { return k.within(pick(arm.Columns, slices.Concat(slots...))) }
	passed := func() key { return k.carried(arm.Columns, n.Columns[len(n.Columns)-len(arm.Columns):]) }
	switch m := n.Machine.(type) {
	case temporal.Stamp:
		return placement{inPartitions, passed()}
	case *temporal.Window:
		singly := m.Count == nil && !m.Batch && (m.Period == nil || m.Clock == temporal.QueryClock)
		return spreadIf(keyed(m.Group) || singly && (m.Unique == nil || keyed(m.Group, m.Unique)), passed())
	case *temporal.Slices:
		return spreadIf(m.Slide != nil || keyed(m.Partition), passed())
	case *temporal.Running:
		keys := len(m.Keys)
		return spreadIf(len(m.Standing) == 0 && k.within(arm.Columns[:keys]), k.carried(arm.Columns[:keys], n.Columns))
	case temporal.Alert:
		// One over tables is left to the merge, which sees whole transactions.
		return spreadIf(has.stepped(), k.carried(arm.Columns, n.Columns))
	case *recognize.Clause:
		return spreadIf(keyed(m.Partition) && m.WindowLength == nil, nil)
	case *pattern.Definition:
		return a.spreadPattern(n, m)
	}
	return placement{}
}

func pick(columns []expr.ColumnID, slots []int) []expr.ColumnID {
	picked := make([]expr.ColumnID, len(slots))
	for i, slot := range slots {
		picked[i] = columns[slot]
	}
	return picked
}

// spreadPattern places a pattern in the partitions if every event of some kind starts an instance, and the rest of the
// instance waits only for events with that one's key.
func (a *analysis) spreadPattern(n *plan.Temporal, d *pattern.Definition) placement {
	t := tying{Definition: d}
	for i, arm := range n.Inputs {
		if d.Inputs[i].Relation {
			return placement{}
		}
		t.inputs = append(t.inputs, a.place(arm.Input).key.carried(arm.Columns, d.Inputs[i].Columns))
	}
	if !t.starts(d.Root) {
		return placement{}
	}
	return placement{inPartitions, t.first}
}

// tying checks that the instances of a pattern each stay in a partition.
type tying struct {
	*pattern.Definition
	inputs []key // over the columns by which tests read events
	first  key   // over those of the tag that starts an instance
	known  key   // over those of all the tags that are tied to it
}

func (t *tying) starts(n *pattern.Node) bool {
	switch n.Op {
	case pattern.Sequence:
		return t.starts(n.Operands[0]) && all(n.Operands[1:], t.tied)
	case pattern.Guard:
		return n.Most == nil && n.Test == nil && t.starts(n.Operands[0])
	case pattern.Every:
		event := n.Operands[0]
		if event.Op != pattern.Event || t.uses(event.Tag) > 1 {
			return false
		}
		t.first = t.tagged(event)
		t.known = t.first
		var distinct []expr.ColumnID
		for _, e := range n.Keys {
			if e.Op == expr.OpColumn {
				distinct = append(distinct, e.Column)
			}
		}
		return n.Keys == nil || t.first.within(distinct)
	default:
		return false
	}
}

func (t *tying) tied(n *pattern.Node) bool {
	if n.Op != pattern.Event {
		return all(n.Operands, t.tied)
	} else if !t.known.meets(t.inputs[n.Input].where(n.Test)) {
		return false
	}
	if t.uses(n.Tag) == 1 {
		t.known = slices.Clone(t.known)
		for i, p := range t.tagged(n) {
			t.known[i].columns = t.known[i].columns.Union(p.columns)
		}
	}
	return true
}

// tagged returns the key of an event over the columns of its tag.
func (t *tying) tagged(event *pattern.Node) key {
	var tag pattern.Tag
	if event.Tag != pattern.NoTag {
		tag = t.Tags[event.Tag]
	}
	return t.inputs[event.Input].where(event.Test).carried(pick(t.Inputs[event.Input].Columns, tag.Slots), tag.Columns)
}

// uses counts the events that are kept under a tag.
func (t *tying) uses(tag int) (events int) {
	var visit func(n *pattern.Node)
	visit = func(n *pattern.Node) {
		if n.Op == pattern.Event && n.Tag == tag && tag != pattern.NoTag {
			events++
		}
		for _, operand := range n.Operands {
			visit(operand)
		}
	}
	visit(t.Root)
	return events
}
