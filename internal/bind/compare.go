package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// notDistinct stands for IS NOT DISTINCT FROM among the names of operators.
const notDistinct = "is not distinct from"

// operand is a side of a comparison. Two rows that are written out compare field by field, so that a NULL
// can make the answer unknown. Rows that are values compare as they sort.
type operand struct {
	fields []*expr.Expr // just one, unless it is a row
	row    bool
}

func single(e *expr.Expr) operand { return operand{fields: []*expr.Expr{e}} }

func (s *scope) operand(e sql.Expr) operand {
	if row, ok := e.(*sql.Row); ok {
		return operand{s.rowFields(row), true}
	}
	return single(s.expr(e))
}

// whole returns an operand as one value.
func whole(o operand) *expr.Expr {
	if o.row {
		return record(o.fields, nil)
	}
	return o.fields[0]
}

// operandOnce is once for each field of an operand.
func (s *scope) operandOnce(o operand, use func(operand) *expr.Expr) *expr.Expr {
	shared := operand{slices.Clone(o.fields), o.row}
	var from func(int) *expr.Expr
	from = func(i int) *expr.Expr {
		if i == len(o.fields) {
			return use(shared)
		}
		return s.once(o.fields[i], func(field *expr.Expr) *expr.Expr {
			shared.fields[i] = field
			return from(i + 1)
		})
	}
	return from(0)
}

func (s *scope) binary(op string, left, right sql.Expr, position int) *expr.Expr {
	if _, row := left.(*sql.Row); !row {
		return operator(op, position, s.expr(left), s.expr(right))
	}
	row := s.operand(left)
	if q, ok := right.(*sql.Subquery); ok && q.Kind == sql.ScalarSubquery {
		return s.once(s.rowSubquery(q, len(row.fields)), func(found *expr.Expr) *expr.Expr {
			return s.compare(op, row, operand{exprsOf(recordFields(found, q.Pos)), true}, position)
		})
	}
	return s.compare(op, row, s.operand(right), position)
}

func exprsOf(columns []column) []*expr.Expr {
	list := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		list[i] = c.expr
	}
	return list
}

func (s *scope) compare(op string, left, right operand, position int) *expr.Expr {
	if !left.row || !right.row {
		return compareValues(op, whole(left), whole(right), position)
	}
	switch {
	case len(left.fields) != len(right.fields):
		fail(position, sqlerr.SyntaxError, "unequal number of entries in row expressions")
	case len(left.fields) == 0:
		fail(position, sqlerr.FeatureNotSupported, "cannot compare rows of zero length")
	case op == "<" || op == "<=" || op == ">" || op == ">=":
		return s.orderRows(op, left.fields, right.fields, position)
	}
	tests := make([]*expr.Expr, len(left.fields))
	for i := range tests {
		tests[i] = compareValues(op, left.fields[i], right.fields[i], position)
		if !tests[i].Type.Is(value.Bool) {
			fail(position, sqlerr.DatatypeMismatch,
				"row comparison operator must yield type boolean, not type %s", tests[i].Type)
		}
	}
	switch {
	case len(tests) == 1:
		return tests[0]
	case op == "<>":
		return expr.Test(expr.OpOr, tests...)
	case op != "=" && op != notDistinct:
		fail(position, sqlerr.FeatureNotSupported, "could not determine interpretation of row comparison operator %s", op)
	}
	return expr.Test(expr.OpAnd, tests...)
}

func compareValues(op string, a, b *expr.Expr, position int) *expr.Expr {
	isNull := func(e *expr.Expr) bool { return e.Op == expr.OpConst && e.Value.IsNull() && e.Type.Is(value.Unknown) }
	switch {
	case op != notDistinct:
		return operator(op, position, a, b)
	case isNull(b):
		return expr.Test(expr.OpIsNull, a)
	case isNull(a):
		return expr.Test(expr.OpIsNull, b)
	}
	return expr.Test(expr.OpNotDistinct, operator("=", position, a, b).Args...)
}

// orderRows writes (a, b) < (x, y) as a <= x AND (a < x OR b < y), whose first term an index can serve.
func (s *scope) orderRows(op string, left, right []*expr.Expr, position int) *expr.Expr {
	if len(left) == 1 {
		return operator(op, position, left[0], right[0])
	}
	return s.operandOnce(operand{fields: []*expr.Expr{left[0], right[0]}}, func(first operand) *expr.Expr {
		return expr.Test(expr.OpAnd, operator(op[:1]+"=", position, first.fields...), expr.Test(expr.OpOr,
			operator(op[:1], position, first.fields...), s.orderRows(op, left[1:], right[1:], position)))
	})
}

func (s *scope) between(e *sql.Between) *expr.Expr {
	middle, low, high := s.operand(e.Operand), s.operand(e.Low), s.operand(e.High)
	return negateIf(e.Not, s.operandOnce(middle, func(middle operand) *expr.Expr {
		within := func(low, high operand) *expr.Expr {
			return expr.Test(expr.OpAnd, s.compare(">=", middle, low, e.Pos), s.compare("<=", middle, high, e.Pos))
		}
		if !e.Symmetric {
			return within(low, high)
		}
		return s.operandOnce(low, func(low operand) *expr.Expr {
			return s.operandOnce(high, func(high operand) *expr.Expr {
				return expr.Test(expr.OpOr, within(low, high), within(high, low))
			})
		})
	}))
}

// inRange binds a range, which runs from the lesser of its bounds to the greater, as two comparisons that an index
// can serve.
func (s *scope) inRange(e *sql.InRange) *expr.Expr {
	values := s.exprs([]sql.Expr{e.Operand, e.Low, e.High})
	t := unify("IN", values, e.Pos)
	below := map[bool]string{false: "<", true: "<="}
	return negateIf(e.Not, s.operandOnce(operand{fields: values}, func(o operand) *expr.Expr {
		middle, a, b := o.fields[0], o.fields[1], o.fields[2]
		bound := func(forward, reversed *expr.Expr) *expr.Expr {
			return &expr.Expr{Op: expr.OpCase, Type: t, Args: []*expr.Expr{
				operator("<=", e.Pos, a, b), forward, operator(">", e.Pos, a, b), reversed, null(t),
			}}
		}
		return expr.Test(expr.OpAnd,
			operator(below[e.WithLow], e.Pos, bound(a, b), middle), operator(below[e.WithHigh], e.Pos, middle, bound(b, a)))
	}))
}

// in binds IN with a list. The items that read no column become one array, if they have a type in common with
// the left side; each other item is a comparison of its own.
func (s *scope) in(e *sql.In) *expr.Expr {
	return negateIf(e.Not, s.operandOnce(s.operand(e.Operand), func(left operand) *expr.Expr {
		var fixed, tests []*expr.Expr
		var others []operand
		for _, item := range e.List {
			before := len(s.references)
			if right := s.operand(item); left.row || right.row || len(s.references) > before {
				others = append(others, right)
			} else {
				fixed = append(fixed, right.fields[0])
			}
		}
		if array := arrayFor(left, fixed, e.Pos); array != nil {
			tests, fixed = append(tests, s.anyElement("=", false, left.fields[0], array, e.Pos)), nil
		}
		for _, item := range fixed {
			tests = append(tests, s.compare("=", left, single(item), e.Pos))
		}
		for _, item := range others {
			tests = append(tests, s.compare("=", left, item, e.Pos))
		}
		if len(tests) == 1 {
			return tests[0]
		}
		return expr.Test(expr.OpOr, tests...)
	}))
}

// arrayFor returns the array of items to look for left in, or nil if there is none.
func arrayFor(left operand, items []*expr.Expr, position int) *expr.Expr {
	if len(items) < 2 {
		return nil
	}
	t, err := function.CommonType("IN", slices.Concat(left.fields, items))
	if err != nil || t.Array || t.Base == value.Record {
		return nil
	}
	return arrayOf(items, t.Plain(), position)
}

func (s *scope) quantified(e *sql.Quantified) *expr.Expr {
	if e.Query != nil {
		return s.anyRow(e)
	}
	left, array := s.expr(e.Left), s.expr(e.Array)
	if array.Type.Is(value.Unknown) {
		element := typed(left).Type.Plain()
		if element.Is(value.Varchar) {
			element = value.Text.Type()
		}
		array = cast(array, element.ArrayOf(), function.Implicit, e.Array.Position())
	}
	if !array.Type.Array {
		fail(e.Pos, sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	return s.anyElement(e.Op, e.All, left, array, e.Pos)
}

// anyElement binds left op ANY (array), or ALL.
func (s *scope) anyElement(op string, all bool, left, array *expr.Expr, position int) *expr.Expr {
	if op == "=" && !all || op == "<>" && all {
		pair := operator(op, position, left, null(array.Type.Element())).Args
		array = cast(array, pair[1].Type.Plain().ArrayOf(), function.Implicit, position)
		return negateIf(all, expr.Test(expr.OpIn, pair[0], array))
	}
	return s.once(left, func(left *expr.Expr) *expr.Expr {
		element := s.local(array, array.Type.Element())
		test := operator(op, position, left, element)
		if !test.Type.Is(value.Bool) {
			fail(position, sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
		}
		some := expr.Test(expr.OpAnyElement, array, negateIf(all, test))
		some.Column = element.Column
		return negateIf(all, some)
	})
}
