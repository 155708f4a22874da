package flow

import (
	"cmp"
	"math"
	"sort"

	"github.com/tidwall/btree"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// partition is the rows of one partition of a window, in order and by place.
type partition struct {
	name    string
	items   *btree.BTreeG[*item]
	totals  []expr.Accumulator // by call: for a running aggregate, one that holds every row
	changed [][2]*item         // in this step: from the place of the one to that of the other
}

// item is one copy of a row.
type item struct {
	key      string // of the window's order
	row      value.Row
	copy     int
	operands value.Row
	results  value.Row // no row until they have been worked out
}

func (a *item) precedes(b *item) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.copy, b.copy)) < 0
}

// stretch is the places from one up to but not including another.
type stretch struct{ from, to int }

func newPartition(name string, w *plan.Window) *partition {
	p := &partition{name: name, items: btree.NewBTreeGOptions((*item).precedes, btree.Options{NoLocks: true})}
	p.emptyTotals(w)
	return p
}

func (p *partition) at(place int) *item {
	it, _ := p.items.GetAt(place)
	return it
}

// search returns the first place whose item passes a test that all after it pass too.
func (p *partition) search(test func(*item) bool) int {
	return sort.Search(p.items.Len(), func(place int) bool { return test(p.at(place)) })
}

// place returns where an item is, or would be.
func (p *partition) place(it *item) int {
	return p.search(func(other *item) bool { return !other.precedes(it) })
}

// peers returns the places with the same key as the given one.
func (p *partition) peers(place int) stretch {
	key := p.at(place).key
	return stretch{
		p.search(func(it *item) bool { return it.key >= key }),
		p.search(func(it *item) bool { return it.key > key }),
	}
}

// copies returns how many there are of an item's row.
func (p *partition) copies(it item) (n int) {
	it.copy = math.MaxInt
	p.items.Descend(&it, func(last *item) bool {
		if last.row == it.row {
			n = last.copy + 1
		}
		return false
	})
	return n
}

func (p *partition) slice(s stretch) []*item {
	items := make([]*item, 0, s.to-s.from)
	p.items.Ascend(p.at(s.from), func(it *item) bool {
		items = append(items, it)
		return len(items) < cap(items)
	})
	return items
}

func (p *partition) emptyTotals(w *plan.Window) {
	p.totals = make([]expr.Accumulator, len(w.Calls))
	for i, c := range w.Calls {
		if isRunning(c) {
			p.totals[i] = c.Aggregate.Kept()
		}
	}
}

// tally adds copies of a row to the totals.
func (p *partition) tally(w *windower, operands value.Row, copies int) {
	for i, total := range p.totals {
		c := &w.window.Calls[i]
		if total == nil || c.Filter != plan.NoColumn && !operands.Get(int(c.Filter-1)).Bool() {
			continue
		}
		args := make([]value.Value, len(c.Args))
		for j, id := range c.Args {
			args[j] = operands.Get(int(id - 1))
		}
		_ = total.Add(w.env, args, copies) // a kept one fails only in Result
	}
}

// retally makes the totals again, after the evaluator has stopped part of the way through adding to them.
func (p *partition) retally(w *windower) {
	p.emptyTotals(w.window)
	p.items.Scan(func(it *item) bool {
		p.tally(w, it.operands, 1)
		return true
	})
}

// borrow returns the aggregate that the evaluator is to use for a call. A running one starts from the current
// partition's total, which then holds just the rows before those being evaluated. An error spoils only the
// rows that it is the result for, so that it does not matter where evaluation began.
func (w *windower) borrow(c plan.WindowCall, call int) *expr.Aggregate {
	excuse := func(accumulator func() expr.Accumulator) func() expr.Accumulator {
		if accumulator == nil {
			return nil
		}
		return func() expr.Accumulator { return &excused{Accumulator: accumulator(), failure: &w.failures[call]} }
	}
	fn := *c.Aggregate
	if isRunning(c) {
		fn.Kept = func() expr.Accumulator { return w.current.totals[call] }
	}
	fn.Once, fn.Kept = excuse(fn.Once), excuse(fn.Kept)
	return &fn
}

// excused is an accumulator that notes its errors instead of returning them.
type excused struct {
	expr.Accumulator
	broken  error // by a row that it holds
	failure *error
}

func (e *excused) Add(env *expr.Env, args []value.Value, copies int) error {
	if e.broken == nil {
		e.broken = e.Accumulator.Add(env, args, copies)
	}
	return nil
}

func (e *excused) Result(env *expr.Env) (value.Value, error) {
	result, err := e.Accumulator.Result(env)
	if *e.failure = cmp.Or(e.broken, err); *e.failure != nil {
		return value.Null, nil
	}
	return result, nil
}

func (w *windower) failure() error { return cmp.Or(w.failures...) }
