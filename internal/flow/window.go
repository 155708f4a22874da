package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
	"github.com/heddledb/heddle/internal/window"
)

// windowing pairs each row with the results of window calls, and their fault.
//
//	Δwindow(A) = Σ over the rows within reach of a change: new row − old row
//
// State: each partition in order, with its rows' operands and results. Cost: the rows within reach (see
// reach.go), which for lag, lead, ranks, running totals and sliding frames is about those whose results change.
type windowing struct {
	window    *plan.Window // its column n is the nth operand, from 1
	operands  []*expr.Expr
	partition []*expr.Expr
}

func (w *windowing) operand(id expr.ColumnID) *expr.Expr { return w.operands[id-1] }

func (w *windowing) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Window by %d, order %v", len(w.partition), w.window.Order)
	for _, c := range w.window.Calls {
		name, f := c.Name, c.Frame
		if c.Aggregate != nil {
			name = c.Aggregate.Name
		}
		fmt.Fprintf(&text, ", %s%v frame %d", name, c.Args, []int{
			int(f.Unit), int(f.Start.Kind), int(f.Start.Edge), int(f.End.Kind), int(f.End.Edge), int(f.Exclude), int(c.Filter),
		})
	}
	return text.String()
}

func (w *windowing) visit(f func(**expr.Expr)) {
	visitAll(w.partition, f)
	visitAll(w.operands, f)
	w.visitOffsets(f)
}

func (w *windowing) visitOffsets(f func(**expr.Expr)) {
	for i := range w.window.Calls {
		frame := &w.window.Calls[i].Frame
		f(&frame.Start.Offset)
		f(&frame.End.Offset)
	}
}

func (w *windowing) start(_ *Graph, _ *node, s *spec) operator {
	op := &windower{
		windowing: w, env: s.newEnv(), keyer: newKeyer(ascending(w.partition), s.setting),
		values: newTuple(w.operands), project: newProjection(s.outputs),
	}
	evaluated := &plan.Window{Order: w.window.Order, Calls: slices.Clone(w.window.Calls)}
	for i := range evaluated.Calls {
		c := &evaluated.Calls[i]
		op.reach.include(*c, i, w)
		if c.Aggregate != nil {
			c.Aggregate = op.borrow(*c, i)
		}
	}
	layout := make([]expr.ColumnID, len(w.operands))
	for i := range layout {
		layout[i] = expr.ColumnID(i + 1)
	}
	op.evaluator = window.New(evaluated, layout, func(e *expr.Expr) expr.Eval { return expr.Compile(e, nil) }, window.Kept)
	op.failures = make([]error, len(evaluated.Calls))
	return op
}

type windower struct {
	*windowing
	env       *expr.Env
	keyer     keyer
	values    tuple
	project   projection
	reach     reach
	evaluator *window.Evaluator

	partitions map[string]*partition
	touched    []*partition
	rows       int

	current  *partition // that the evaluator is running over
	failures []error    // of each aggregate's latest result
}

func (*windower) isConsumed() {}

// itemBytes is about what a row takes in a partition.
const itemBytes = 192

func (w *windower) memoryBytes() int { return w.rows * itemBytes }

func (w *windower) step(in inbox, out *output) {
	for changes := in[0]; len(changes) > 0; changes = changes[1:] {
		if w.replace(changes, out) {
			changes = changes[1:]
		} else {
			w.apply(changes[0], out)
		}
	}
	for _, p := range w.touched {
		w.refresh(p, out)
	}
	w.touched = recycle(w.touched)
}

func (w *windower) read(v *view, r *reading, yield func(table.Change) bool) bool {
	w.partitions, w.touched, w.rows = map[string]*partition{}, nil, 0
	var out output
	if !v.inputs[0].read(r, func(c table.Change) bool { w.apply(c, &out); return true }) {
		return false
	}
	for _, p := range w.touched {
		p.changed, out.changes = nil, out.changes[:0]
		w.evaluate(p, stretch{0, p.items.Len()}, &out)
		for _, c := range out.changes {
			if !r.proceed() || !yield(c) {
				return false
			}
		}
	}
	w.touched = nil
	return true
}

// locate returns the partition of a row, and an item for it.
func (w *windower) locate(row value.Row) (*partition, item) {
	name := w.keyer.prefix(row, len(w.partition))
	p := w.partitions[string(name)]
	if p == nil {
		p = newPartition(string(name), w.window)
		w.partitions[p.name] = p
	}
	setRow(w.env, 0, row)
	operands, _ := w.values.pack(w.env) // what can fail is stored in the row beforehand
	key := make([]byte, 0, 32)
	for _, k := range w.window.Order {
		key = direction{k.Descending, k.NullsFirst}.appendKey(key, operands.Get(int(k.Column-1)))
	}
	return p, item{key: string(key), row: row, operands: operands}
}

// apply adds copies of a row with no results yet, or takes some away.
func (w *windower) apply(c table.Change, out *output) {
	p, it := w.locate(c.Row)
	if len(p.changed) == 0 {
		w.touched = append(w.touched, p)
	}
	it.copy = p.copies(it)
	for range c.Weight {
		p.items.Set(&item{it.key, it.row, it.copy, it.operands, ""})
		it.copy++
	}
	for range -c.Weight {
		it.copy--
		if gone, _ := p.items.Delete(&it); gone.results != "" {
			w.emit(gone, -1, out)
		}
	}
	if c.Weight > 0 {
		first := it
		first.copy -= c.Weight
		p.changed = append(p.changed, [2]*item{&first, &it})
	} else {
		p.changed = append(p.changed, [2]*item{&it, &it})
	}
	w.rows += c.Weight
	p.tally(w, it.operands, c.Weight)
}

// replace recognizes an update, in the first two changes, that alters neither a row's operands nor its
// place. It hands the results on, and no other row is touched.
func (w *windower) replace(changes []table.Change, out *output) bool {
	if len(changes) < 2 || changes[0].Weight != -1 || changes[1].Weight != 1 {
		return false
	}
	p, before := w.locate(changes[0].Row)
	q, after := w.locate(changes[1].Row)
	if p != q || before.operands != after.operands || len(p.changed) > 0 {
		return false
	}
	place := p.place(&before)
	if p.peers(place) != (stretch{place, place + 1}) {
		return false
	}
	it := p.at(place)
	w.emit(it, -1, out)
	it.key, it.row = after.key, after.row
	w.emit(it, 1, out)
	return true
}

func (w *windower) emit(it *item, weight int, out *output) {
	setRow(w.env, 0, it.row)
	setRow(w.env, 1, it.results)
	row, _ := w.project.row(w.env) // it only picks slots
	out.add(row, weight)
}
