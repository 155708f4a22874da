package rewrite

import (
	"errors"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Failure returns the error of the first constant that Logical needed and could not work out. PostgreSQL
// reports such an error before it runs a statement: even if no row reaches it, and before a sequence has moved.
func Failure(s *plan.Statement) (err error) {
	varies := func(e *expr.Expr) bool { return e.Op != expr.OpConst }
	visit := func(e *expr.Expr) bool {
		if err == nil && e.Op == expr.OpCall && e.Func.Volatility == expr.Immutable && e.Func.Expand == nil &&
			!slices.ContainsFunc(e.Args, varies) {
			if _, err = expr.Compile(e, nil)(&expr.Env{}); errors.Is(err, value.ErrNoClock) {
				err = nil // it has one when it runs
			}
		}
		return err == nil
	}
	plan.Walk(s.Root, func(n plan.Node) {
		plan.Exprs(n, func(e *expr.Expr) { expr.Walk(e, visit) })
	})
	return err
}
