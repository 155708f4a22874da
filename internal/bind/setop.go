package bind

import (
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (s *scope) values(values *sql.Values) result {
	s.clause = clause{name: "VALUES"}
	rows := s.rows(values, s.expr)
	fields, cells := make([]value.Field, len(rows[0])), make([]*expr.Expr, len(rows))
	if len(fields) > maxTargets {
		fail(values.Pos, sqlerr.TooManyColumns, "VALUES lists can have at most %d entries", maxTargets)
	}
	for i := range fields {
		for j, row := range rows {
			cells[j] = row[i]
		}
		t := unify("VALUES", cells, values.Pos)
		for j, row := range rows {
			row[i] = cells[j]
		}
		fields[i] = value.Field{Name: "column" + strconv.Itoa(i+1), Type: t}
	}
	ids := s.newColumns(fields)
	return s.produced(&plan.Values{Columns: ids, Rows: rows}, ids)
}

// rows binds the lists of VALUES, using bind for each item that is one value.
func (s *scope) rows(values *sql.Values, bind func(sql.Expr) *expr.Expr) [][]*expr.Expr {
	rows := make([][]*expr.Expr, len(values.Rows))
	for i, row := range values.Rows {
		if rows[i] = s.list(row, bind); len(rows[i]) != len(rows[0]) {
			fail(row[0].Position(), sqlerr.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	return rows
}

// list binds expressions among which a star stands for several.
func (s *scope) list(items []sql.Expr, bind func(sql.Expr) *expr.Expr) []*expr.Expr {
	list := make([]*expr.Expr, 0, len(items))
	for _, item := range items {
		spread, ok := s.spreadStar(item)
		if !ok {
			list = append(list, bind(item))
		}
		for _, c := range spread {
			list = append(list, c.expr)
		}
	}
	return list
}

func (s *scope) setOperation(op *sql.SetOperation) result {
	if op.Op != sql.Union && op.All {
		s.clause.noRecursion = op.Op.String()
	}
	left := s.query(op.Left)
	if op.Op == sql.Except {
		s.clause.noRecursion = op.Op.String()
	}
	return s.combine(op, left, s.query(op.Right))
}

func (s *scope) combine(op *sql.SetOperation, left, right result) result {
	fields := commonFields(op, left, right)
	node := &plan.SetOp{Kind: setKind(op), Columns: s.newColumns(fields)}
	node.Arms = []plan.Arm{left.convert(fields, op.Left.Pos).arm()}
	if first, ok := node.Arms[0].Input.(*plan.SetOp); ok && node.Kind == plan.UnionAll && first.Kind == plan.UnionAll &&
		slices.Equal(first.Columns, node.Arms[0].Columns) {
		node.Arms = first.Arms
	}
	node.Arms = append(node.Arms, right.convert(fields, op.Right.Pos).arm())
	r := s.produced(node, node.Columns)
	if op.Op == sql.Union && !op.All {
		r.node = &plan.Aggregate{Input: node, GroupBy: node.Columns}
	}
	r.obstacle = "UNION/INTERSECT/EXCEPT"
	return r
}

func setKind(op *sql.SetOperation) plan.SetKind {
	switch {
	case op.Op == sql.Union:
		return plan.UnionAll
	case op.Op == sql.Intersect && op.All:
		return plan.IntersectAll
	case op.Op == sql.Intersect:
		return plan.Intersect
	case op.All:
		return plan.ExceptAll
	}
	return plan.Except
}

// commonFields returns the names and types of a set operation's result.
func commonFields(op *sql.SetOperation, left, right result) []value.Field {
	if len(left.columns) != len(right.columns) {
		fail(op.Right.Pos, sqlerr.SyntaxError, "each %s query must have the same number of columns", op.Op)
	}
	fields := left.fields()
	for i := range fields {
		pair := []*expr.Expr{left.columns[i].expr, right.columns[i].expr}
		fields[i].Type = commonType(op.Op.String(), pair, op.Right.Pos)
		if op.Op != sql.Union || !op.All {
			checkComparable(fields[i].Type, op.Pos)
		}
	}
	return fields
}

// convert settles r with the types of the given fields.
func (r result) convert(fields []value.Field, position int) result {
	for i, c := range r.columns {
		r.columns[i].expr = cast(c.expr, fields[i].Type, function.Implicit, position)
	}
	return r.computed()
}
