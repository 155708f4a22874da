package function

import (
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var (
	errFloatOverflow  = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	errFloatUnderflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
	errBigintRange    = outOfRange(value.Int8)
)

func outOfRange(base value.Base) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", base.Type())
}

func integerBits(base value.Base) int { return 8 * int(base.Type().Size()) }

// wrapped returns n cut down to an integer of the given bits.
func wrapped(n int64, bits int) int64 {
	unused := uint(64-bits) & 63
	return n << unused >> unused
}

// integerOperation works on bigints. Its caller checks the result against a smaller type.
type integerOperation func(a, b int64) (int64, error)

// giving passes bare words where the general adapters would pass whole values, since integer and
// float arithmetic is little else.
func (operate integerOperation) giving(base value.Base) body {
	bits, errRange := integerBits(base), outOfRange(base)
	return body{compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		left, right := args[0], args[1]
		return func(env *expr.Env) (value.Value, error) {
			a, err := left(env)
			if err != nil {
				return value.Null, err
			}
			b, err := right(env)
			if err != nil || a.IsNull() || b.IsNull() {
				return value.Null, err
			}
			n, err := operate(a.Int(), b.Int())
			if wrapped(n, bits) != n {
				err = errRange
			}
			return value.Int(n), err
		}
	}}
}

func addIntegers(a, b int64) (int64, error) {
	if (a+b > a) != (b > 0) {
		return 0, errBigintRange
	}
	return a + b, nil
}

func subtractIntegers(a, b int64) (int64, error) {
	if (a-b < a) != (b > 0) {
		return 0, errBigintRange
	}
	return a - b, nil
}

func multiplyIntegers(a, b int64) (int64, error) {
	if product, ok := value.MultiplyInts(a, b); ok {
		return product, nil
	}
	return 0, errBigintRange
}

func divideIntegers(a, b int64) (int64, error) {
	switch b {
	case 0:
		return 0, value.ErrDivisionByZero
	case -1:
		return subtractIntegers(0, a)
	}
	return a / b, nil
}

func moduloIntegers(a, b int64) (int64, error) {
	if b == 0 {
		return 0, value.ErrDivisionByZero
	}
	return a % b, nil
}

// floatOperation gives a real or a double precision, as base says.
type floatOperation func(base value.Base, a, b float64) (value.Value, error)

func (operate floatOperation) giving(base value.Base) body {
	return body{compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		left, right := args[0], args[1]
		return func(env *expr.Env) (value.Value, error) {
			a, err := left(env)
			if err != nil {
				return value.Null, err
			}
			b, err := right(env)
			if err != nil || a.IsNull() || b.IsNull() {
				return value.Null, err
			}
			return operate(base, a.Float(), b.Float())
		}
	}}
}

func isInfinite(f float64) bool { return math.Abs(f) > math.MaxFloat64 }

// floatResult rounds f to base. An infinity or a zero that the operands do not account for is an error.
func floatResult(base value.Base, f float64, mayBeInfinite, mayBeZero bool) (value.Value, error) {
	if base == value.Float4 {
		f = float64(float32(f))
	}
	switch {
	case isInfinite(f) && !mayBeInfinite:
		return value.Null, errFloatOverflow
	case f == 0 && !mayBeZero:
		return value.Null, errFloatUnderflow
	}
	return value.Float(f), nil
}

func addFloats(base value.Base, a, b float64) (value.Value, error) {
	return floatResult(base, a+b, isInfinite(a) || isInfinite(b), true)
}

func subtractFloats(base value.Base, a, b float64) (value.Value, error) {
	return floatResult(base, a-b, isInfinite(a) || isInfinite(b), true)
}

func multiplyFloats(base value.Base, a, b float64) (value.Value, error) {
	return floatResult(base, a*b, isInfinite(a) || isInfinite(b), a == 0 || b == 0)
}

func divideFloats(base value.Base, a, b float64) (value.Value, error) {
	if b == 0 && !math.IsNaN(a) {
		return value.Null, value.ErrDivisionByZero
	}
	return floatResult(base, a/b, isInfinite(a), a == 0 || isInfinite(b))
}

// numericChain does numeric arithmetic until a step fails, and keeps that step's error.
type numericChain struct{ err error }

func (c *numericChain) apply(operate func(a, b value.Value) (value.Value, error), a, b value.Value) value.Value {
	if c.err == nil {
		a, c.err = operate(a, b)
	}
	if c.err != nil {
		return value.NumericNaN
	}
	return a
}

func (c *numericChain) subtract(a, b value.Value) value.Value {
	return c.apply(value.SubtractNumeric, a, b)
}

func (c *numericChain) multiply(a, b value.Value) value.Value {
	return c.apply(value.MultiplyNumeric, a, b)
}

func (c *numericChain) round(v value.Value, scale int) value.Value {
	return c.apply(roundingTo(value.HalfAwayFromZero), v, value.Int(int64(scale)))
}

// shift returns v * 10^places.
func (c *numericChain) shift(v value.Value, places int) value.Value {
	return c.apply(func(v, _ value.Value) (value.Value, error) {
		if !v.NumericFinite() {
			return v, nil
		}
		return value.BigDecimal(v.Unscaled(v.NumericScale()), v.NumericScale()-places)
	}, v, value.Null)
}

func roundingTo(rounding value.Rounding) func(v, scale value.Value) (value.Value, error) {
	return func(v, scale value.Value) (value.Value, error) {
		return value.RoundNumeric(v, int(scale.Int()), rounding)
	}
}
