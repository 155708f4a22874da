package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// setOp lowers every set operation to a union. All but UNION ALL then count each row in either arm.
func (l *lowering) setOp(n *plan.SetOp) *relation {
	r, arm := l.union(n)
	if n.Kind == plan.UnionAll {
		return r
	}
	calls := make([]aggregateCall, len(n.Arms))
	for i := range calls {
		calls[i] = aggregateCall{fn: countRows, filter: expr.Test(expr.OpEqual, arm, count(i))}
	}
	keys, counts := l.group(r, l.resolveColumns(r, n.Columns), calls, false)
	for i, id := range n.Columns {
		r.define(id, keys[i])
	}
	inLeft, inRight := not(expr.Test(expr.OpEqual, counts[0], count(0))), not(expr.Test(expr.OpEqual, counts[1], count(0)))
	switch n.Kind {
	case plan.Intersect:
		r.tests = append(r.tests, inLeft, inRight)
	case plan.Except:
		r.tests = append(r.tests, inLeft, not(inRight))
	case plan.IntersectAll:
		r.repeat(choose(expr.Test(expr.OpLess, counts...), counts[0], counts[1]))
	default:
		r.repeat(call(differenceFunc, countType, counts...))
	}
	return r
}

func (r *relation) repeat(copies *expr.Expr) {
	r.spec, r.key, r.unique = computingSpec(&repetition{copies}, carried, nil, r.spec), nil, nil
}

var differenceFunc = &expr.Func{Name: "-", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (value.Value, error) {
		a, _ := args[0](env)
		b, _ := args[1](env)
		return value.Int(a.Int() - b.Int()), nil
	}
}}

// union returns the rows of all the arms, and the column that says which arm a row is from.
func (l *lowering) union(n *plan.SetOp) (*relation, *expr.Expr) {
	arms, values := make([]*relation, len(n.Arms)), make([][]*expr.Expr, len(n.Arms))
	for i, arm := range n.Arms {
		arms[i] = l.lower(arm.Input)
		values[i] = l.resolveColumns(arms[i], arm.Columns)
	}
	r := &relation{}
	number, key := l.newColumn("arm", countType), l.newColumn("key", value.Bytea.Type())
	if slices.ContainsFunc(arms, func(arm *relation) bool { return arm.domain != nil }) {
		r.domain = l.newColumn("outer", value.Bytea.Type())
	}
	if !slices.ContainsFunc(arms, func(arm *relation) bool { return arm.key == nil }) {
		r.key = []*expr.Expr{number, key}
	}
	inputs := make([]*spec, len(arms))
	for i, arm := range arms {
		computed := []plan.Computed{{Column: number.Column, Expr: count(i)}, {Column: key.Column, Expr: pack(arm.key...)}}
		if r.domain != nil {
			computed = append(computed, plan.Computed{Column: r.domain.Column, Expr: l.enter(arm)})
		}
		for j, id := range n.Columns {
			computed = append(computed, plan.Computed{Column: id, Expr: values[i][j]})
		}
		inputs[i] = l.selection(arm, projected, computed)
		r.multiplied = r.multiplied || arm.multiplied
	}
	r.spec, r.unique = passingSpec(union{}, inputs...), r.key
	return r, number
}
