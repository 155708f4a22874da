package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/value"
)

func (l *lowering) aggregate(n *plan.Aggregate) *relation {
	r := l.lower(n.Input)
	calls := make([]aggregateCall, len(n.Calls))
	for i, c := range n.Calls {
		calls[i] = aggregateCall{fn: c.Func, args: l.resolveAll(r, c.Args), distinct: c.Distinct}
		calls[i].filter = l.resolve(r, c.Filter)
		if c.Func.Kept == nil {
			if calls[i].order = l.resolveOrder(r, c.Order); len(c.Order) == 0 && !c.Distinct {
				calls[i].order = slices.Clone(r.order)
			}
		}
	}
	keys, results := l.group(r, l.resolveColumns(r, n.GroupBy), calls, n.Scalar)
	for i, id := range n.GroupBy {
		r.define(id, keys[i])
	}
	for i, c := range n.Calls {
		r.define(c.Column, results[i])
	}
	return r
}

// group makes r its groups, and returns what reads their keys and the results of the calls.
func (l *lowering) group(r *relation, by []*expr.Expr, calls []aggregateCall, scalar bool) (keys, results []*expr.Expr) {
	l.seal(r)
	op := &aggregation{keys: r.withDomain(by), calls: calls, scalar: scalar && r.domain == nil}
	var ids []expr.ColumnID
	column := func(name string, t value.Type) *expr.Expr {
		e := l.newColumn(name, t)
		ids = append(ids, e.Column)
		return e
	}
	stored := make([]*expr.Expr, len(op.keys))
	for i, e := range op.keys {
		stored[i] = column(l.nameOf(e), e.Type)
	}
	grouped := relation{single: scalar}
	keys = slices.Clone(stored)
	fault := column("fault", recordType)
	for i, e := range op.keys {
		if e.CanFail() {
			keys[i], grouped.tests = expr.Unless(fault, stored[i]), []*expr.Expr{expr.Unless(fault, always)}
		}
	}
	for _, c := range calls {
		result, fault := column(c.fn.Name, c.fn.Type), column("fault", recordType)
		if c.fn.CanFail() || c.filter.CanFail() || slices.ContainsFunc(c.args, (*expr.Expr).CanFail) {
			result = expr.Unless(fault, result)
		}
		results = append(results, result)
	}
	for _, test := range l.liftOver(r, op.keys) {
		grouped.tests = append(grouped.tests, overKeys(test, op.keys, keys))
	}
	if events := r.spec.instantEvents(); events != nil && !op.scalar {
		op.ofEvents, grouped.spec = true, instantOf(fixedSpec(op, ids, events))
	} else if grouped.spec = fixedSpec(op, ids, r.spec); !grouped.spec.private {
		grouped.spec = indexOn(grouped.spec, stored, nil) // for the queries that will share it to start from
	}
	if r.domain != nil {
		grouped.domain, keys = keys[0], keys[1:]
	}
	grouped.key, grouped.unique = append(noKey, keys...), append(noKey, keys...)
	if *r = grouped; scalar && r.domain != nil {
		l.addEmptyGroups(r, calls, results)
	}
	return keys, results
}

// withDomain returns a new list of r's domain, if it has one, and the given expressions.
func (r *relation) withDomain(list []*expr.Expr) []*expr.Expr {
	if r.domain == nil {
		return slices.Clone(list)
	}
	return append([]*expr.Expr{r.domain}, list...)
}

// addEmptyGroups gives a row to the outer values that an aggregate with no GROUP BY has no rows for.
func (l *lowering) addEmptyGroups(r *relation, calls []aggregateCall, results []*expr.Expr) {
	all, found := l.domain(), r.domain
	l.outerJoin(plan.LeftJoin, all, r, []*expr.Expr{expr.Test(expr.OpEqual, all.domain, found)})
	for i := range calls {
		empty, err := calls[i].newAccumulator().Result(&expr.Env{Zone: l.zone})
		if l.fail(err); !empty.IsNull() {
			results[i] = choose(isNull(found), expr.Const(empty, results[i].Type), results[i]).As(results[i].Type)
		}
	}
	*r = *all
	r.single = true
}

// liftOver flushes r for an operator that treats each value of the keys on its own, but for the tests that it
// returns, which pick among those values and can as well be applied afterwards. Then queries that want different
// values share the operator. That pays only if the other tests cannot fail for rows that a query does not want,
// and are unlikely to make many copies of it: ranges overlap, where equalities at worst divide the rows.
func (l *lowering) liftOver(r *relation, keys []*expr.Expr) (lifted []*expr.Expr) {
	l.seal(r)
	var rest []*expr.Expr
	for _, test := range r.tests {
		if !test.Columns().Empty() && overKeys(test, keys, keys) != nil && predicate.Analyze(test).Narrows() {
			lifted = append(lifted, test)
		} else {
			rest = append(rest, test)
		}
	}
	if r.multiplied || slices.ContainsFunc(rest, func(e *expr.Expr) bool { return e.CanFail() || isRange(e) }) {
		lifted, rest = nil, r.tests
	}
	r.tests = rest
	l.flush(r)
	return lifted
}

func isRange(test *expr.Expr) bool {
	return slices.ContainsFunc(predicate.Analyze(test), func(arm predicate.Arm) bool {
		return slices.ContainsFunc(arm, func(c predicate.Constraint) bool { return c.Points == nil })
	})
}

// overKeys returns a test with other expressions in place of some keys. It returns nil unless the test only
// compares those keys with constants, and so is the same for all the ways of writing their values.
func overKeys(test *expr.Expr, keys, others []*expr.Expr) *expr.Expr {
	logical := test.Op == expr.OpAnd || test.Op == expr.OpOr || test.Op == expr.OpNot
	compares := test.Op.IsComparison() || test.Op == expr.OpNotDistinct || test.Op == expr.OpIn || test.Op == expr.OpIsNull
	mapped := test.MapArgs(func(arg *expr.Expr) *expr.Expr {
		switch i := indexOf(keys, arg); {
		case logical:
			return overKeys(arg, keys, others)
		case arg.Op == expr.OpConst:
			return arg
		case i >= 0 && (compares || test.Op == expr.OpCall && arg.Type.Is(value.Text)):
			return others[i].As(arg.Type)
		}
		return nil
	})
	if len(test.Args) == 0 || slices.Contains(mapped.Args, nil) {
		return nil
	}
	return mapped
}
