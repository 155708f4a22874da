package value

import (
	"math"
	"math/big"
	"math/bits"
)

// A result that cannot be exact gets the scale that PostgreSQL gives it: one that keeps at least
// InexactDigits significant digits, up to MaxInexactScale.
const (
	InexactDigits   = 16
	MaxInexactScale = 1000
)

// groupDigits is the digits that PostgreSQL stores together. They show in its scales and its binary form.
const groupDigits = 4

// Rounding is a way to drop digits.
type Rounding uint8

// The roundings.
const (
	HalfAwayFromZero Rounding = iota
	TowardZero
	Floor
	Ceiling
)

// step is what to add to a quotient that was cut toward zero, given the sign of the part that was cut
// and whether that was at least a half.
func (r Rounding) step(sign int, half bool) int64 {
	if r == HalfAwayFromZero && half || r == Floor && sign < 0 || r == Ceiling && sign > 0 {
		return int64(sign)
	}
	return 0
}

// Divide returns a / b, rounded to an integer.
func (r Rounding) Divide(a, b *big.Int) *big.Int {
	quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	step := r.step(rest.Sign()*b.Sign(), rest.Lsh(rest, 1).CmpAbs(b) >= 0)
	return quotient.Add(quotient, rest.SetInt64(step))
}

// RoundNumeric returns v with the given digits after its point, or zeros before it if that is negative.
func RoundNumeric(v Value, scale int, rounding Rounding) (Value, error) {
	scale = min(max(scale, -MaxNumericMagnitude-1), MaxNumericScale)
	dropped := v.NumericScale() - scale
	if dropped == 0 || !v.NumericFinite() {
		return v, nil
	}
	if v.kind == kindDecimal && scale >= 0 {
		if dropped < 0 {
			if n, ok := shiftWord(v.word, -dropped); ok {
				return Decimal(n, scale), nil
			}
		} else if dropped < maxInt64Digits {
			unit := int64(powersOfTen[dropped])
			rest := v.word % unit
			step := rounding.step(int(min(max(rest, -1), 1)), 2*absolute(rest) >= uint64(unit))
			return Decimal(v.word/unit+step, scale), nil
		}
	}
	if dropped < 0 {
		return BigDecimal(v.Unscaled(scale), scale)
	}
	return BigDecimal(rounding.Divide(v.Unscaled(v.NumericScale()), PowerOfTen(dropped)), scale)
}

// NumericInt returns a numeric rounded to an integer, and whether that fits.
func (v Value) NumericInt() (int64, bool) {
	v, err := RoundNumeric(v, 0, HalfAwayFromZero)
	return v.word, err == nil && v.kind == kindDecimal
}

// NegateNumeric returns -v.
func NegateNumeric(v Value) Value {
	switch {
	case v.kind == kindDecimal && v.word != math.MinInt64:
		v.word = -v.word
		return v
	case !v.NumericFinite():
		return NumericInfinity(-v.NumericSign())
	}
	n := v.Unscaled(v.NumericScale())
	v, _ = BigDecimal(n.Neg(n), v.NumericScale()) // the limits are the same on both sides
	return v
}

// AddNumeric returns a + b, at the greater of their scales.
func AddNumeric(a, b Value) (Value, error) {
	if x, y, ok := aligned(a, b); ok && (x+y > x) == (y > 0) {
		return Decimal(x+y, int(max(a.scale, b.scale))), nil
	}
	switch {
	case a.NumericFinite() && b.NumericFinite():
		scale := max(a.NumericScale(), b.NumericScale())
		sum := a.Unscaled(scale)
		return BigDecimal(sum.Add(sum, b.Unscaled(scale)), scale)
	case a.NumericFinite():
		return b, nil
	case b.NumericFinite() || a == b:
		return a, nil
	}
	return NumericNaN, nil
}

// SubtractNumeric returns a - b, at the greater of their scales.
func SubtractNumeric(a, b Value) (Value, error) { return AddNumeric(a, NegateNumeric(b)) }

// MultiplyNumeric returns a * b, at the sum of their scales.
func MultiplyNumeric(a, b Value) (Value, error) {
	scale := a.NumericScale() + b.NumericScale()
	if n, ok := MultiplyInts(a.word, b.word); ok && a.kind == kindDecimal && b.kind == kindDecimal {
		return Decimal(n, scale), nil
	}
	if !a.NumericFinite() || !b.NumericFinite() {
		return NumericInfinity(a.NumericSign() * b.NumericSign()), nil
	}
	product := a.Unscaled(a.NumericScale())
	product.Mul(product, b.Unscaled(b.NumericScale()))
	if scale > MaxNumericScale {
		product, scale = HalfAwayFromZero.Divide(product, PowerOfTen(scale-MaxNumericScale)), MaxNumericScale
	}
	return BigDecimal(product, scale)
}

// DivideNumeric returns a / b, at the scale that PostgreSQL chooses.
func DivideNumeric(a, b Value) (Value, error) {
	groupA, leadA := a.LeadingGroup()
	groupB, leadB := b.LeadingGroup()
	group := groupA - groupB
	if leadA <= leadB {
		group--
	}
	scale := max(InexactDigits-group*groupDigits, a.NumericScale(), b.NumericScale())
	return DivideNumericTo(a, b, min(scale, MaxInexactScale), HalfAwayFromZero)
}

// LeadingGroup returns the place and the value of a numeric's first digit in base 10,000, from which
// PostgreSQL estimates the size of a result. Both are 0 if it has no such digit.
func (v Value) LeadingGroup() (place, digit int) {
	if !v.NumericFinite() || v.NumericSign() == 0 {
		return 0, 0
	}
	var scratch [maxInt64Digits + groupDigits]byte
	digits := v.appendDigits(scratch[:0])
	exponent := len(digits) - v.NumericScale() - 1
	for _, c := range append(digits, "000"...)[:exponent&(groupDigits-1)+1] {
		digit = digit*10 + int(c-'0')
	}
	return exponent >> 2, digit // the shift rounds down where division would not
}

// DivideNumericTo returns a / b at the given scale, which is not negative.
func DivideNumericTo(a, b Value, scale int, rounding Rounding) (Value, error) {
	switch {
	case a == NumericNaN || b == NumericNaN || !a.NumericFinite() && !b.NumericFinite():
		return NumericNaN, nil
	case b.NumericSign() == 0:
		return Null, ErrDivisionByZero
	case !a.NumericFinite():
		return NumericInfinity(a.NumericSign() * b.NumericSign()), nil
	case !b.NumericFinite():
		return Decimal(0, 0), nil
	}
	places := scale + b.NumericScale() - a.NumericScale()
	if n, ok := divideWords(a, b, places, rounding); ok {
		return Decimal(n, scale), nil
	}
	dividend, divisor := a.Unscaled(a.NumericScale()+max(places, 0)), b.Unscaled(b.NumericScale()+max(-places, 0))
	return BigDecimal(rounding.Divide(dividend, divisor), scale)
}

// divideWords divides a's unscaled number, times 10^places, by b's, if that can be done in 128 bits.
func divideWords(a, b Value, places int, rounding Rounding) (int64, bool) {
	if a.kind != kindDecimal || b.kind != kindDecimal || places < 0 || places >= len(powersOfTen) {
		return 0, false
	}
	divisor, sign := absolute(b.word), a.NumericSign()*b.NumericSign()
	high, low := bits.Mul64(absolute(a.word), powersOfTen[places])
	if high >= divisor {
		return 0, false
	}
	quotient, rest := bits.Div64(high, low, divisor)
	step := rounding.step(sign*int(min(rest, 1)), 2*rest >= divisor)
	return int64(quotient)*int64(sign) + step, quotient < math.MaxInt64
}

// ModuloNumeric returns what is left of a after taking out whole copies of b. It has the sign of a.
func ModuloNumeric(a, b Value) (Value, error) {
	switch {
	case a == NumericNaN || b == NumericNaN:
		return NumericNaN, nil
	case b.NumericSign() == 0:
		return Null, ErrDivisionByZero
	case !a.NumericFinite():
		return NumericNaN, nil
	case !b.NumericFinite():
		return a, nil
	}
	scale := max(a.NumericScale(), b.NumericScale())
	if x, y, ok := aligned(a, b); ok {
		return Decimal(x%y, scale), nil
	}
	rest := a.Unscaled(scale)
	return BigDecimal(rest.Rem(rest, b.Unscaled(scale)), scale)
}
