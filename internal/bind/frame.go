package bind

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// rangeTypes has, for each type of sort key that RANGE can take an offset from, the type that the key is
// moved in and the type of the offset. The first is wide enough not to overflow or wrap where that can be had.
var rangeTypes = map[value.Base]struct{ key, offset value.Base }{
	value.Int2:        {value.Int8, value.Int8},
	value.Int4:        {value.Int8, value.Int8},
	value.Int8:        {value.Numeric, value.Int8},
	value.Numeric:     {value.Numeric, value.Numeric},
	value.Float4:      {value.Float8, value.Float8},
	value.Float8:      {value.Float8, value.Float8},
	value.Date:        {value.Timestamp, value.Interval},
	value.Time:        {value.Interval, value.Interval},
	value.Timestamp:   {value.Timestamp, value.Interval},
	value.TimestampTZ: {value.TimestampTZ, value.Interval},
	value.Interval:    {value.Interval, value.Interval},
}

// frame binds the frame, which may be nil, of a window whose ordering is bound. The constants that describe a
// frame have the same values in a plan as in a syntax tree.
func (s *scope) frame(f *sql.Frame, w *window) {
	if f == nil {
		w.frame.End.Kind = plan.CurrentRow
		return
	}
	if f.Mode == sql.GroupsFrame && w.order == nil {
		fail(f.Pos, sqlerr.WindowingError, "GROUPS mode requires an ORDER BY clause")
	}
	w.frame = plan.Frame{Unit: plan.FrameUnit(f.Mode), Exclude: plan.Exclusion(f.Exclude)}
	order := append([]sortKey(nil), w.order...)
	bind := func(b sql.FrameBound) (bound plan.FrameBound, edge *expr.Expr) {
		bound.Kind = plan.BoundKind(b.Kind)
		if f.Mode != sql.RangeFrame {
			bound.Offset = s.rowCount("ROWS or GROUPS", b.Offset)
		} else if b.Offset != nil {
			if len(order) != 1 {
				fail(f.Pos, sqlerr.WindowingError,
					"RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
			}
			w.order[0].expr, bound.Offset, edge = s.rangeBound(order[0], b)
		}
		return bound, edge
	}
	w.frame.Start, w.edges[0] = bind(f.Start)
	w.frame.End, w.edges[1] = bind(f.End)
}

// rangeBound returns a sort key in the type that it is moved in, the offset, and the key so moved.
func (s *scope) rangeBound(order sortKey, b sql.FrameBound) (key, offset, edge *expr.Expr) {
	at, t := b.Offset.Position(), order.expr.Type
	types, ok := rangeTypes[t.Base]
	if !ok || t.Array {
		panic(raise(sqlerr.Unsupported("RANGE with offset PRECEDING/FOLLOWING for column type %s", t), at))
	}
	written := s.fixed("RANGE", b.Offset)
	offset, err := function.Cast(written, types.offset.Type(), function.Implicit)
	if err != nil && !written.Type.Is(value.Unknown) {
		err = sqlerr.Unsupported("RANGE with offset PRECEDING/FOLLOWING for column type %s and offset type %s",
			t, written.Type)
	}
	check(err, at)
	op := "+"
	if (b.Kind == sql.Preceding) != order.descending {
		op = "-"
	}
	key = cast(order.expr, types.key.Type(), function.Explicit, at)
	return key, offset, operator(op, at, key, offset)
}
