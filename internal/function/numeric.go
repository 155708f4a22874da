package function

import (
	"bytes"
	"math/big"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxFactorial is the greatest number whose factorial is a numeric.
const maxFactorial = 32177

var numericFunctions = append(signOperators(value.Numeric,
	func(v value.Value) (value.Value, error) { return value.NegateNumeric(v), nil },
	func(v value.Value) bool { return v.NumericSign() < 0 }),
	def("+(numeric, numeric) numeric", strict2(value.AddNumeric)),
	def("-(numeric, numeric) numeric", strict2(value.SubtractNumeric)),
	def("*(numeric, numeric) numeric", strict2(value.MultiplyNumeric)),
	def("/(numeric, numeric) numeric", strict2(value.DivideNumeric)),
	def("% mod(numeric, numeric) numeric", strict2(value.ModuloNumeric)),
	def("div(numeric, numeric) numeric", strict2(numericQuotient)),
	def("gcd(numeric, numeric) numeric", strict2(onUnscaled(bigCommonDivisor))),
	def("lcm(numeric, numeric) numeric", strict2(onUnscaled(bigCommonMultiple))),
	def("^ power pow(numeric, numeric) numeric", strict2(value.PowerNumeric)),
	def("round(numeric, int4) numeric", strict2(roundingTo(value.HalfAwayFromZero))),
	def("round(numeric) numeric", strict1(roundingToWhole(value.HalfAwayFromZero))),
	def("trunc(numeric, int4) numeric", strict2(roundingTo(value.TowardZero))),
	def("trunc(numeric) numeric", strict1(roundingToWhole(value.TowardZero))),
	def("floor(numeric) numeric", strict1(roundingToWhole(value.Floor))),
	def("ceil ceiling(numeric) numeric", strict1(roundingToWhole(value.Ceiling))),
	def("sign(numeric) numeric", strict1(numericSign)),
	def("sqrt(numeric) numeric", strict1(value.SqrtNumeric)),
	def("exp(numeric) numeric", strict1(value.ExpNumeric)),
	def("ln(numeric) numeric", strict1(value.LnNumeric)),
	def("log(numeric, numeric) numeric", strict2(value.LogNumeric)),
	def("log log10(numeric) numeric", strict1(numericLog10)),
	def("scale(numeric) int4", strict1(scaleBy(value.Value.NumericScale))),
	def("min_scale(numeric) int4", strict1(scaleBy(leastScale))),
	def("trim_scale(numeric) numeric", strict1(func(v value.Value) (value.Value, error) {
		return value.RoundNumeric(v, leastScale(v), value.TowardZero)
	})),
	def("factorial(int8) numeric", strict1(factorial)),
)

func roundingToWhole(rounding value.Rounding) conversion {
	return func(v value.Value) (value.Value, error) { return value.RoundNumeric(v, 0, rounding) }
}

func numericQuotient(a, b value.Value) (value.Value, error) {
	return value.DivideNumericTo(a, b, 0, value.TowardZero)
}

// onUnscaled makes an operation on integers, which may change them, into one on numerics of one scale.
func onUnscaled(operate func(a, b *big.Int) *big.Int) func(a, b value.Value) (value.Value, error) {
	return func(a, b value.Value) (value.Value, error) {
		if !a.NumericFinite() || !b.NumericFinite() {
			return value.NumericNaN, nil
		}
		scale := max(a.NumericScale(), b.NumericScale())
		return value.BigDecimal(operate(a.Unscaled(scale), b.Unscaled(scale)), scale)
	}
}

func bigCommonDivisor(a, b *big.Int) *big.Int { return new(big.Int).GCD(nil, nil, a, b) }

func bigCommonMultiple(a, b *big.Int) *big.Int {
	if a.Sign() == 0 {
		return a
	}
	return a.Abs(a.Mul(a.Quo(a, bigCommonDivisor(a, b)), b))
}

func numericSign(v value.Value) (value.Value, error) {
	if v == value.NumericNaN {
		return v, nil
	}
	return value.Decimal(int64(v.NumericSign()), 0), nil
}

func numericLog10(v value.Value) (value.Value, error) {
	return value.LogNumeric(value.Decimal(10, 0), v)
}

func scaleBy(measure func(value.Value) int) conversion {
	return func(v value.Value) (value.Value, error) {
		if !v.NumericFinite() {
			return value.Null, nil
		}
		return value.Int(int64(measure(v))), nil
	}
}

// leastScale is the digits after v's point, without trailing zeros.
func leastScale(v value.Value) int {
	text := value.AppendNumeric(nil, v)
	return len(bytes.TrimRight(text[len(text)-v.NumericScale():], "0"))
}

func factorial(v value.Value) (value.Value, error) {
	switch {
	case v.Int() < 0:
		return value.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case v.Int() > maxFactorial:
		return value.Null, value.ErrNumericOverflow
	}
	return value.BigDecimal(new(big.Int).MulRange(1, v.Int()), 0)
}
