package starlet

import (
	"fmt"
	"math"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// datum is a value of a type that Starlark lacks, such as numeric or timestamp. It stays as SQL has it, and its
// operators are SQL's.
type datum struct {
	value value.Value
	base  value.Base
}

func (d datum) constant() *expr.Expr { return expr.Const(d.value, d.base.Type()) }

func (d datum) String() string {
	return string(value.AppendText(nil, d.value, d.base.Type(), time.UTC))
}
func (d datum) Type() string { return d.base.Type().InternalName() }
func (d datum) Freeze()      {}

func (d datum) Truth() starlark.Bool {
	return starlark.Bool(d.base != value.JSONB && (d.base != value.Numeric || d.value.NumericSign() != 0 || !d.value.NumericFinite()))
}

func (d datum) Hash() (uint32, error) { return starlark.String(value.AppendKey(nil, d.value)).Hash() }

// CompareSameType is given any other datum, whatever its type in SQL.
func (d datum) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	result, err := operate(op.String(), d, other.(datum))
	if sqlerr.Is(err, sqlerr.UndefinedFunction) && (op == syntax.EQL || op == syntax.NEQ) {
		return op == syntax.NEQ, nil
	}
	return result == starlark.True, err
}

func (d datum) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	left := d
	right, ok := scalar(other)
	if !ok || op == syntax.IN {
		return nil, nil // Starlark says that there is no such operator
	}
	if n, isInt := other.(starlark.Int); isInt && d.base == value.Date {
		if _, err := starlark.AsInt32(n); err == nil {
			right.base = value.Int4 // as a number of days must be
		}
	}
	if side == starlark.Right {
		left, right = right, left
	}
	return operate(op.String(), left, right)
}

func (d datum) Unary(op syntax.Token) (starlark.Value, error) {
	return result(function.Operator(op.String(), d.constant()))
}

// sqlOperators has those that SQL spells otherwise.
var sqlOperators = map[string]string{"==": "=", "!=": "<>"}

func operate(op string, left, right datum) (starlark.Value, error) {
	if op == "//" {
		quotient, err := function.Operator("/", left.constant(), right.constant())
		if err != nil {
			return nil, err
		}
		return result(function.Call("floor", []*expr.Expr{quotient}))
	}
	if name := sqlOperators[op]; name != "" {
		op = name
	}
	return result(function.Operator(op, left.constant(), right.constant()))
}

// result returns the value of an expression over constants.
func result(e *expr.Expr, err error) (starlark.Value, error) {
	v, err := evaluate(e, err)
	if err != nil {
		return nil, err
	}
	return FromSQL(v, e.Type), nil
}

// Attr gives the fields of a date, a time or an interval, by the names that EXTRACT has for them.
func (d datum) Attr(name string) (starlark.Value, error) {
	field, err := result(function.Call("extract", []*expr.Expr{expr.Const(value.String(name), value.Text.Type()), d.constant()}))
	if err != nil {
		return nil, starlark.NoSuchAttrError(fmt.Sprintf("%s has no .%s field", d.Type(), name))
	}
	if n, ok := field.(datum); ok && n.value.NumericFinite() && !n.hasFraction() {
		return n.whole(), nil
	}
	return field, nil
}

func (datum) AttrNames() []string { return nil }

func (d datum) hasFraction() bool {
	if d.base == value.Float8 {
		return d.value.Float() != math.Trunc(d.value.Float())
	} else if d.base != value.Numeric {
		return false
	}
	whole, err := value.RoundNumeric(d.value, 0, value.TowardZero)
	return err != nil || value.Compare(whole, d.value) != 0
}

// whole returns a finite numeric without its fraction.
func (d datum) whole() starlark.Int {
	if n, ok := d.value.UnscaledInt(); ok && d.value.NumericScale() == 0 {
		return starlark.MakeInt64(n)
	}
	return starlark.MakeBigInt(d.value.Unscaled(0))
}

func (d datum) appendJSON(b []byte) []byte {
	switch d.base {
	case value.Numeric:
		return appendJSONNumber(b, d.String())
	case value.JSON, value.JSONB:
		return append(b, d.String()...)
	case value.Geopoint:
		return value.AppendPointJSON(b, d.value)
	case value.Timestamp:
		return append(value.AppendISO8601(append(b, '"'), d.value, nil), '"')
	case value.TimestampTZ:
		return append(value.AppendISO8601(append(b, '"'), d.value, time.UTC), '"')
	default:
		return value.AppendJSONString(b, d.String())
	}
}
