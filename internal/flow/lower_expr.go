package flow

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// resolve turns an expression of the plan, which may be nil, into one over r's spec. It joins r with whatever
// subqueries and outer values that takes. No row of r is lost or doubled, and earlier results stay valid.
func (l *lowering) resolve(r *relation, e *expr.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	return l.rewrite(r, l.fold(e), nil)
}

func (l *lowering) resolveAll(r *relation, list []*expr.Expr) []*expr.Expr {
	resolved := make([]*expr.Expr, len(list))
	for i, e := range list {
		resolved[i] = l.resolve(r, e)
	}
	return resolved
}

func (l *lowering) resolveColumns(r *relation, ids []expr.ColumnID) []*expr.Expr {
	resolved := make([]*expr.Expr, len(ids))
	for i, id := range ids {
		resolved[i] = l.column(r, l.ref(id))
	}
	return resolved
}

func (l *lowering) resolveOrder(r *relation, order []plan.SortKey) []part {
	parts := make([]part, len(order))
	for i, key := range order {
		parts[i] = part{l.column(r, l.ref(key.Column)), direction{key.Descending, key.NullsFirst}}
	}
	return parts
}

// fold makes constants of the parameters, so that nothing after it tells them from literals.
func (l *lowering) fold(e *expr.Expr) *expr.Expr {
	bound := expr.Rewrite(e, func(node *expr.Expr) *expr.Expr {
		if node.Op != expr.OpParam {
			return nil
		}
		if node.Param >= len(l.params) {
			l.fail(sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", node.Param+1))
			return null(node.Type)
		}
		return expr.Const(l.params[node.Param], node.Type)
	})
	if bound == e {
		return e
	}
	return expr.Fold(bound, l.zone)
}

// rewrite is resolve for a part of an expression that is evaluated only if all the guards are TRUE.
func (l *lowering) rewrite(r *relation, e *expr.Expr, guards []*expr.Expr) *expr.Expr {
	switch e.Op {
	case expr.OpColumn:
		return l.column(r, e)
	case expr.OpCall:
		l.checkVolatility(e)
	case expr.OpExists, expr.OpScalar, expr.OpArrayQuery, expr.OpAnyRow:
		return l.subquery(r, e, guards)
	case expr.OpLet:
		if e.Args[1].HasSubquery() {
			r.define(e.Column, l.rewrite(r, e.Args[0], guards))
			return l.rewrite(r, e.Args[1], guards)
		}
	case expr.OpCase, expr.OpAnd, expr.OpOr, expr.OpCoalesce:
		if e.HasSubquery() {
			return l.branches(r, e, guards)
		}
	}
	return e.MapArgs(func(arg *expr.Expr) *expr.Expr { return l.rewrite(r, arg, guards) })
}

// branches rewrites an expression that reaches each argument only if those before have not decided it.
func (l *lowering) branches(r *relation, e *expr.Expr, guards []*expr.Expr) *expr.Expr {
	c := *e
	c.Args, guards = make([]*expr.Expr, len(e.Args)), slices.Clip(guards)
	for i, arg := range e.Args {
		if e.Op == expr.OpCase && i%2 == 1 {
			c.Args[i] = l.rewrite(r, arg, append(slices.Clip(guards), coalesce(c.Args[i-1], never)))
			guards = append(guards, not(coalesce(c.Args[i-1], never)))
			continue
		}
		switch c.Args[i] = l.rewrite(r, arg, guards); e.Op {
		case expr.OpAnd:
			guards = append(guards, coalesce(c.Args[i], always))
		case expr.OpOr:
			guards = append(guards, not(coalesce(c.Args[i], never)))
		case expr.OpCoalesce:
			guards = append(guards, isNull(c.Args[i]))
		}
	}
	return &c
}

func (l *lowering) column(r *relation, e *expr.Expr) *expr.Expr {
	if defined := r.columns[e.Column]; defined != nil {
		return defined.As(e.Type)
	}
	if l.scope != nil {
		if slot := slices.Index(l.scope.columns, e.Column); slot >= 0 {
			return field(l.enter(r), slot, e.Type)
		}
	}
	return e
}

func (l *lowering) checkVolatility(e *expr.Expr) {
	if e.Func.Volatility > expr.Zoned {
		name, _, own := strings.Cut(e.Func.Name, "#") // see catalog.Routine.Label
		err := sqlerr.Unsupported("keeping a query that calls %s()", name).WithDetail("Its result can change while no row does.")
		if own {
			err = err.WithHint("If it cannot, declare the function IMMUTABLE.")
		}
		l.fail(err)
	}
}
