package value

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The errors of roots, logarithms and powers.
var (
	ErrNegativeRoot = sqlerr.New(sqlerr.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
	ErrLogOfZero    = sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	ErrNegativeLog  = sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	ErrPowerOfZero  = sqlerr.New(sqlerr.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
	ErrComplexPower = sqlerr.New(sqlerr.InvalidArgumentForPowerFunction,
		"a negative number raised to a non-integer power yields a complex result")
)

const (
	// maxExponent is the least power of e that PostgreSQL takes for an overflow.
	maxExponent = 6000
	// guardDigits are computed beyond a result's last, so that it is rounded correctly.
	guardDigits = 30
	// log10OfE has the digits that PostgreSQL uses, since they decide a result's scale.
	log10OfE = 0.434294481903252
)

var numericOne = Decimal(1, 0)

// inexactScale is the scale of a result whose first digit is estimated to be at 10^place.
func inexactScale(place int, a, b Value) int {
	return min(max(InexactDigits-place, a.NumericScale(), b.NumericScale()), MaxInexactScale)
}

// SqrtNumeric returns the square root of v.
func SqrtNumeric(v Value) (Value, error) {
	group, _ := v.LeadingGroup()
	return SqrtNumericTo(v, inexactScale((group+1)*groupDigits/2-1, v, v))
}

// SqrtNumericTo returns the square root of v at the given scale.
func SqrtNumericTo(v Value, scale int) (Value, error) {
	switch {
	case v.NumericSign() < 0:
		return Null, ErrNegativeRoot
	case !v.NumericFinite():
		return v, nil
	}
	root := v.Unscaled(2 * (scale + 1))
	return BigDecimal(HalfAwayFromZero.Divide(root.Sqrt(root), PowerOfTen(1)), scale)
}

// ExpNumeric returns e to the power v.
func ExpNumeric(v Value) (Value, error) {
	switch v.class() {
	case finite:
		place := int(min(max(v.NumericFloat()*log10OfE, -maxExponent), maxExponent))
		scale := inexactScale(place, v, v)
		return roundedExp(v.bigFloat(scale+max(place, 0)), scale)
	case negativeInfinity:
		return Decimal(0, 0), nil
	}
	return v, nil
}

func roundedExp(x *big.Float, scale int) (Value, error) {
	switch power, _ := x.Float64(); {
	case power >= maxExponent:
		return Null, ErrNumericOverflow
	case power <= -maxExponent:
		return Decimal(0, scale), nil
	}
	return roundBigFloat(bigExp(x), scale)
}

func checkLogarithm(v Value) error {
	switch {
	case v.NumericSign() < 0:
		return ErrNegativeLog
	case v.NumericSign() == 0 && v != NumericNaN:
		return ErrLogOfZero
	}
	return nil
}

// LnNumeric returns the natural logarithm of v.
func LnNumeric(v Value) (Value, error) {
	if err := checkLogarithm(v); err != nil || !v.NumericFinite() {
		return v, err
	}
	scale := inexactScale(lnPlace(v), v, v)
	return roundBigFloat(bigLn(v.bigFloat(scale)), scale)
}

// LogNumeric returns the logarithm of v to the given base.
func LogNumeric(base, v Value) (Value, error) {
	if base == NumericNaN || v == NumericNaN {
		return NumericNaN, nil
	}
	switch err := cmp.Or(checkLogarithm(base), checkLogarithm(v)); {
	case err != nil:
		return Null, err
	case !base.NumericFinite():
		return DivideNumeric(v, base)
	case !v.NumericFinite():
		return v, nil
	case compareNumeric(base, numericOne) == 0:
		return Null, ErrDivisionByZero
	}
	scale := inexactScale(lnPlace(v)-lnPlace(base), base, v)
	digits := scale + 2*max(-lnPlace(base), 0) // a small divisor both lacks digits and magnifies errors
	quotient := bigLn(v.bigFloat(digits))
	return roundBigFloat(quotient.Quo(quotient, bigLn(base.bigFloat(digits))), scale)
}

// lnPlace estimates, as PostgreSQL does, the place of the first digit of a positive number's logarithm.
func lnPlace(v Value) int {
	if compareNumeric(v, Decimal(9, 1)) < 0 || compareNumeric(v, Decimal(11, 1)) > 0 {
		return int(math.Log10(math.Abs(log10Of(v) * math.Ln10)))
	}
	if distance, _ := SubtractNumeric(v, numericOne); distance.NumericSign() != 0 {
		return distance.NumericMagnitude() - 1
	}
	return 0
}

// log10Of estimates the logarithm of the size of a number that may be beyond the range of a float.
func log10Of(v Value) float64 {
	fraction := v.bigFloat(0)
	exponent := fraction.MantExp(fraction)
	f, _ := fraction.Float64()
	return math.Log10(math.Abs(f)) + float64(exponent)*math.Ln2/math.Ln10
}

// PowerNumeric returns base to the given power.
func PowerNumeric(base, power Value) (Value, error) {
	whole, _ := RoundNumeric(power, 0, TowardZero)
	switch {
	case base.NumericSign() == 0 && base != NumericNaN && power.NumericSign() < 0:
		return Null, ErrPowerOfZero
	case base.NumericSign() < 0 && compareNumeric(whole, power) != 0:
		return Null, ErrComplexPower
	case !base.NumericFinite() || !power.NumericFinite():
		return NumericFromFloat(math.Pow(standIn(base, false), standIn(power, true))), nil
	case whole.kind == kindDecimal && whole.word == int64(int32(whole.word)) && compareNumeric(whole, power) == 0:
		return wholePower(base, whole.word)
	case base.NumericSign() == 0:
		return Decimal(0, InexactDigits), nil
	case base.NumericSign() > 0:
		return positivePower(base, power)
	}
	v, err := positivePower(NegateNumeric(base), power)
	if err == nil && whole.Unscaled(0).Bit(0) == 1 {
		v = NegateNumeric(v)
	}
	return v, err
}

// standIn returns a float that acts as v does in a power whose other side is not finite. What counts is
// the sign, and whether a base is beyond 1, or an exponent odd.
func standIn(v Value, exponent bool) float64 {
	if !v.NumericFinite() {
		return v.NumericFloat()
	}
	sign := float64(v.NumericSign())
	if exponent {
		return sign * float64(2-v.Unscaled(0).Bit(0))
	}
	return math.Ldexp(sign, v.Unscaled(v.NumericScale()).CmpAbs(PowerOfTen(v.NumericScale())))
}

func positivePower(base, power Value) (Value, error) {
	// The scale comes from an estimate of ln(base) * power, made with as few digits as PostgreSQL's.
	roughScale := min(max(8-lnPlace(base), 0), MaxNumericScale)
	rough, _ := roundBigFloat(bigLn(base.bigFloat(roughScale)), roughScale)
	rough, err := MultiplyNumeric(rough, power)
	if err != nil {
		return Null, err
	}
	rough, _ = RoundNumeric(rough, roughScale, HalfAwayFromZero)
	place := int(min(max(rough.NumericFloat()*log10OfE, -maxExponent), maxExponent))
	scale := inexactScale(place, base, power)
	digits := scale + max(place, 0) + roughScale
	exponent := bigLn(base.bigFloat(digits))
	return roundedExp(exponent.Mul(exponent, power.bigFloat(digits)), scale)
}

// wholePower squares and multiplies in decimal, so that a result of few digits is exact before it is rounded.
func wholePower(base Value, n int64) (Value, error) {
	scale := inexactScale(0, base, base)
	if n == 0 {
		return RoundNumeric(numericOne, scale, TowardZero)
	}
	place := float64(n) * log10Of(base)
	switch {
	case place > MaxNumericMagnitude+1:
		return Null, ErrNumericOverflow
	case place < float64(-scale-2):
		return Decimal(0, scale), nil
	}
	keptScale := scale + 2*int(max(place, 0)) + guardDigits // the reciprocal of a small number doubles its error's digits
	result, resultScale := big.NewInt(1), 0
	for bit := bits.Len64(absolute(n)) - 1; bit >= 0; bit-- {
		result, resultScale = result.Mul(result, result), 2*resultScale
		if absolute(n)>>bit&1 == 1 {
			result, resultScale = result.Mul(result, base.Unscaled(base.NumericScale())), resultScale+base.NumericScale()
		}
		if resultScale > keptScale {
			result, resultScale = ShiftDecimal(result, keptScale-resultScale), keptScale
		}
	}
	if n < 0 {
		return BigDecimal(HalfAwayFromZero.Divide(PowerOfTen(scale+resultScale), result), scale)
	}
	return BigDecimal(HalfAwayFromZero.Divide(ShiftDecimal(result, scale), PowerOfTen(resultScale)), scale)
}
