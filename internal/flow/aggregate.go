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
}

type aggregateCall struct {
	fn       *expr.Aggregate
	args     []*expr.Expr
	filter   *expr.Expr // may be nil
	distinct bool
	order    []part // if fn has no kept form
}

func (a *aggregation) String() string {
	text := fmt.Sprintf("Aggregate by %d", len(a.keys))
	if a.scalar {
		text = "Aggregate"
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

func (a *aggregation) start(_ *Graph, _ *node, s *spec) operator {
	op := &aggregator{aggregation: a, env: s.newEnv(), by: newTuple(a.keys)}
	for _, c := range a.calls {
		op.operands = append(op.operands, newTuple(slices.Concat(c.args, exprsOf(c.order))))
		op.filters = append(op.filters, compileTest(c.filter))
	}
	return op
}

type aggregator struct {
	*aggregation
	env      *expr.Env
	by       tuple
	operands []tuple
	filters  []test

	groups  map[string]*group
	touched []*group
	key     []byte
	values  []value.Value
}

type group struct {
	key          string
	spellings    bag // of its keys and their fault, as in 1.0 and 1.00: the least stands for all
	accumulators []expr.Accumulator
	faults       []bag // for each call, once any has one
	row          value.Row
	touched      bool
}

func (*aggregator) isConsumed() {}

// groupBytes and accumulatorBytes are about what a group takes, and each call in it.
const groupBytes, accumulatorBytes = 160, 96

func (a *aggregator) memoryBytes() int {
	return len(a.groups) * (groupBytes + len(a.calls)*accumulatorBytes)
}

func (a *aggregator) step(in inbox, out *output) {
	for _, c := range in[0] {
		a.add(c)
	}
	a.flush(out.take)
}

func (a *aggregator) read(v *view, r *reading, yield func(table.Change) bool) bool {
	a.groups, a.touched = map[string]*group{}, nil
	if a.scalar {
		a.touch(nil)
	}
	return v.inputs[0].read(r, a.add) && a.flush(func(c table.Change) bool { return r.proceed() && yield(c) })
}

func (a *aggregator) touch(key []byte) *group {
	g := a.groups[string(key)]
	if g == nil {
		g = &group{key: string(key), accumulators: make([]expr.Accumulator, len(a.calls))}
		for i := range a.calls {
			g.accumulators[i] = a.calls[i].newAccumulator()
		}
		a.groups[g.key] = g
	}
	if !g.touched {
		g.touched, a.touched = true, append(a.touched, g)
	}
	return g
}

func (a *aggregator) add(c table.Change) bool {
	setRow(a.env, 0, c.Row)
	err := a.by.evaluate(a.env)
	a.key = a.key[:0]
	for _, v := range a.by.values {
		a.key = value.AppendKey(a.key, v)
	}
	fault := expr.FaultValue(err)
	if err != nil {
		a.key = value.AppendKey(a.key, fault)
	}
	g := a.touch(a.key)
	a.values = append(append(a.values[:0], a.by.values...), fault)
	g.spellings.addValues(a.values, c.Weight)

	for i, operands := range a.operands {
		wanted, err := a.filters[i](a.env)
		if wanted {
			if err = operands.evaluate(a.env); err == nil {
				err = g.accumulators[i].Add(a.env, operands.values, c.Weight)
			}
		}
		if err != nil {
			if g.faults == nil {
				g.faults = make([]bag, len(a.calls))
			}
			g.faults[i].add(expr.FaultOf(err), c.Weight)
		}
	}
	return true
}

// flush yields the changes to the rows of the groups that have been touched.
func (a *aggregator) flush(yield func(table.Change) bool) bool {
	for _, g := range a.touched {
		old := g.row
		if g.touched, g.row = false, ""; g.spellings.least.Row != "" || a.scalar {
			g.row = a.rowOf(g)
		} else {
			delete(a.groups, g.key)
		}
		if old == g.row {
			continue
		}
		if old != "" && !yield(table.Change{Row: old, Weight: -1}) ||
			g.row != "" && !yield(table.Change{Row: g.row, Weight: 1}) {
			return false
		}
	}
	a.touched = recycle(a.touched)
	return true
}

func (a *aggregator) rowOf(g *group) value.Row {
	if a.scalar {
		a.values = append(a.values[:0], value.Null)
	} else {
		a.values = g.spellings.least.Row.AppendValues(a.values[:0])
	}
	for i, accumulator := range g.accumulators {
		result, err := accumulator.Result(a.env)
		if g.faults != nil && g.faults[i].least.Row != "" {
			err = expr.ErrorOf(g.faults[i].least.Row)
		}
		if err != nil {
			result = value.Null
		}
		a.values = append(a.values, result, expr.FaultValue(err))
	}
	return value.Pack(a.values...)
}
