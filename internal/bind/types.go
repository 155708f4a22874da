package bind

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Type returns the type that a name means.
func Type(name sql.TypeName) (value.Type, error) {
	if !isBuiltIn(name.Schema) {
		return value.Type{}, sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", name.QualifiedName).At(name.Pos)
	}
	t, err := value.TypeNamed(name.Name, name.Modifiers)
	if err != nil {
		return t, sqlerr.From(err).At(name.Pos)
	}
	if name.FirstField != "" {
		t = t.WithIntervalFields(value.UnitNamed(name.FirstField), value.UnitNamed(name.LastField))
	}
	t.Array = t.Array || name.Array
	return t, nil
}

// isBuiltIn reports whether a schema, as written, has the built-in types and functions.
func isBuiltIn(schema string) bool { return schema == "" || schema == catalog.PostgresSchema }

func (s *scope) explicitCast(e *sql.Cast) *expr.Expr {
	t, err := Type(e.Type)
	check(err, e.Pos)
	if array, ok := e.Operand.(*sql.Array); ok && t.Array {
		return arrayOf(s.exprs(array.Elements), t.Element(), array.Pos)
	}
	operand, at := s.expr(e.Operand), e.Pos
	if operand.Type.Is(value.Unknown) {
		at = e.Operand.Position()
	}
	if needsLookup(operand.Type, t) {
		return s.lookUp(operand, t, at)
	}
	return cast(operand, t, function.Explicit, at)
}

func cast(e *expr.Expr, to value.Type, context function.Context, position int) *expr.Expr {
	e, err := function.Cast(e, to, context)
	check(err, position)
	return e
}

// typed makes text of an expression that has no type yet.
func typed(e *expr.Expr) *expr.Expr {
	if e.Type.Is(value.Unknown) {
		return cast(e, value.Text.Type(), function.Implicit, 0)
	}
	return e
}

// argument converts the argument of a construct to the type that it takes, as if by assignment.
func argument(e *expr.Expr, to value.Type, construct string, position int) *expr.Expr {
	converted, err := function.Cast(e, to, function.Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		fail(position, sqlerr.DatatypeMismatch,
			"argument of %s must be type %s, not type %s", construct, to.Plain(), e.Type.Plain())
	}
	check(err, position)
	return converted
}

func asBoolean(e *expr.Expr, construct string, position int) *expr.Expr {
	return argument(e, value.Bool.Type(), construct, position)
}

func commonType(construct string, list []*expr.Expr, position int) value.Type {
	t, err := function.CommonType(construct, list)
	check(err, position)
	return t
}

// unify converts expressions, in place, to the type that they have in common.
func unify(construct string, list []*expr.Expr, position int) value.Type {
	t := commonType(construct, list, position)
	for i, e := range list {
		list[i] = cast(e, t, function.Implicit, position)
	}
	return t
}

// asKey returns e as something to sort or group by.
func asKey(e *expr.Expr, position int) *expr.Expr {
	checkComparable(e.Type, position)
	return typed(e)
}

func checkComparable(t value.Type, position int) {
	if !function.HasOrder(t) {
		fail(position, sqlerr.UndefinedFunction, "could not identify an ordering or equality operator for type %s", t)
	}
}

// collate accepts the collations that order text by its bytes.
func (s *scope) collate(e *sql.Collate) *expr.Expr {
	operand := s.expr(e.Operand)
	switch operand.Type.Base {
	case value.Unknown, value.Text, value.Varchar, value.Char, value.Name:
	default:
		fail(e.Pos, sqlerr.DatatypeMismatch, "collations are not supported by type %s", operand.Type)
	}
	if name := e.Collation.Name; name != "C" && name != "POSIX" && name != "default" {
		panic(raise(sqlerr.Unsupported("collation %q", name).WithHint("Text sorts by its bytes, as in \"C\"."), e.Pos))
	}
	return operand
}
