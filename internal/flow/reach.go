package flow

import (
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// reach is how far from a row the calls of a window look. It may overstate.
type reach struct {
	behind, ahead horizon
	running       bool // some call sums all the rows behind, which its partition's total stands in for

	// The calls for which the result of the row before stands in for all the rows behind:
	ranks  []int // those that count them
	firsts []int // those that give the first of them
}

// horizon is the furthest of some distances in one direction.
type horizon struct {
	rows   int
	groups int             // of peers, the row's own being the first
	edges  []expr.ColumnID // operands that hold a value of the sort key
	order  direction       // of that key
}

// whole is a distance that no partition is as long as.
const whole = math.MaxInt32

func isRanking(c plan.WindowCall) bool {
	return c.Aggregate == nil && (c.Name == "row_number" || c.Name == "rank" || c.Name == "dense_rank")
}

func isRunning(c plan.WindowCall) bool {
	return c.Aggregate != nil && c.Aggregate.Kept != nil && isCumulative(c.Frame)
}

// isCumulative reports whether a frame is all the rows as far as the current one, as the default frame is.
func isCumulative(f plan.Frame) bool {
	return f.Start.Kind == plan.UnboundedPreceding && f.End.Kind == plan.CurrentRow && f.Exclude == plan.ExcludeNothing
}

func (r *reach) include(c plan.WindowCall, call int, w *windowing) {
	switch {
	case isRanking(c):
		r.ranks, r.behind.rows = append(r.ranks, call), max(r.behind.rows, 1)
		if c.Name != "row_number" {
			r.behind.groups = max(r.behind.groups, 2)
		}
	case isRunning(c):
		r.running = true
		r.ahead.includeBound(c.Frame, c.Frame.End, plan.Following, w)
	case c.Name == "first_value" && isCumulative(c.Frame):
		r.firsts, r.behind.rows = append(r.firsts, call), max(r.behind.rows, 1)
	case c.Name == "last_value" && isCumulative(c.Frame):
		r.ahead.includeBound(c.Frame, c.Frame.End, plan.Following, w)
	case c.Aggregate != nil || c.Name == "first_value" || c.Name == "last_value":
		r.behind.includeBound(c.Frame, c.Frame.Start, plan.Preceding, w)
		r.ahead.includeBound(c.Frame, c.Frame.End, plan.Following, w)
	case c.Name == "lag" || c.Name == "lead":
		r.includeNeighbour(c, w)
	default:
		r.behind.rows, r.ahead.rows = whole, whole
	}
}

func (r *reach) includeNeighbour(c plan.WindowCall, w *windowing) {
	distance := count(1)
	if len(c.Args) > 1 {
		distance = w.operand(c.Args[1])
	}
	n := int(distance.Value.Int())
	if distance.Op != expr.OpConst {
		r.behind.rows, r.ahead.rows = whole, whole
	} else if (c.Name == "lag") == (n > 0) {
		r.behind.rows = max(r.behind.rows, n, -n)
	} else {
		r.ahead.rows = max(r.ahead.rows, n, -n)
	}
}

// includeBound takes in one end of a frame, which lies in h's direction if it is of the outward kind.
func (h *horizon) includeBound(f plan.Frame, b plan.FrameBound, outward plan.BoundKind, w *windowing) {
	if f.Unit != plan.RowsUnit || f.Exclude != plan.ExcludeNothing {
		h.groups = max(h.groups, 1)
	}
	switch {
	case b.Kind == plan.UnboundedPreceding || b.Kind == plan.UnboundedFollowing,
		b.Offset != nil && b.Offset.Op != expr.OpConst:
		h.rows = whole
	case b.Kind != outward:
	case f.Unit == plan.RowsUnit:
		h.rows = max(h.rows, int(min(b.Offset.Value.Int(), whole)))
	case f.Unit == plan.GroupsUnit:
		h.groups = max(h.groups, int(min(b.Offset.Value.Int(), whole))+1)
	default:
		h.edges, h.order = append(h.edges, b.Edge), direction{w.window.Order[0].Descending, w.window.Order[0].NullsFirst}
	}
}

// affected returns the rows whose results may change when rows come or go in a stretch, which is empty if
// they have all gone.
func (r *reach) affected(p *partition, s stretch) stretch {
	first, last := max(s.from-1, 0), min(s.to, p.items.Len()-1)
	s = stretch{r.ahead.back(p, first), r.behind.forward(p, last)}
	for _, edge := range r.ahead.edges {
		key := p.at(first).key
		s.from = min(s.from, p.search(func(it *item) bool { return r.ahead.keyAt(it, edge) >= key }))
	}
	for _, edge := range r.behind.edges {
		key := p.at(last).key
		s.to = max(s.to, p.search(func(it *item) bool { return r.behind.keyAt(it, edge) > key }))
	}
	if r.running {
		s.to = p.items.Len()
	}
	return s
}

// needed returns the rows that it takes to work out those of a stretch.
func (r *reach) needed(p *partition, s stretch) stretch {
	first, last := p.at(s.from), p.at(s.to-1)
	s = stretch{r.behind.back(p, s.from), r.ahead.forward(p, s.to-1)}
	for _, edge := range r.behind.edges {
		key := r.behind.keyAt(first, edge)
		s.from = min(s.from, p.search(func(it *item) bool { return it.key >= key }))
	}
	for _, edge := range r.ahead.edges {
		key := r.ahead.keyAt(last, edge)
		s.to = max(s.to, p.search(func(it *item) bool { return it.key > key }))
	}
	return s
}

func (h *horizon) keyAt(it *item, edge expr.ColumnID) string {
	return string(h.order.appendKey(nil, it.operands.Get(int(edge-1))))
}

// back returns the first place that is within h's rows or groups before a place.
func (h *horizon) back(p *partition, place int) int {
	from := place + 1
	for groups := h.groups; groups > 0 && from > 0; groups-- {
		from = p.peers(from - 1).from
	}
	return max(min(from, place-h.rows), 0)
}

// forward returns the end of the places that are within h's rows or groups after a place.
func (h *horizon) forward(p *partition, place int) int {
	to := place
	for groups := h.groups; groups > 0 && to < p.items.Len(); groups-- {
		to = p.peers(to).to
	}
	return min(max(to, place+1+h.rows), p.items.Len())
}
