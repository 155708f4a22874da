package query

import (
	"encoding/binary"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// grouper hashes rows into groups, which it numbers and produces in the order that they are first seen.
type grouper struct {
	layout // of GroupBy
	scalar bool
	calls  []*aggregateCall

	keys   keySet
	groups []value.Row
	key    []byte
}

// aggregateCall is one call's state in every group.
type aggregateCall struct {
	*Program
	*plan.AggregateCall
	filter []expr.Eval
	evals  []expr.Eval
	args   []value.Value

	accumulators []expr.Accumulator // by group
	seen         keySet             // each group with its arguments, for DISTINCT
	sorter       *sorter            // if order matters, it holds the arguments until the input ends
	key          []byte
}

func (c compiler) aggregate(n *plan.Aggregate, next step) step {
	if len(n.Calls) == 0 && !n.Scalar {
		seen := c.keySet()
		input := c.node(n.Input, plan.Reads(n), c.distinct(n.GroupBy, seen, next))
		return func() error {
			seen.reset()
			return input()
		}
	}
	g := &grouper{layout: c.layout(n.GroupBy), scalar: n.Scalar}
	for i := range n.Calls {
		g.calls = append(g.calls, c.aggregateCall(&n.Calls[i]))
	}
	c.onRelease(g.reset)
	input := c.node(n.Input, plan.Reads(n), g.add)
	return func() error {
		if err := g.fill(input); err != nil {
			return err
		}
		return g.produceAll(next)
	}
}

func (c compiler) aggregateCall(call *plan.AggregateCall) *aggregateCall {
	a := &aggregateCall{Program: c.Program, AggregateCall: call}
	a.filter, a.evals, a.args = c.exprs(expr.Conjuncts(call.Filter)), c.exprs(call.Args), c.scratch(len(call.Args))
	// PostgreSQL finds distinct values by sorting, and users of array_agg rely on it.
	if len(call.Order) > 0 || call.Distinct && call.Func.Kept == nil {
		arguments := layout{Program: c.Program, values: a.args} // it has no columns, so it packs args as they are
		a.sorter = c.sorter(arguments, nil, call.Order)
	}
	return a
}

func (g *grouper) reset() {
	g.keys, g.groups = keySet{}, nil
	for _, call := range g.calls {
		call.accumulators, call.seen = nil, keySet{}
		if call.sorter != nil {
			call.sorter.reset()
		}
	}
}

func (g *grouper) fill(input step) error {
	if g.reset(); g.scalar {
		if err := g.newGroup(); err != nil {
			return err
		}
	}
	if err := input(); err != nil {
		return err
	}
	for _, call := range g.calls {
		if err := call.addSorted(); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouper) newGroup() error {
	row, err := g.pack()
	g.groups = append(g.groups, row)
	for _, call := range g.calls {
		call.accumulators = append(call.accumulators, call.Func.Once())
	}
	return err
}

func (g *grouper) add() error {
	group, added := 0, false
	if !g.scalar {
		g.key = g.appendKey(g.key[:0], g.columns)
		group, added = g.keys.add(g.key)
	}
	if added {
		if err := g.newGroup(); err != nil {
			return err
		}
	}
	for _, call := range g.calls {
		if err := call.add(group); err != nil {
			return err
		}
	}
	return nil
}

func (g *grouper) produceAll(next step) (err error) {
	for group, row := range g.groups {
		for _, call := range g.calls {
			if g.env.Columns[call.Column], err = call.accumulators[group].Result(&g.env); err != nil {
				return err
			}
		}
		if err := g.replay(row, next); err != nil {
			return err
		}
	}
	return nil
}

// groupBytes is the length of a group's number at the start of a call's keys.
const groupBytes = 4

func (a *aggregateCall) add(group int) error {
	if ok, err := a.holds(a.filter); !ok {
		return err
	}
	if err := a.evaluate(a.evals, a.args); err != nil {
		return err
	}
	if len(a.args) > 0 { // which the accumulator may keep
		if err := a.charge(len(a.args[0].Str())); err != nil {
			return err
		}
	}
	if a.Distinct || a.sorter != nil {
		a.key = binary.BigEndian.AppendUint32(a.key[:0], uint32(group))
	}
	if a.Distinct {
		for _, arg := range a.args {
			a.key = value.AppendKey(a.key, arg)
		}
		if _, added := a.seen.add(a.key); !added {
			return nil
		}
	}
	if a.sorter == nil {
		return a.accumulators[group].Add(&a.env, a.args, 1)
	}
	a.sorter.makeKey(a.key[:groupBytes])
	a.sorter.key = append(a.sorter.key, a.key[groupBytes:]...)
	return a.sorter.hold()
}

func (a *aggregateCall) addSorted() error {
	if a.sorter == nil {
		return nil
	}
	if err := a.sorter.sort(); err != nil {
		return err
	}
	for _, e := range a.sorter.entries {
		group := binary.BigEndian.Uint32([]byte(e.key[:groupBytes]))
		if err := a.accumulators[group].Add(&a.env, e.row.AppendValues(a.args[:0]), 1); err != nil {
			return err
		}
	}
	return nil
}
