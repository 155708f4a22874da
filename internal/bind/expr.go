package bind

import (
	"math"
	"strconv"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// exprIn binds an expression that is a clause of its own.
func (s *scope) exprIn(c clause, e sql.Expr) *expr.Expr {
	outer := s.clause
	s.clause = c
	bound := s.expr(e)
	s.clause = outer
	return bound
}

// condition is exprIn for a test, which may be nil.
func (s *scope) condition(c clause, keyword string, e sql.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	return asBoolean(s.exprIn(c, e), keyword, e.Position())
}

// exprs binds a list, leaving nil what is nil.
func (s *scope) exprs(list []sql.Expr) []*expr.Expr {
	bound := make([]*expr.Expr, len(list))
	for i, e := range list {
		if e != nil {
			bound[i] = s.expr(e)
		}
	}
	return bound
}

func (s *scope) expr(e sql.Expr) *expr.Expr {
	if s.intercept != nil {
		if bound := s.intercept(e); bound != nil {
			return bound
		}
	}
	switch e := e.(type) {
	case *sql.Literal:
		return literal(e)
	case *sql.Param:
		return s.param(e)
	case *sql.ColumnRef:
		return s.columnRef(e)
	case *sql.Unary:
		return operator(e.Op, e.Pos, s.expr(e.Operand))
	case *sql.Binary:
		return s.binary(e.Op, e.Left, e.Right, e.Pos)
	case *sql.And:
		return s.logical(expr.OpAnd, "AND", e.Operands...)
	case *sql.Or:
		return s.logical(expr.OpOr, "OR", e.Operands...)
	case *sql.Not:
		return s.logical(expr.OpNot, "NOT", e.Operand)
	case *sql.Is:
		return s.is(e)
	case *sql.IsDistinct:
		return negateIf(!e.Not, s.compare(notDistinct, s.operand(e.Left), s.operand(e.Right), e.Pos))
	case *sql.Between:
		return s.between(e)
	case *sql.InRange:
		return s.inRange(e)
	case *sql.In:
		return s.in(e)
	case *sql.Quantified:
		return s.quantified(e)
	case *sql.Subquery:
		return s.subquery(e)
	case *sql.Case:
		return s.caseExpr(e)
	case *sql.Call:
		return s.call(e)
	case *sql.Cast:
		return s.explicitCast(e)
	case *sql.Collate:
		return s.collate(e)
	}
	return s.composite(e)
}

func literal(l *sql.Literal) *expr.Expr {
	switch l.Kind {
	case sql.NullLiteral:
		return null(value.Type{})
	case sql.BoolLiteral:
		return boolean(l.Text == "true")
	case sql.StringLiteral:
		return expr.Const(value.String(l.Text), value.Type{})
	case sql.IntegerLiteral:
		if n, err := strconv.ParseInt(l.Text, 10, 64); err == nil && math.MinInt32 <= n && n <= math.MaxInt32 {
			return expr.Const(value.Int(n), value.Int4.Type())
		} else if err == nil {
			return expr.Const(value.Int(n), value.Int8.Type())
		}
	case sql.NumericLiteral:
	}
	v, err := value.ParseNumeric(l.Text)
	check(err, l.Pos)
	return expr.Const(v, value.Numeric.Type())
}

func (s *scope) param(p *sql.Param) *expr.Expr {
	call := s.source.call
	if call != nil && p.Number <= len(call.args) {
		return call.args[p.Number-1]
	} else if call != nil || s.NoParams || p.Number < 1 {
		fail(p.Pos, sqlerr.UndefinedParameter, "there is no parameter $%d", p.Number)
	}
	for len(s.params) < p.Number {
		s.params = append(s.params, &expr.Expr{Op: expr.OpParam, Param: len(s.params)})
	}
	return s.params[p.Number-1]
}

func (s *scope) logical(op expr.Op, keyword string, operands ...sql.Expr) *expr.Expr {
	args := make([]*expr.Expr, len(operands))
	for i, operand := range operands {
		args[i] = s.test(keyword, operand)
	}
	return expr.Test(op, args...)
}

// test binds the argument of a construct that takes a boolean.
func (s *scope) test(keyword string, e sql.Expr) *expr.Expr {
	sets := s.setCalls
	bound := asBoolean(s.expr(e), keyword, e.Position())
	if s.setCalls > sets {
		fail(e.Position(), sqlerr.DatatypeMismatch, "argument of %s must not return a set", keyword)
	}
	return bound
}

func (s *scope) is(e *sql.Is) *expr.Expr {
	switch e.Test {
	case sql.IsTrue:
		return negateIf(e.Not, expr.Test(expr.OpNotDistinct, s.test("IS TRUE", e.Operand), boolean(true)))
	case sql.IsFalse:
		return negateIf(e.Not, expr.Test(expr.OpNotDistinct, s.test("IS FALSE", e.Operand), boolean(false)))
	case sql.IsUnknown:
		return negateIf(e.Not, expr.Test(expr.OpIsNull, s.test("IS UNKNOWN", e.Operand)))
	case sql.IsNull:
	}
	isNull := func(v *expr.Expr) *expr.Expr { return negateIf(e.Not, expr.Test(expr.OpIsNull, v)) }
	operand := s.expr(e.Operand)
	if !operand.Type.Is(value.Record) || operand.Type.Fields == nil {
		return isNull(operand)
	}
	// A row is NULL if all its fields are, and is not NULL if none is.
	return s.once(operand, func(row *expr.Expr) *expr.Expr {
		var tests []*expr.Expr
		for _, field := range recordFields(row, e.Pos) {
			tests = append(tests, isNull(field.expr))
		}
		return expr.Test(expr.OpAnd, tests...)
	})
}

func (s *scope) caseExpr(e *sql.Case) *expr.Expr {
	defer s.refuseSets("CASE", s.setCalls, e.Pos)
	if e.Operand == nil {
		return s.cases(e, func(condition sql.Expr) *expr.Expr { return s.test("CASE/WHEN", condition) })
	}
	return s.once(typed(s.expr(e.Operand)), func(operand *expr.Expr) *expr.Expr {
		return s.cases(e, func(match sql.Expr) *expr.Expr {
			return operator("=", match.Position(), operand, s.expr(match))
		})
	})
}

func (s *scope) cases(e *sql.Case, condition func(sql.Expr) *expr.Expr) *expr.Expr {
	// ELSE comes first among the results, as it has the first say in their type.
	conditions, results := make([]*expr.Expr, len(e.Whens)), make([]*expr.Expr, 1+len(e.Whens))
	for i, arm := range e.Whens {
		conditions[i] = condition(arm.Condition)
		results[1+i] = s.expr(arm.Result)
	}
	if results[0] = null(value.Type{}); e.Else != nil {
		results[0] = s.expr(e.Else)
	}
	t := unify("CASE", results, e.Pos)
	args := make([]*expr.Expr, 0, 2*len(results))
	for i, condition := range conditions {
		args = append(args, condition, results[1+i])
	}
	return &expr.Expr{Op: expr.OpCase, Type: t, Args: append(args, results[0])}
}

// refuseSets fails if a construct that skips arguments holds a set-returning call, which would run anyway.
func (s *scope) refuseSets(keyword string, before, position int) {
	if s.setCalls > before {
		fail(position, sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", keyword)
	}
}

// maxRepeatedNodes is the size up to which an operand is written out at each use. A planner then sees
// x BETWEEN a AND b as two plain comparisons, and nesting still cannot make a tree grow exponentially.
const maxRepeatedNodes = 8

// once returns an expression that uses an operand any number of times, and evaluates it as if once.
func (s *scope) once(operand *expr.Expr, use func(*expr.Expr) *expr.Expr) *expr.Expr {
	if repeatable(operand) {
		return use(operand)
	}
	local := s.local(operand, operand.Type)
	return let(local.Column, operand, use(local))
}

func repeatable(operand *expr.Expr) bool {
	nodes := 0
	return !operand.Contains(func(e *expr.Expr) bool {
		nodes++
		return nodes > maxRepeatedNodes || e.Query != nil || e.Op == expr.OpLet || e.Op == expr.OpAnyElement ||
			e.Op == expr.OpCall && e.Func.Volatility == expr.Volatile
	})
}

// local returns a column that an expression sets for itself, from an operand.
func (s *scope) local(operand *expr.Expr, t value.Type) *expr.Expr {
	id := s.newColumn("", t)
	s.locals = put(s.locals, id, operand)
	return s.plan.Ref(id)
}

func let(id expr.ColumnID, operand, body *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpLet, Type: body.Type, Column: id, Args: []*expr.Expr{operand, body}}
}

// when returns e if the test is TRUE, else NULL.
func when(test, e *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: e.Type, Args: []*expr.Expr{test, e, null(e.Type)}}
}

func negateIf(negate bool, test *expr.Expr) *expr.Expr {
	if negate {
		return expr.Test(expr.OpNot, test)
	}
	return test
}

func null(t value.Type) *expr.Expr { return expr.Const(value.Null, t) }

func boolean(b bool) *expr.Expr { return expr.Const(value.Boolean(b), value.Bool.Type()) }

func integer(n int, base value.Base) *expr.Expr { return expr.Const(value.Int(int64(n)), base.Type()) }
