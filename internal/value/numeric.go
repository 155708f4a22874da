package value

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A finite numeric is an integer, the unscaled number, over a power of ten, the scale. It is a
// kindDecimal whenever the two fit, so each has one representation. A kindWideDecimal is stored as
//
//	class (1 byte) | 1 if negative | scale (2 bytes) | the unscaled number's magnitude
//
// all big-endian, or as the class alone if it is not finite.
const wideHeaderBytes = 4

// The limits of a numeric are PostgreSQL's.
const (
	MaxNumericMagnitude = 131072 // digits before the point
	MaxNumericScale     = 16383  // digits after it
)

const maxInt64Digits = 19

// numericClass is in the order of Compare. It is stored.
type numericClass byte

const (
	negativeInfinity numericClass = iota
	finite
	positiveInfinity
	notANumber
)

// NumericNaN is the numeric that is not a number.
var NumericNaN = notANumber.value()

// The errors of arithmetic.
var (
	ErrNumericOverflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
	ErrDivisionByZero  = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
)

var powersOfTen = [maxInt64Digits + 1]uint64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

func (c numericClass) value() Value { return Value{kind: kindWideDecimal, bytes: string(rune(c))} }

func (v Value) class() numericClass {
	if v.kind == kindWideDecimal {
		return numericClass(v.bytes[0])
	}
	return finite
}

// Decimal returns the numeric unscaled / 10^scale, for a scale from 0 to MaxNumericScale.
func Decimal(unscaled int64, scale int) Value {
	if scale > math.MaxUint8 {
		return wideDecimal(big.NewInt(unscaled), scale)
	}
	return Value{kind: kindDecimal, word: unscaled, scale: uint8(scale)}
}

// BigDecimal is Decimal for any number and scale, and fails beyond the limits. It does not keep unscaled.
func BigDecimal(unscaled *big.Int, scale int) (Value, error) {
	if scale > MaxNumericScale || unscaled.Sign() != 0 && !hasAtMostDigits(unscaled, MaxNumericMagnitude+scale) {
		return Null, ErrNumericOverflow
	}
	if scale < 0 && unscaled.Sign() != 0 {
		unscaled = ShiftDecimal(unscaled, -scale)
	}
	if scale = max(scale, 0); unscaled.IsInt64() {
		return Decimal(unscaled.Int64(), scale), nil
	}
	return wideDecimal(unscaled, scale), nil
}

func wideDecimal(unscaled *big.Int, scale int) Value {
	header := [wideHeaderBytes]byte{byte(finite), 0, byte(scale >> 8), byte(scale)}
	if unscaled.Sign() < 0 {
		header[1] = 1
	}
	return Value{kind: kindWideDecimal, bytes: string(header[:]) + string(unscaled.Bytes())}
}

// NumericInfinity returns the infinity of the given sign, or NaN for the sign 0.
func NumericInfinity(sign int) Value {
	return [...]numericClass{negativeInfinity, notANumber, positiveInfinity}[1+cmp.Compare(sign, 0)].value()
}

// NumericFinite reports whether a numeric is neither NaN nor infinite.
func (v Value) NumericFinite() bool { return v.class() == finite }

// NumericSign is -1, 0 or 1. It is 0 for NaN.
func (v Value) NumericSign() int {
	switch class := v.class(); {
	case v.kind == kindDecimal:
		return cmp.Compare(v.word, 0)
	case class == positiveInfinity:
		return 1
	case class == negativeInfinity:
		return -1
	case len(v.bytes) <= wideHeaderBytes:
		return 0
	}
	return 1 - 2*int(v.bytes[1])
}

// NumericScale is the digits after a numeric's point.
func (v Value) NumericScale() int {
	if len(v.bytes) >= wideHeaderBytes {
		return int(v.bytes[2])<<8 | int(v.bytes[3])
	}
	return int(v.scale)
}

// NumericMagnitude is the least n for which |v| < 10^n, given a finite numeric that is not zero.
func (v Value) NumericMagnitude() int {
	if v.kind != kindDecimal {
		return len(v.appendDigits(nil)) - v.NumericScale()
	}
	n := absolute(v.word)
	digits := bits.Len64(n) * 1233 >> 12 // times log10(2): right, or one short
	if n >= powersOfTen[digits] {
		digits++
	}
	return digits - int(v.scale)
}

// Unscaled returns a finite numeric times 10^scale, cut toward zero.
func (v Value) Unscaled(scale int) *big.Int {
	n := big.NewInt(v.word)
	if v.kind == kindWideDecimal {
		if n.SetBytes([]byte(v.bytes[wideHeaderBytes:])); v.NumericSign() < 0 {
			n.Neg(n)
		}
	}
	return ShiftDecimal(n, scale-v.NumericScale())
}

// UnscaledInt returns a numeric times 10^NumericScale, if it is held as an int64.
func (v Value) UnscaledInt() (int64, bool) { return v.word, v.kind == kindDecimal }

// ShiftDecimal returns n * 10^places, cut toward zero. For no places, that is n itself.
func ShiftDecimal(n *big.Int, places int) *big.Int {
	switch {
	case places > 0:
		return new(big.Int).Mul(n, PowerOfTen(places))
	case places < 0:
		return new(big.Int).Quo(n, PowerOfTen(-places))
	}
	return n
}

// PowerOfTen returns a new 10^n, for an n that is not negative.
func PowerOfTen(n int) *big.Int {
	if n < len(powersOfTen) {
		return new(big.Int).SetUint64(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func hasAtMostDigits(n *big.Int, digits int) bool {
	return digits > 0 && (n.BitLen() <= 3*digits || n.CmpAbs(PowerOfTen(digits)) < 0)
}

// appendDigits appends the unscaled number of a finite numeric, without its sign.
func (v Value) appendDigits(dst []byte) []byte {
	if v.kind == kindDecimal {
		return strconv.AppendUint(dst, absolute(v.word), 10)
	}
	return append(dst, new(big.Int).SetBytes([]byte(v.bytes[wideHeaderBytes:])).String()...)
}

func absolute(n int64) uint64 { return uint64(n^n>>63) - uint64(n>>63) }

func compareNumeric(a, b Value) int {
	if x, y, ok := aligned(a, b); ok {
		return cmp.Compare(x, y)
	}
	order := cmp.Or(cmp.Compare(a.class(), b.class()), cmp.Compare(a.NumericSign(), b.NumericSign()))
	if order != 0 || a.class() != finite {
		return order
	}
	scale := max(a.NumericScale(), b.NumericScale())
	return a.Unscaled(scale).Cmp(b.Unscaled(scale))
}

// aligned returns the unscaled numbers of a and b at the greater of their scales, if both fit.
func aligned(a, b Value) (x, y int64, ok bool) {
	x, y, ok = a.word, b.word, a.kind == kindDecimal && b.kind == kindDecimal
	switch {
	case ok && a.scale < b.scale:
		x, ok = shiftWord(x, int(b.scale-a.scale))
	case ok && a.scale > b.scale:
		y, ok = shiftWord(y, int(a.scale-b.scale))
	}
	return x, y, ok
}

func shiftWord(n int64, places int) (int64, bool) {
	if places >= maxInt64Digits {
		return 0, n == 0
	}
	return MultiplyInts(n, int64(powersOfTen[places]))
}

// MultiplyInts returns a * b, and whether it fits.
func MultiplyInts(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	signedHigh := int64(high) - a>>63&b - b>>63&a
	return int64(low), signedHigh == int64(low)>>63
}
