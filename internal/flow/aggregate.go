package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// aggregation gives a row for each group: its keys, their fault, and each call's result and fault.
//
//	Δaggregate(A) = Σ over the groups that ΔA touches: new row − old row
//
// State: for each group, its row and an accumulator for each call. Cost: constant for each change, or
// logarithmic for min, max and the like. A call whose order matters is worked out again from its group's values.
type aggregation struct {
	keys   []*expr.Expr
	calls  []aggregateCall
	scalar bool // the one group has a row even while it is empty

	ofEvents bool // it takes events and gives events, so a group lasts for one step
}

type aggregateCall struct {
	fn       *expr.Aggregate
	args     []*expr.Expr
	filter   *expr.Expr // may be nil
	distinct bool
	order    []part // if fn has no kept form
}

// countsRows reports whether c is a plain count(*), which needs no accumulator: a group knows its size.
func (c *aggregateCall) countsRows() bool {
	return len(c.args) == 0 && c.filter == nil && !c.distinct && c.fn.Name == "count"
}

func (a *aggregation) String() string {
	text := fmt.Sprintf("Aggregate by %d", len(a.keys))
	if a.scalar {
		text = "Aggregate"
	} else if a.ofEvents {
		text += " of events"
	}
	for _, c := range a.calls {
		text += fmt.Sprintf(", %s/%d", c.fn.Name, len(c.args))
		if c.distinct {
			text += " distinct"
		}
		if len(c.order) > 0 {
			text += fmt.Sprint(" ", directionsOf(c.order))
		}
	}
	return text
}

func (a *aggregation) visit(f func(**expr.Expr)) {
	visitAll(a.keys, f)
	for i := range a.calls {
		c := &a.calls[i]
		visitAll(c.args, f)
		visitParts(c.order, f)
		f(&c.filter)
	}
}

func (a *aggregation) start(g *Graph, _ *node, s *spec) operator {
	op := &aggregator{private: s.private}
	op.folder, op.code = borrow(g, s, func() *folder { return newFolder(a, s.setting) })
	return op
}

type aggregator struct {
	*folder
	groups
	code *code

	// No index follows one that is private. It is loaded like a machine, and its rows are copied from then on.
	private, loaded bool
}

func (*aggregator) isConsumed() {}

func (a *aggregator) borrowed() *code { return a.code }

// groupBytes and accumulatorBytes are about what a group takes, and each call in it.
const groupBytes, accumulatorBytes = 120, 64

func (a *aggregator) memoryBytes() int {
	return a.count * (groupBytes + len(a.calls)*accumulatorBytes)
}

func (a *aggregator) step(in inbox, out *output) {
	a.loaded = a.private
	for _, c := range in[0] {
		a.add(&a.groups, c)
	}
	if a.flush(&a.groups, out.take); a.ofEvents {
		a.groups = groups{}
	}
}

func (a *aggregator) load(v *view, r *reading) {
	if a.private {
		a.read(v, r, func(table.Change) bool { return true })
		v.rows = a.list()
	}
}

func (a *aggregator) read(v *view, r *reading, yield func(table.Change) bool) bool {
	if v.rows != nil {
		return v.scan(r, yield)
	}
	f := newFolder(a.aggregation, a.setting) // the one that is borrowed is for steps
	if a.groups = (groups{}); a.scalar {
		a.only.accumulators = f.newAccumulators()
		f.touch(&a.only, 0)
	}
	return v.inputs[0].read(r, func(c table.Change) bool { f.add(&a.groups, c); return true }) &&
		f.flush(&a.groups, func(c table.Change) bool { return r.proceed() && yield(c) })
}

// folder folds rows into groups, for one goroutine at a time.
type folder struct {
	*aggregation
	setting setting
	env     *expr.Env
	by      tuple
	folded  []foldedCall // those that have accumulators
	filters []filter     // each once, however many calls have it

	touched  []touch
	spelling []value.Value // of the keys at hand, and their fault
	values   []value.Value
	key      []byte
}

type foldedCall struct {
	*aggregateCall
	operands tuple
	place    int // of its filter among the folder's, or -1
}

// filter is a test, and what it says of the row at hand.
type filter struct {
	test   test
	wanted bool
	err    error
}

// touch is a group that has changed, and the row that was last given for it.
type touch struct {
	*group
	hash  uint64
	given value.Row
}

func newFolder(a *aggregation, s setting) *folder {
	f := &folder{aggregation: a, setting: s, env: s.newEnv(), by: newTuple(a.keys)}
	var filters []*expr.Expr
	for i, c := range a.calls {
		if c.countsRows() {
			continue
		}
		call := foldedCall{&a.calls[i], newTuple(slices.Concat(c.args, exprsOf(c.order))), -1}
		if c.filter != nil {
			if call.place = indexOf(filters, c.filter); call.place < 0 {
				call.place, filters = len(filters), append(filters, c.filter)
				f.filters = append(f.filters, filter{test: compileTest(c.filter)})
			}
		}
		f.folded = append(f.folded, call)
	}
	return f
}

func (f *folder) newAccumulators() []expr.Accumulator {
	list := make([]expr.Accumulator, len(f.folded))
	for i, c := range f.folded {
		list[i] = c.newAccumulator()
	}
	return list
}

func (f *folder) touch(g *group, hash uint64) {
	if !g.touched {
		g.touched, f.touched = true, append(f.touched, touch{g, hash, g.row})
	}
}

// groupOf returns the group of the row at hand, with that counted in.
func (f *folder) groupOf(all *groups, weight int) *group {
	if f.scalar {
		f.touch(&all.only, 0)
		all.only.rows += weight
		return &all.only
	}
	fault := expr.FaultValue(f.by.evaluate(f.env))
	f.spelling = append(append(f.spelling[:0], f.by.values...), fault)
	f.key = appendKeys(f.key[:0], f.spelling)
	hash := hashOf(f.key)
	g, alike := all.find(hash, f.key, f.spelling)
	if g == nil {
		g, alike = &group{accumulators: f.newAccumulators()}, true
		f.touch(g, hash)
		g.row = value.Pack(f.spelling...)
		all.insert(hash, g)
	}
	f.touch(g, hash)
	g.count(f.spelling, alike, weight)
	return g
}

func (f *folder) add(all *groups, c table.Change) {
	setRow(f.env, 0, c.Row)
	g := f.groupOf(all, c.Weight)
	for i := range f.filters {
		f.filters[i].wanted, f.filters[i].err = f.filters[i].test(f.env)
	}
	for i := range f.folded {
		call, wanted, err := &f.folded[i], true, error(nil)
		if call.place >= 0 {
			wanted, err = f.filters[call.place].wanted, f.filters[call.place].err
		}
		if wanted {
			if err = call.operands.evaluate(f.env); err == nil {
				err = g.accumulators[i].Add(f.env, call.operands.values, c.Weight)
			}
		}
		if err != nil {
			g.fail(i, err, c.Weight)
		}
	}
}

// flush yields the changes to the rows of the groups that have been touched.
func (f *folder) flush(all *groups, yield func(table.Change) bool) bool {
	more := true
	for _, t := range f.touched {
		switch t.touched = false; {
		case f.scalar:
			t.row = f.rowOf(t.group)
		case t.rows > 0:
			t.row = f.rowOf(t.group)
			all.renewed(t.hash, t.group)
		default:
			all.remove(t.hash, t.group)
			t.row = ""
		}
		if more && t.given != t.row {
			more = (t.given == "" || yield(table.Change{Row: t.given, Weight: -1})) &&
				(t.row == "" || yield(table.Change{Row: t.row, Weight: 1}))
		}
	}
	f.touched = reuse(f.touched)
	return more
}

func (f *folder) rowOf(g *group) value.Row {
	if f.scalar {
		f.values = append(f.values[:0], value.Null)
	} else {
		f.values = g.spelling(f.values[:0], len(f.keys))
	}
	folded := 0
	for i := range f.calls {
		result, fault := value.Int(int64(g.rows)), value.Null
		if !f.calls[i].countsRows() {
			result, fault = g.result(folded, f.env)
			folded++
		}
		f.values = append(f.values, result, fault)
	}
	return value.Pack(f.values...)
}
