package bind

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// pinning ties a definition's expressions to the time zone that it was made in. They are newly bound and
// nobody else has seen them, so it changes them in place.
type pinning struct {
	zone *time.Location
	// all is for what is stored, which must not depend on who asks. In a view or a default only the literals
	// are tied, and functions follow the session, as in PostgreSQL.
	all bool
}

func (p pinning) plan(root plan.Node) {
	plan.Walk(root, func(n plan.Node) { plan.Exprs(n, p.expr) })
}

func (p pinning) expr(e *expr.Expr) {
	expr.Walk(e, func(e *expr.Expr) bool {
		if p.all && function.ReadsClock(e) {
			*e = *function.OverNow(e) // current_date and the like depend on the zone too
		}
		if e.Op != expr.OpCall || e.Func.Volatility != expr.Zoned {
			return true
		}
		if len(e.Args) == 1 && e.Args[0].Op == expr.OpConst && e.Args[0].Type.Is(value.Text) {
			*e = *expr.Fold(e, p.zone)
		} else if p.all {
			e.Func = p.function(e.Func)
		}
		return true
	})
}

// function returns f as it is in the zone.
func (p pinning) function(f *expr.Func) *expr.Func {
	pinned := *f
	pinned.Name, pinned.Volatility, pinned.Zone = f.Name+" in "+p.zone.String(), expr.Immutable, p.zone
	if f.Expand != nil {
		pinned.Expand = func(env *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
			within := *env
			within.Zone = p.zone
			return f.Expand(&within, call, args, yield)
		}
		return &pinned
	}
	pinned.Compile = func(call *expr.Expr, args []expr.Eval) expr.Eval {
		eval := f.Compile(call, args)
		return func(env *expr.Env) (value.Value, error) {
			outer := env.Zone
			env.Zone = p.zone
			v, err := eval(env)
			env.Zone = outer
			return v, err
		}
	}
	return &pinned
}
