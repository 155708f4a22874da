package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var comparisons = map[string]expr.Op{
	"=": expr.OpEqual, "<>": expr.OpNotEqual, "!=": expr.OpNotEqual,
	"<": expr.OpLess, "<=": expr.OpLessOrEqual, ">": expr.OpGreater, ">=": expr.OpGreaterOrEqual,
}

// operandsOf brings the operands of a comparison to one representation. Integers of different sizes
// have one already, and so have floats.
func operandsOf(name string, left, right *expr.Expr) (_, _ *expr.Expr, err error) {
	t, ok := comparisonType(left.Type, right.Type)
	if !ok {
		return nil, nil, noSuchOperator(name, left, right)
	}
	if a, b := left.Type.Fields, right.Type.Fields; a != nil && b != nil && !value.SameTypes(*a, *b) {
		return nil, nil, sqlerr.New(sqlerr.DatatypeMismatch, "cannot compare records with dissimilar column types")
	}
	sides := [...]*expr.Expr{left, right}
	for i, side := range sides {
		if isInteger(side.Type) && isInteger(t) || side.Type.Is(value.Float4) {
			continue
		}
		if sides[i], err = pass(side, t); err != nil {
			return nil, nil, err
		}
	}
	return sides[0], sides[1], nil
}

// comparisonType gives the outcome of choosing among PostgreSQL's comparison operators, which pair the
// types of a category in many ways, without listing them.
func comparisonType(a, b value.Type) (value.Type, bool) {
	either := func(base value.Base) bool { return a.Is(base) || b.Is(base) }
	t := a
	switch {
	case (a.IsReference() || b.IsReference()) && !a.Array && !b.Array:
		t = value.OID.Type()
	case isUnknown(a) && isUnknown(b):
		t = value.Text.Type()
	case isUnknown(a):
		t = b
	case isUnknown(b) || alike(a, b):
	case a.Array || b.Array:
		return t, false
	case either(value.Float4):
		t = value.Float8.Type()
	case either(value.Char) && either(value.Varchar):
		t = value.Char.Type()
	case categoryOf(a) == stringCategory:
		t = value.Text.Type()
	case castsImplicitly(a, b):
		t = b
	}
	if t.Is(value.Varchar) {
		t = value.Text.Type()
	}
	return t, HasOrder(t) && castsImplicitly(a, t) && castsImplicitly(b, t)
}

// HasOrder reports whether values of a type can be compared.
func HasOrder(t value.Type) bool { return t.Base != value.JSON && t.Base != value.Void }

func isInteger(t value.Type) bool { return t.Is(value.Int2) || t.Is(value.Int4) || t.Is(value.Int8) }
