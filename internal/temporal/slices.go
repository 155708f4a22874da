package temporal

import (
	"fmt"
	"iter"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// MaxOverlap bounds the windows of HOP that a row is in, as it is given once for each. It allows an hour by the second.
const MaxOverlap = 3600

// Slices is SQL's TUMBLE, HOP and SESSION. When the time reaches the end of a window, the events in it are given again
// in one step, each after the window's start and end. A window includes its start and not its end.
type Slices struct {
	// Size is the length of a window, or the gap that ends a session. Windows start each Slide, at Offset from 1970.
	// Sessions have neither. All three are as Micros takes them, but Offset may be negative.
	Size, Slide, Offset *expr.Expr
	Partition           []int      // each has its own sessions
	Type                value.Type // of the start and the end: a timestamp, or a bigint of milliseconds
}

func (d *Slices) String() string {
	if d.Slide == nil {
		return fmt.Sprintf("Sessions of %s with gaps of %s, for each of slots %v",
			d.Type, expr.Format(d.Size, nil), d.Partition)
	}
	return fmt.Sprintf("Windows of %s, %s long, every %s, offset by %s",
		d.Type, expr.Format(d.Size, nil), expr.Format(d.Slide, nil), expr.Format(d.Offset, nil))
}

// Traits lets windows of any sizes take over the events that others have not finished with.
func (d *Slices) Traits() Traits {
	if d.Slide == nil {
		return Traits{Kin: fmt.Sprintf("Sessions for each of slots %v", d.Partition), Events: true, Recalls: true}
	}
	return Traits{Kin: "Windows", Events: true, Recalls: true}
}

// Sizes returns Size, and Slide and Offset if it has them.
func (d *Slices) Sizes() []*expr.Expr {
	if d.Slide == nil {
		return []*expr.Expr{d.Size}
	}
	return []*expr.Expr{d.Size, d.Slide, d.Offset}
}

// New returns a machine that has no open window.
func (d *Slices) New(s Setting) (_ Machine, err error) {
	sizes := d.Sizes()
	values := make([]value.Value, len(sizes))
	for i, size := range sizes {
		if values[i], err = s.Constant(size); err != nil {
			return nil, err
		}
	}
	switch g, err := newGrid(d.Type, sizes, values); {
	case err != nil:
		return nil, err
	case d.Slide == nil:
		return &sessionMachine{framer: framer{grid: g}, shelf: s.Shelf, partition: d.Partition, open: map[string]*session{}}, nil
	default:
		return &hopMachine{framer: framer{grid: g}, shelf: s.Shelf, closed: noMark, due: Never}, nil
	}
}

// Call returns a call that gives the start and the end of each window that a time is in. For sessions it gives the
// one that the time would have alone.
func (d *Slices) Call(time *expr.Expr) *expr.Expr {
	args := append([]*expr.Expr{time}, d.Sizes()...)
	return &expr.Expr{Op: expr.OpCall, Type: value.Record.Type(), Func: windowsOf, Args: args}
}

var windowsOf = &expr.Func{
	Name: "windows_of",
	Expand: func(_ *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
		g, err := newGrid(call.Args[0].Type, call.Args[1:], args[1:])
		if err != nil || args[0].IsNull() {
			return err
		}
		at := TimeOf(args[0], g.t)
		if g.value(at) != args[0] {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "a time is too far from 1970 to be in any window")
		}
		if g.slide == 0 {
			return yield([]value.Value{args[0], g.value(at + g.size)})
		}
		for end := g.endAfter(at); end-g.size <= at && err == nil; end += g.slide {
			err = yield([]value.Value{g.value(end - g.size), g.value(end)})
		}
		return err
	},
}

// grid is Slices with its sizes worked out.
type grid struct {
	size, slide, offset int64
	t                   value.Type
}

func newGrid(t value.Type, sizes []*expr.Expr, values []value.Value) (g grid, err error) {
	g.t = t
	if g.size, err = g.length(values[0], sizes[0].Type, "the length of a window"); err != nil || len(sizes) == 1 {
		return g, err
	}
	if g.slide, err = g.length(values[1], sizes[1].Type, "the slide of a window"); err != nil {
		return g, err
	}
	if overlap := (g.size + g.slide - 1) / g.slide; overlap > MaxOverlap {
		return g, sqlerr.New(sqlerr.ProgramLimitExceeded, "HOP would put each row in %d windows, and the limit is %d",
			overlap, MaxOverlap).WithHint("Slide by more at a time, or use #time, which slides with every event.")
	}
	offset, sign := magnitude(values[2], sizes[2].Type)
	g.offset, err = g.micros(offset, sizes[2].Type, "the offset of a window")
	g.offset *= sign
	return g, err
}

// magnitude returns a period without its sign, and the sign.
func magnitude(v value.Value, t value.Type) (value.Value, int64) {
	switch {
	case v.IsNull():
	case !t.Is(value.Interval) && v.Float() < 0:
		return value.Float(-v.Float()), -1
	case t.Is(value.Interval) && value.Compare(v, value.Span{}.Value()) < 0:
		if span, err := v.Span().Negate(); err == nil {
			return span.Value(), -1
		}
	}
	return v, 1
}

func (g *grid) length(v value.Value, t value.Type, what string) (int64, error) {
	micros, err := g.micros(v, t, what)
	if err == nil && micros == 0 {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "%s must be longer than zero", what)
	}
	return micros, err
}

func (g *grid) micros(v value.Value, t value.Type, what string) (int64, error) {
	micros, err := Micros(v, t, what)
	if err == nil && g.t.Is(value.Int8) && micros%1000 != 0 {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "%s must be whole milliseconds, as its times are", what)
	}
	return micros, err
}

// endAfter returns the first end of a window that is later than a time.
func (g *grid) endAfter(at int64) int64 { return floorTo(at, g.slide, g.offset+g.size) + g.slide }

// value undoes TimeOf.
func (g *grid) value(at int64) value.Value {
	if g.t.Is(value.Int8) {
		return value.Int(at / 1000)
	}
	return Timestamp(at)
}

// framer makes the rows that a machine gives. Nearly all are done with in their step.
type framer struct {
	grid
	builder value.Builder
	arena   value.Arena
}

// framed returns a row after the start and the end of its window.
func (f *framer) framed(start, end int64, row value.Row) value.Row {
	f.builder.Begin(2 + row.Len())
	f.builder.Add(f.value(start))
	f.builder.Add(f.value(end))
	f.builder.Copy(row, 0, row.Len())
	return f.builder.RowIn(&f.arena)
}

// savedRows gives some first rows, and then a (time, row) for each row of some queues, which must be snapshots.
func savedRows(first []value.Row, queues ...*rowQueue) iter.Seq[value.Row] {
	return func(yield func(value.Row) bool) {
		for _, row := range first {
			if !yield(row) {
				return
			}
		}
		for _, q := range queues {
			for at, row := range q.all() {
				if !yield(value.Pack(value.Int(at), value.List(row))) {
					return
				}
			}
		}
	}
}
