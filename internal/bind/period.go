package bind

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// setting binds an argument of a window or a pattern that is fixed when the query starts.
func (s *scope) setting(e sql.Expr, construct string) *expr.Expr {
	bound := s.exprIn(clause{name: construct, noSubqueries: true, noColumns: true}, e)
	if bound.Volatility() > expr.Zoned {
		fail(e.Position(), sqlerr.FeatureNotSupported, "the argument of %s must be a constant", construct)
	}
	return bound
}

// asPeriod converts a length of time to what temporal.Micros takes: an interval, or a number of seconds.
func asPeriod(e *expr.Expr, construct string, position int) *expr.Expr {
	if e.Type.Is(value.Unknown) || e.Type.Is(value.Interval) {
		return argument(e, value.Interval.Type(), construct, position)
	}
	return argument(e, value.Float8.Type(), construct, position)
}
