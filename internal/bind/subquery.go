package bind

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// nested binds a query that is within an expression.
func (s *scope) nested(q *sql.Query) result {
	if s.clause.noSubqueries {
		fail(q.Pos, sqlerr.FeatureNotSupported, "cannot use subquery in %s", s.clause.name)
	}
	outer := s.clause
	s.clause.noRecursion = "a subquery"
	r := s.query(q)
	s.clause = outer
	return r
}

// running returns e as an expression that runs the plan of a query.
func (s *scope) running(e *expr.Expr, root plan.Node, q *sql.Query) *expr.Expr {
	e.Query = plan.NewSubquery(root)
	s.subqueries = put(s.subqueries, e.Query, s.source.call.label()+q.Source)
	return e
}

func (s *scope) subquery(e *sql.Subquery) *expr.Expr {
	r := s.nested(e.Query)
	if e.Kind == sql.ExistsSubquery {
		return s.running(expr.Test(expr.OpExists), r.node, e.Query)
	}
	if len(r.columns) != 1 {
		fail(e.Pos, sqlerr.SyntaxError, "subquery must return only one column")
	}
	r = r.settled()
	c := r.columns[0]
	bound := &expr.Expr{Op: expr.OpScalar, Type: c.expr.Type, Column: c.expr.Column}
	s.subqueryNames = put(s.subqueryNames, e, c.name)
	if e.Kind == sql.ArraySubquery {
		if c.expr.Type.Array {
			panic(raise(sqlerr.Unsupported("an array of more than one dimension"), e.Pos))
		}
		bound.Op, bound.Type = expr.OpArrayQuery, c.expr.Type.ArrayOf()
	}
	return s.running(bound, r.node, e.Query)
}

// rowSubquery returns the one row of a subquery as a record.
func (s *scope) rowSubquery(e *sql.Subquery, width int) *expr.Expr {
	r := s.nested(e.Query)
	checkWidth(r, width, e.Pos)
	r.columns = []column{{name: "row", expr: record(exprsOf(r.columns), nil)}}
	r = r.settled()
	row := r.columns[0].expr
	return s.running(&expr.Expr{Op: expr.OpScalar, Type: row.Type, Column: row.Column}, r.node, e.Query)
}

// anyRow binds left op ANY (query), or ALL.
func (s *scope) anyRow(e *sql.Quantified) *expr.Expr {
	r := s.nested(e.Query).settled()
	left := s.operand(e.Left)
	checkWidth(r, len(left.fields), e.Pos)
	for _, c := range r.columns {
		s.locals = put(s.locals, c.expr.Column, expr.Const(value.String(c.name), value.Type{}))
	}
	return s.operandOnce(left, func(left operand) *expr.Expr {
		// NOT (a <> b) is written as a = b, so that NOT IN and <> ALL have one plan.
		op, negate := e.Op, e.All
		if op == "<>" && e.All {
			op, negate = "=", false
		}
		test := s.compare(op, left, operand{exprsOf(r.columns), left.row}, e.Pos)
		test = negateIf(negate, asBoolean(test, "ANY/ALL", e.Pos))
		return negateIf(e.All, s.running(expr.Test(expr.OpAnyRow, test), r.node, e.Query))
	})
}

func checkWidth(r result, width, position int) {
	if len(r.columns) > width {
		fail(position, sqlerr.SyntaxError, "subquery has too many columns")
	} else if len(r.columns) < width {
		fail(position, sqlerr.SyntaxError, "subquery has too few columns")
	}
}
