package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// runAggregates makes a machine of each aggregate over events. It holds totals, and none of the events.
func (r *rewriter) runAggregates(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		a, ok := n.(*plan.Aggregate)
		if !ok || !plan.Events(a.Input) {
			return n
		}
		for _, call := range a.Calls {
			if call.Distinct {
				r.refuse(unbounded(call.Func.Name + "(DISTINCT ...)"))
				return n
			} else if call.Func.Running == nil {
				r.refuse(unbounded(call.Func.Name + "()"))
				return n
			}
		}
		if outer := plan.Outer(a); !outer.Empty() {
			return r.runForEach(a, outer)
		}
		return r.run(a)
	})
}

func (r *rewriter) run(a *plan.Aggregate) plan.Node {
	machine, input := &temporal.Running{}, &plan.Compute{}
	var keys []expr.ColumnID
	for _, id := range a.GroupBy {
		if !slices.Contains(keys, id) {
			keys, machine.Keys = append(keys, id), append(machine.Keys, r.statement.Columns[id].Type)
		}
	}
	if input.Input, machine.Standing = r.expandSets(a.Input, keys); a.Scalar {
		machine.Standing = []value.Row{value.Pack()}
	}
	slots, columns, results := slices.Clone(keys), keys, &plan.Compute{}
	for _, call := range a.Calls {
		running := temporal.RunningCall{Func: call.Func, Filtered: call.Filter != nil}
		var wanted *expr.Expr
		if running.Filtered {
			wanted = r.compute(input, "filter", call.Filter)
			slots = append(slots, wanted.Column)
		}
		for _, arg := range call.Args {
			if running.Args = append(running.Args, arg.Type); running.Filtered && arg.CanFail() {
				arg = choose(wanted, arg, expr.Const(value.Null, arg.Type))
			}
			slots = append(slots, r.compute(input, "argument", arg).Column)
		}
		outcome, result := r.newOutcome(call.Func.Name, call.Func.Type, call.Func.CanFail())
		machine.Calls, columns = append(machine.Calls, running), append(columns, outcome...)
		results.Columns = append(results.Columns, plan.Computed{Column: call.Column, Expr: result})
	}
	results.Input = &plan.Temporal{Inputs: []plan.Arm{{Input: input, Columns: slots}}, Columns: columns, Machine: machine}
	return results
}

// runForEach runs an aggregate that depends on an outer row. The past events are gone by the time that a row asks, so
// totals are kept for every value that one could ask for, which needs the two to be tied by equalities.
func (r *rewriter) runForEach(a *plan.Aggregate, outer expr.ColumnSet) plan.Node {
	events, ties := lift(a.Input, outer)
	equalities, rest := plan.SplitEqualities(expr.And(ties...), plan.Produces(events))
	input := &plan.Compute{Input: events}
	grouped := &plan.Aggregate{Input: input, GroupBy: slices.Clip(a.GroupBy), Calls: slices.Clone(a.Calls)}
	for _, equality := range equalities {
		key, op := r.compute(input, "key", equality.Held), expr.OpEqual
		if grouped.GroupBy = append(grouped.GroupBy, key.Column); equality.MatchesNull {
			op = expr.OpNotDistinct
		}
		rest = append(rest, expr.Test(op, key, equality.Sought))
	}
	if !plan.Outer(grouped).Empty() || len(rest) > len(equalities) {
		r.refuse(sqlerr.Unsupported("an aggregate over a stream that is tied to an outer row other than by equality").
			WithDetail("Every event would have to be kept for ever.").
			WithHint("Give the stream a window, as in #time(10 min), or aggregate it first and join the result."))
		return a
	}
	if !a.Scalar {
		return filter(r.run(grouped), rest)
	}
	found, results := &plan.Compute{}, &plan.Compute{}
	present := r.compute(found, "present", expr.Const(value.Boolean(true), value.Bool.Type()))
	for i, call := range a.Calls {
		total := r.newColumn(call.Func.Name, call.Func.Type)
		empty, _ := call.Func.Running.New().Result(&expr.Env{Zone: r.zone}) // with no rows there is nothing to overflow
		grouped.Calls[i].Column = total.Column
		result := choose(present, total, expr.Const(empty, total.Type))
		results.Columns = append(results.Columns, plan.Computed{Column: call.Column, Expr: result})
	}
	found.Input = r.run(grouped)
	results.Input = &plan.Join{Kind: plan.LeftJoin, Left: oneRow(), Right: filter(found, rest)}
	return results
}

// expandSets replaces the binder's join of events with a list of grouping sets, if n has one, by an expansion of each
// event. It also returns the keys of the empty sets, which have their groups from the start.
func (r *rewriter) expandSets(n plan.Node, keys []expr.ColumnID) (expanded plan.Node, standing []value.Row) {
	switch n := n.(type) {
	case *plan.Compute:
		input, standing := r.expandSets(n.Input, keys)
		return plan.WithInputs(n, input), standing
	case *plan.Join:
		if sets, ok := n.Right.(*plan.Values); ok && sets.GroupingSets {
			return r.expandBy(n.Left, sets), nil
		}
	case *plan.Filter:
		if j, ok := n.Input.(*plan.Join); ok {
			if sets, ok := j.Left.(*plan.Values); ok && sets.GroupingSets {
				return r.expandBy(j.Right, sets), emptySets(sets, n.Test.Columns(), keys)
			}
		}
	}
	return n, nil
}

// expandBy pairs each event with each of some constant rows. The lists are columns so that the events stay on the left.
func (r *rewriter) expandBy(events plan.Node, rows *plan.Values) plan.Node {
	lists, expand := &plan.Compute{Input: events}, &plan.Expand{}
	for slot, id := range rows.Columns {
		values := make([]value.Value, len(rows.Rows))
		for i, row := range rows.Rows {
			values[i] = row[slot].Value
		}
		column := r.statement.Columns[id]
		list := r.compute(lists, column.Name, expr.Const(value.List(value.Pack(values...)), column.Type.ArrayOf()))
		unnest, _ := function.Call("unnest", []*expr.Expr{list}) // it takes any array
		expand.Calls, expand.Columns = append(expand.Calls, unnest), append(expand.Columns, []expr.ColumnID{id})
	}
	return &plan.Join{Left: lists, Right: expand}
}

// emptySets returns the keys of the sets that a test lets through with no event. It reads one of their columns.
func emptySets(sets *plan.Values, tested expr.ColumnSet, keys []expr.ColumnID) (standing []value.Row) {
	empty := slices.IndexFunc(sets.Columns, tested.Has)
	for _, set := range sets.Rows {
		if !set[empty].Value.Bool() {
			continue
		}
		values := make([]value.Value, len(keys))
		for i, id := range keys {
			if slot := slices.Index(sets.Columns, id); slot >= 0 {
				values[i] = set[slot].Value
			}
		}
		standing = append(standing, value.Pack(values...))
	}
	return standing
}
