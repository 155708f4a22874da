package split

import (
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// inTiers returns the merge of a node that each partition can do a part of, or nil if n is not one.
func (c *cutter) inTiers(n plan.Node, above, below demand) plan.Node {
	inputs := plan.Inputs(n)
	if len(inputs) != 1 || c.place(inputs[0]).site != inPartitions || !plan.Outer(n).Empty() {
		return nil
	}
	if has := c.summary(n); has.bound || c.kept && above.steps && has.stepped() || !c.subqueriesAtHand(n, nil) {
		return nil
	}
	switch n := n.(type) {
	case *plan.Aggregate:
		return c.aggregateInTiers(n)
	case *plan.Limit:
		return c.limitInTiers(n, below)
	case *plan.Temporal:
		if running, ok := n.Machine.(*temporal.Running); ok && !c.coversBare(n) {
			return c.runInTiers(n, running)
		}
	}
	return nil
}

// aggregateInTiers has each partition keep the state of its rows of each group. States are absolute: the merge adds
// those that there are, and so one that is sent again takes the place of the last.
func (c *cutter) aggregateInTiers(n *plan.Aggregate) plan.Node {
	k := c.place(n.Input).key
	if !all(n.Calls, func(call plan.AggregateCall) bool {
		// Equal arguments must meet in one partition to count once.
		return call.Func.Tiers != nil && (!call.Distinct || k.within(append(columnsAmong(call.Args), n.GroupBy...)))
	}) {
		return nil
	}
	lower := &plan.Aggregate{Input: n.Input, GroupBy: n.GroupBy, Scalar: n.Scalar}
	upper := &plan.Aggregate{GroupBy: n.GroupBy, Scalar: n.Scalar}
	for _, call := range n.Calls {
		partial, merge := c.tiers(call.Func, call.Column)
		call.Func, call.Column, call.Order = partial, merge.Args[0].Column, nil
		lower.Calls, upper.Calls = append(lower.Calls, call), append(upper.Calls, merge)
	}
	upper.Input = c.take(piece{root: lower, need: plan.Produces(lower), partial: true})
	return upper
}

// tiers returns the lower tier of an aggregate, and the call that defines a column by merging a new one.
func (c *cutter) tiers(whole *expr.Aggregate, result expr.ColumnID) (*expr.Aggregate, plan.AggregateCall) {
	partial, merge := whole.Tiers()
	state := c.statement.Ref(c.statement.NewColumn(partial.Name, partial.Type))
	return partial, plan.AggregateCall{Column: result, Func: merge, Args: []*expr.Expr{state}}
}

func columnsAmong(list []*expr.Expr) (columns []expr.ColumnID) {
	for _, e := range list {
		if e.Op == expr.OpColumn {
			columns = append(columns, e.Column)
		}
	}
	return columns
}

// runInTiers is aggregateInTiers for events. The machine stays in the partitions, and the merge needs none.
func (c *cutter) runInTiers(n *plan.Temporal, whole *temporal.Running) plan.Node {
	if !all(whole.Calls, func(call temporal.RunningCall) bool { return call.Func.Tiers != nil }) {
		return nil
	}
	machine, keys := *whole, slices.Clip(n.Columns[:len(whole.Keys)])
	machine.Calls = slices.Clone(whole.Calls)
	lower := &plan.Temporal{Inputs: n.Inputs, Columns: keys, Machine: &machine, Place: n.Place}
	states, upper := &plan.Compute{Input: lower}, &plan.Aggregate{GroupBy: keys}
	faults := &plan.Compute{Input: upper}
	for i, call := range whole.Calls {
		result, fault := n.Columns[len(keys)+2*i], n.Columns[len(keys)+2*i+1]
		partial, merge := c.tiers(call.Func, result)
		state := c.statement.Ref(c.statement.NewColumn(partial.Name, partial.Type))
		spoilt := c.statement.Ref(c.statement.NewColumn("fault", value.Record.Type()))
		machine.Calls[i].Func, lower.Columns = partial, append(lower.Columns, state.Column, spoilt.Column)
		if partial.CanFail() {
			state = expr.Unless(spoilt, state)
		}
		states.Columns = append(states.Columns, plan.Computed{Column: merge.Args[0].Column, Expr: state})
		upper.Calls = append(upper.Calls, merge)
		// The result fails by itself.
		faults.Columns = append(faults.Columns, plan.Computed{Column: fault, Expr: expr.Const(value.Null, spoilt.Type)})
	}
	upper.Input = c.take(piece{root: states, need: plan.Reads(upper), partial: true})
	return faults
}

// limitInTiers has each partition give the rows that could be among the first of all.
func (c *cutter) limitInTiers(n *plan.Limit, below demand) plan.Node {
	if n.Count == nil || !isConstant(n.Count) || n.Offset != nil && !isConstant(n.Offset) || c.kept && plan.Events(n) {
		return nil
	}
	lower, upper := *n, *n
	if lower.Offset = nil; n.Offset != nil {
		lower.Count = expr.Fold(&expr.Expr{Op: expr.OpCall, Type: n.Count.Type, Func: reach, Args: []*expr.Expr{n.Count, n.Offset}}, nil)
	}
	upper.Input = c.take(piece{root: &lower, need: below.need, partial: true})
	return &upper
}

// reach is how many rows a LIMIT and an OFFSET look at, or NULL for all. The merge refuses a negative one.
var reach = &expr.Func{Name: "reach", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (value.Value, error) {
		count, err := args[0](env)
		if err != nil || count.IsNull() {
			return value.Null, err
		}
		offset, err := args[1](env)
		rows, skipped := max(count.Int(), 0), max(offset.Int(), 0)
		return value.Int(rows + min(skipped, math.MaxInt64-rows)), err
	}
}}
