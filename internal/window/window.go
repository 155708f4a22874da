// Package window owns window functions and their frames, over one partition that its caller has sorted.
// It keeps no rows between partitions, and knows nothing of where they come from.
package window

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Mode says which accumulators an aggregate is worked out with.
type Mode uint8

// The modes.
const (
	Once Mode = iota // those that match PostgreSQL, unless that would cost more than O(n log n)
	Kept             // those whose result does not depend on the order of rows, where there are any
)

// Evaluator works out the calls of one plan.Window. One goroutine uses it at a time.
type Evaluator struct {
	partition partition
	calls     []call
	results   []value.Value
}

// call gives one call's result at the partition's current row.
type call interface {
	// begin is called before the first row of each partition.
	begin(p *partition) error
	result(p *partition) (value.Value, error)
}

// New returns the evaluator of n's calls over rows that hold the columns of layout, in that order. They
// must include all that n reads by ID, except its Partition. Compile is given the offsets of frames.
func New(n *plan.Window, layout []expr.ColumnID, compile func(*expr.Expr) expr.Eval, mode Mode) *Evaluator {
	w := &Evaluator{results: make([]value.Value, len(n.Calls))}
	for _, key := range n.Order {
		w.partition.order = append(w.partition.order, sortKey{slices.Index(layout, key.Column), key})
	}
	for _, c := range n.Calls {
		args := make([]int, len(c.Args))
		for i, id := range c.Args {
			args[i] = slices.Index(layout, id)
		}
		f := newFrame(c.Frame, layout, compile)
		if c.Aggregate != nil {
			w.calls = append(w.calls, newAggregate(c.Aggregate, f, args, slices.Index(layout, c.Filter), mode))
		} else {
			w.calls = append(w.calls, &function{frame: f, args: args, at: functions[c.Name]})
		}
	}
	return w
}

// Run passes yield the place of each row of a partition, in order, and the calls' results for it in a
// slice that is reused. The rows are sorted by the window's Order. Run stops at the first error.
func (w *Evaluator) Run(env *expr.Env, rows []value.Row, yield func(row int, results []value.Value) error) error {
	p := &w.partition
	p.load(env, rows)
	defer p.load(nil, nil)
	for _, c := range w.calls {
		if err := c.begin(p); err != nil {
			return err
		}
	}
	for ; p.row < len(rows); p.advance() {
		for i, c := range w.calls {
			var err error
			if w.results[i], err = c.result(p); err != nil {
				return err
			}
		}
		if err := yield(p.row, w.results); err != nil {
			return err
		}
	}
	return nil
}

// partition is sorted rows, their groups of peers, and a current row.
type partition struct {
	order []sortKey

	env        *expr.Env
	rows       []value.Row
	starts     []int // of each group, and then the number of rows
	row, group int
}

type sortKey struct {
	slot int
	plan.SortKey
}

// span is the rows from one place up to but not including another.
type span struct{ from, to int }

func (s span) len() int { return max(s.to-s.from, 0) }

func (p *partition) load(env *expr.Env, rows []value.Row) {
	p.env, p.rows, p.starts, p.row, p.group = env, rows, p.starts[:0], 0, 0
	for i := range rows {
		if i == 0 || !p.arePeers(rows[i-1], rows[i]) {
			p.starts = append(p.starts, i)
		}
	}
	p.starts = append(p.starts, len(rows))
}

func (p *partition) arePeers(a, b value.Row) bool {
	return !slices.ContainsFunc(p.order, func(key sortKey) bool {
		return key.compare(a.Get(key.slot), b.Get(key.slot)) != 0
	})
}

func (p *partition) advance() {
	if p.row++; p.row == p.starts[p.group+1] {
		p.group++
	}
}

func (p *partition) peers() span { return span{p.starts[p.group], p.starts[p.group+1]} }

func (p *partition) current(slot int) value.Value { return p.rows[p.row].Get(slot) }

func (key sortKey) compare(a, b value.Value) int {
	switch {
	case a.IsNull() && b.IsNull():
		return 0
	case a.IsNull() || b.IsNull():
		if a.IsNull() == key.NullsFirst {
			return -1
		}
		return 1
	case key.Descending:
		return value.Compare(b, a)
	}
	return value.Compare(a, b)
}
