package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// sliced returns the rows of some entries, each with the start and the end of a window that it is in. Kept over events,
// a machine gives them when the window ends. Otherwise the windows are computed from each row's time.
func (s *scope) sliced(node plan.Node, entries []*entry, call *sliceCall) (plan.Node, []expr.ColumnID) {
	name, outer := call.construct(), s.entries
	s.entries = entries
	d := &temporal.Slices{Type: value.TimestampTZ.Type()}
	var time *expr.Expr
	if call.time != nil {
		if time = s.timeOf(name, call.time); time.Type.Is(value.Int4) {
			time = time.As(value.Int8.Type())
		}
		d.Type = time.Type.Plain()
	}
	keys := make([]*expr.Expr, len(call.partition))
	for i, key := range call.partition {
		keys[i] = asKey(s.exprIn(clause{name: name}, key), key.Position())
	}
	s.entries = outer
	s.sizeSlices(d, call)

	bounds := s.newColumns([]value.Field{{Name: "window_start", Type: d.Type}, {Name: "window_end", Type: d.Type}})
	if s.Kept && plan.Events(node) {
		checkStreamTime(node, time, call)
		in := s.layOut(node, entries, keys, call.Pos)
		for _, key := range keys {
			d.Partition = append(d.Partition, in.slot(key))
		}
		machine := in.through(bounds...)
		machine.Machine, s.closings = d, s.closings.With(bounds...)
		return machine, bounds
	}
	if time == nil {
		time = s.retainedTime(node, call)
	}
	p := s.project(node)
	windows := &plan.Expand{Calls: []*expr.Expr{d.Call(p.ref("", time))}, Columns: [][]expr.ColumnID{bounds}}
	partition := p.keys(keys)
	if node = (&plan.Join{Left: p.done(), Right: windows}); d.Slide == nil {
		return s.mergeSessions(node, partition, bounds[0], bounds[1])
	}
	return node, bounds
}

func (s *scope) sizeSlices(d *temporal.Slices, call *sliceCall) {
	period := func(e sql.Expr) *expr.Expr {
		return asPeriod(s.setting(e, call.construct()), call.construct(), e.Position())
	}
	if d.Size = period(call.size); call.Name != "session" {
		d.Slide, d.Offset = d.Size, expr.Const(value.Span{}.Value(), value.Interval.Type())
	}
	if call.slide != nil {
		d.Slide = period(call.slide)
	}
	if call.offset != nil {
		d.Offset = period(call.offset)
	}
	s.checkSizes(d, call.size.Position(), d.Sizes()...)
}

// checkStreamTime fails unless time, if it is given, is when the events happen. Only that says when a window is full.
func checkStreamTime(events plan.Node, time *expr.Expr, call *sliceCall) {
	if time == nil {
		return
	}
	err := sqlerr.New(sqlerr.InvalidColumnReference, "the time of %s must be its stream's time column", call.construct())
	switch scan := plan.Origin(events); {
	case scan == nil:
		err = err.WithHint("Leave the column out, to go by the time at which each event occurs.")
	case scan.Relation.Timing.Slot == 0:
		err = err.WithHint("Make the stream WITH (time = column), or leave the column out to go by arrival.")
	case time.Op != expr.OpColumn || time.Column != scan.Columns[scan.Relation.Timing.Slot]:
		err = err.WithHint("That is %q.", scan.Relation.Columns[scan.Relation.Timing.Slot].Name)
	default:
		return
	}
	panic(raise(err, call.time.Position()))
}

// retainedTime returns when each event of a stream's history happened.
func (s *scope) retainedTime(history plan.Node, call *sliceCall) *expr.Expr {
	scan := plan.Origin(history)
	if scan == nil {
		err := sqlerr.New(sqlerr.SyntaxError, "%s needs a time column here", call.construct())
		panic(raise(err.WithHint("Only the events of a stream have a time of their own."), call.Pos))
	}
	epoch := expr.Const(temporal.Timestamp(0), value.Int8.Type())
	return operator("+", call.Pos, s.plan.Ref(scan.Columns[catalog.EventTimeSlot]), epoch).As(value.TimestampTZ.Type())
}

// mergeSessions gives rows whose own windows overlap the bounds of them all. A row opens a session unless it starts
// before the end of the row before it.
func (s *scope) mergeSessions(node plan.Node, partition []expr.ColumnID, start, end expr.ColumnID) (
	plan.Node, []expr.ColumnID,
) {
	over := func(partition []expr.ColumnID, order []plan.SortKey, name string, call plan.WindowCall) expr.ColumnID {
		call.Column, call.Frame.End.Kind = s.newColumn(name, s.plan.Columns[start].Type), plan.CurrentRow
		node = &plan.Window{Input: node, Partition: partition, Order: order, Calls: []plan.WindowCall{call}}
		return call.Column
	}
	greatest, _ := s.resolveAggregate(&sql.Call{Name: "max"}, []*expr.Expr{s.plan.Ref(start)})
	byTime := []plan.SortKey{{Column: start}}

	previous := s.plan.Ref(over(partition, byTime, "", plan.WindowCall{Name: "lag", Args: []expr.ColumnID{end}}))
	opens := expr.Test(expr.OpOr, expr.Test(expr.OpIsNull, previous), operator(">=", 0, s.plan.Ref(start), previous))
	p := s.project(node)
	opening := p.compute("", when(opens, s.plan.Ref(start)))
	node = p.done()
	first := over(partition, byTime, "window_start", plan.WindowCall{Aggregate: greatest, Args: []expr.ColumnID{opening}})
	session := append(slices.Clip(partition), first)
	last := over(session, nil, "window_end", plan.WindowCall{Aggregate: greatest, Args: []expr.ColumnID{end}})
	return node, []expr.ColumnID{first, last}
}

// perWindow confines to one step whatever takes events in groups that each lie within a window, as all of a window's
// come in one step. It then gives its results as events, and keeps nothing.
func (b *binder) perWindow(n plan.Node) plan.Node {
	if b.closings.Empty() {
		return n
	}
	var keys []expr.ColumnID
	switch n := n.(type) {
	case *plan.Occur, *plan.Temporal:
		return n
	case *plan.Aggregate:
		keys = n.GroupBy
	case *plan.Window:
		keys = n.Partition
	case *plan.Limit:
		keys = n.Partition
	}
	n = plan.MapInputs(n, b.perWindow)
	if !slices.ContainsFunc(keys, b.closings.Without(padded(n)).Has) || !plan.Events(plan.Inputs(n)[0]) {
		return n
	}
	return &plan.Occur{Input: plan.MapInputs(n, func(events plan.Node) plan.Node { return &plan.Instant{Input: events} })}
}

// padded returns the columns that an outer join in n may make NULL, which then stands for many windows.
func padded(n plan.Node) (columns expr.ColumnSet) {
	if j, ok := n.(*plan.Join); ok && j.Kind == plan.FullJoin {
		return plan.Produces(n)
	} else if ok && j.Kind == plan.LeftJoin {
		columns = plan.Produces(j.Right)
	}
	for _, input := range plan.Inputs(n) {
		columns = columns.Union(padded(input))
	}
	return columns
}
