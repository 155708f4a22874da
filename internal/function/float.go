package function

import (
	"cmp"
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/floatmath"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const radiansPerDegree = math.Pi / 180

var errFloatDomain = sqlerr.New(sqlerr.NumericValueOutOfRange, "input is out of range")

var doubleFunctions = []overload{
	def("round(float8) float8", pure1(math.RoundToEven)),
	def("trunc(float8) float8", pure1(math.Trunc)),
	def("ceil ceiling(float8) float8", pure1(math.Ceil)),
	def("floor(float8) float8", pure1(math.Floor)),
	def("sign(float8) float8", pure1(floatSign)),
	def("cbrt ||/(float8) float8", pure1(math.Cbrt)),
	def("sqrt |/(float8) float8", checked1(floatRoot)),
	def("^ power pow(float8, float8) float8", floatOperation(floatPower).giving(value.Float8)),
	def("exp(float8) float8", checked1(func(f float64) (value.Value, error) {
		return floatResult(value.Float8, floatmath.Exp(f), isInfinite(f), isInfinite(f))
	})),
	def("ln(float8) float8", checked1(floatLogarithm(floatmath.Ln))),
	def("log log10(float8) float8", checked1(floatLogarithm(floatmath.Log10))),
	def("sinh(float8) float8", pure1(floatmath.Sinh)),
	def("cosh(float8) float8", pure1(floatmath.Cosh)),
	def("tanh(float8) float8", pure1(floatmath.Tanh)),
	def("asinh(float8) float8", pure1(math.Asinh)),
	def("acosh(float8) float8", withDomain(math.Acosh)),
	def("atanh(float8) float8", withDomain(math.Atanh)),
	def("degrees(float8) float8", checked1(func(f float64) (value.Value, error) {
		return divideFloats(value.Float8, f, radiansPerDegree)
	})),
	def("radians(float8) float8", checked1(func(f float64) (value.Value, error) {
		return multiplyFloats(value.Float8, f, radiansPerDegree)
	})),
	def("pi() float8", strict(func(*expr.Env, *expr.Expr, []value.Value) (value.Value, error) {
		return value.Float(math.Pi), nil
	}).total()),
	def("random() float8", strict(func(env *expr.Env, _ *expr.Expr, _ []value.Value) (value.Value, error) {
		return value.Float(float64(env.Host.Random()>>11) / (1 << 53)), nil // as many bits as a float has
	}).volatile()),
}

func floatFunctions() []overload {
	list := slices.Concat(doubleFunctions, trigonometry("", floatmath.Radians), trigonometry("d", floatmath.Degrees))
	for i, base := range floatBases {
		for j, other := range floatBases {
			wider := floatBases[max(i, j)]
			list = append(list,
				defOver("+", floatOperation(addFloats).giving(wider), wider, base, other),
				defOver("-", floatOperation(subtractFloats).giving(wider), wider, base, other),
				defOver("*", floatOperation(multiplyFloats).giving(wider), wider, base, other),
				defOver("/", floatOperation(divideFloats).giving(wider), wider, base, other))
		}
		list = append(list, signOperators(base,
			func(v value.Value) (value.Value, error) { return value.Float(-v.Float()), nil },
			func(v value.Value) bool { return math.Signbit(v.Float()) })...)
	}
	return list
}

func trigonometry(suffix string, unit floatmath.Unit) []overload {
	signature := suffix + "(float8) float8"
	return []overload{
		def("sin"+signature, withDomain(unit.Sin)),
		def("cos"+signature, withDomain(unit.Cos)),
		def("tan"+signature, withDomain(unit.Tan)),
		def("cot"+signature, withDomain(func(f float64) float64 { return 1 / unit.Tan(f) })),
		def("asin"+signature, withDomain(unit.Asin)),
		def("acos"+signature, withDomain(unit.Acos)),
		def("atan"+signature, pure1(unit.Atan)),
		def("atan2"+suffix+"(float8, float8) float8", pure2(unit.Atan2)),
	}
}

// withDomain is for a function that gives NaN outside its domain, which is an error in SQL.
func withDomain(apply func(float64) float64) body {
	return checked1(func(f float64) (float64, error) {
		result := apply(f)
		if math.IsNaN(result) && !math.IsNaN(f) {
			return 0, errFloatDomain
		}
		return result, nil
	})
}

func floatSign(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return float64(cmp.Compare(f, 0))
}

func floatRoot(f float64) (value.Value, error) {
	if f < 0 {
		return value.Null, value.ErrNegativeRoot
	}
	return value.Float(math.Sqrt(f)), nil
}

func floatLogarithm(log func(float64) float64) func(float64) (value.Value, error) {
	return func(f float64) (value.Value, error) {
		switch {
		case f == 0:
			return value.Null, value.ErrLogOfZero
		case f < 0:
			return value.Null, value.ErrNegativeLog
		}
		return value.Float(log(f)), nil
	}
}

func floatPower(base value.Base, x, y float64) (value.Value, error) {
	switch {
	case x == 0 && y < 0:
		return value.Null, value.ErrPowerOfZero
	case x < 0 && math.Floor(y) < y:
		return value.Null, value.ErrComplexPower
	}
	unbounded := isInfinite(x) || isInfinite(y)
	return floatResult(base, floatmath.Pow(x, y), unbounded, unbounded || x == 0)
}
