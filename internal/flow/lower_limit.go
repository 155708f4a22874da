package flow

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (l *lowering) limit(n *plan.Limit) *relation {
	r := l.lower(n.Input)
	partition, order := l.resolveColumns(r, n.Partition), l.resolveOrder(r, n.Order)
	if len(order) == 0 && !n.WithTies {
		order = r.order
	}
	op := &limiting{count: l.rowCount(r, n.Count, limitFunc), offset: l.rowCount(r, n.Offset, offsetFunc), withTies: n.WithTies}
	one := op.count.Value == value.Int(1) && !op.withTies
	l.page(r, op, partition, order)
	if r.order, r.single = order, false; len(partition) > 0 {
		r.order = append(ascending(partition), order...)
	}
	if one {
		if r.unique = append(noKey, partition...); r.key == nil {
			r.key = r.unique
		}
	}
	return r
}

// page keeps a page of each partition of r.
func (l *lowering) page(r *relation, op *limiting, partition []*expr.Expr, order []part) {
	partition, order = r.withDomain(partition), slices.Clone(order)
	l.store(r, each(partition), op.visit, func(f func(**expr.Expr)) { visitParts(order, f) })
	op.visit(func(e **expr.Expr) {
		if (*e).Op != expr.OpConst { // a subquery's value is in each row, so a change to it moves them all
			partition = append(partition, *e)
		}
	})
	op.partition = len(partition)
	lifted := l.liftOver(r, partition)
	sorted := passingSpec(&indexing{parts: append(ascending(partition), order...), exact: true}, shortlisted(r.spec, op, partition, order))
	r.spec, r.tests = indexOn(passingSpec(op, sorted), partition, nil), lifted
}

// rowCount resolves a LIMIT or an OFFSET, which may be nil, and checks it.
func (l *lowering) rowCount(r *relation, e *expr.Expr, check *expr.Func) *expr.Expr {
	e = call(check, countType, l.resolve(r, cmp.Or(e, null(countType))))
	if e.Args[0].Op != expr.OpConst {
		return e
	}
	_, err := expr.Compile(e, nil)(nil)
	l.fail(err)
	return e.Args[0]
}

var (
	limitFunc  = notNegative("LIMIT", sqlerr.InvalidRowCountInLimitClause)
	offsetFunc = notNegative("OFFSET", sqlerr.InvalidRowCountInResultOffsetClause)
)

func notNegative(clause string, code sqlerr.Code) *expr.Func {
	return &expr.Func{Name: clause, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		return func(env *expr.Env) (value.Value, error) {
			v, err := args[0](env)
			if err == nil && v.Int() < 0 {
				return value.Null, sqlerr.New(code, "%s must not be negative", clause)
			}
			return v, err
		}
	}}
}
