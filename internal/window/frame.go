package window

import (
	"slices"
	"sort"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// frame finds the rows that a call sees.
type frame struct {
	unit       plan.FrameUnit
	start, end bound
	exclude    plan.Exclusion
}

type bound struct {
	plan.FrameBound
	name     string // in errors
	past     int    // 1 for the end, which lies just past the row or group that it names
	edge     int    // the slot of Edge
	offset   expr.Eval
	distance int // in rows or groups from the current one, negative if before it
}

// extent is a frame's rows, in order: those before what is excluded, the current row if EXCLUDE TIES
// leaves it, and those after. No span's ends move back from one row to the next, as a rule.
type extent [3]span

func (e extent) len() int { return e[0].len() + e[1].len() + e[2].len() }

func newFrame(f plan.Frame, layout []expr.ColumnID, compile func(*expr.Expr) expr.Eval) frame {
	newBound := func(b plan.FrameBound, name string, past int) bound {
		result := bound{FrameBound: b, name: name, past: past, edge: slices.Index(layout, b.Edge)}
		if b.Offset != nil {
			result.offset = compile(b.Offset)
		}
		return result
	}
	return frame{f.Unit, newBound(f.Start, "starting", 0), newBound(f.End, "ending", 1), f.Exclude}
}

func (f *frame) begin(p *partition) error {
	if err := f.start.measure(p, f.unit); err != nil {
		return err
	}
	return f.end.measure(p, f.unit)
}

func (b *bound) measure(p *partition, unit plan.FrameUnit) error {
	if b.offset == nil {
		return nil
	}
	offset, err := b.offset(p.env)
	switch {
	case err != nil:
		return err
	case offset.IsNull():
		return sqlerr.New(sqlerr.NullValueNotAllowed, "frame %s offset must not be null", b.name)
	case unit == plan.RangeUnit:
		return checkRangeOffset(offset, b.Offset.Type, p)
	case offset.Int() < 0:
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame %s offset must not be negative", b.name)
	}
	if b.distance = int(min(offset.Int(), int64(len(p.rows)))); b.Kind == plan.Preceding {
		b.distance = -b.distance
	}
	return nil
}

func checkRangeOffset(offset value.Value, t value.Type, p *partition) error {
	zero, err := value.ParseText("0", t.Plain(), p.env.Zone)
	if err == nil && value.Compare(offset, zero) < 0 {
		return sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "invalid preceding or following size in window function")
	}
	return err
}

// extent returns the frame of the current row.
func (f *frame) extent(p *partition) extent {
	from := f.start.place(p, f.unit)
	to := max(from, f.end.place(p, f.unit))
	if f.exclude == plan.ExcludeNothing {
		return extent{{from, to}}
	}
	within := func(s span) span { return span{min(max(s.from, from), to), min(max(s.to, from), to)} }
	self := within(span{p.row, p.row + 1})
	if f.exclude == plan.ExcludeCurrentRow {
		return extent{{from, self.from}, {}, {self.to, to}}
	}
	if f.exclude == plan.ExcludeGroup {
		self = span{}
	}
	peers := within(p.peers())
	return extent{{from, peers.from}, self, {peers.to, to}}
}

func (b *bound) place(p *partition, unit plan.FrameUnit) int {
	switch {
	case b.Kind == plan.UnboundedPreceding:
		return 0
	case b.Kind == plan.UnboundedFollowing:
		return len(p.rows)
	case unit == plan.RowsUnit:
		return min(max(p.row+b.distance+b.past, 0), len(p.rows))
	case unit == plan.GroupsUnit || b.Kind == plan.CurrentRow:
		return p.starts[min(max(p.group+b.distance+b.past, 0), len(p.starts)-1)]
	}
	// The edge of a NULL key is NULL, which finds that row's peers.
	key, edge := p.order[0], p.current(b.edge)
	return sort.Search(len(p.rows), func(i int) bool {
		order := key.compare(p.rows[i].Get(key.slot), edge)
		return order > 0 || order == 0 && b.past == 0
	})
}
