package value

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

var numericCodec = codec{
	parse:        func(s string, _ *time.Location) (Value, error) { return ParseNumeric(s) },
	append:       func(dst []byte, v Value, _ *time.Location) []byte { return AppendNumeric(dst, v) },
	parseBinary:  parseNumericBinary,
	appendBinary: appendNumericBinary,
}

// AppendNumeric appends a numeric's text, which never has an exponent.
func AppendNumeric(dst []byte, v Value) []byte {
	if class := v.class(); class != finite {
		return append(dst, [...]string{"-Infinity", "", "Infinity", "NaN"}[class]...)
	}
	if v.NumericSign() < 0 {
		dst = append(dst, '-')
	}
	var scratch [maxInt64Digits]byte
	digits := v.appendDigits(scratch[:0])
	whole := len(digits) - v.NumericScale()
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if len(digits) > 0 {
		dst = append(dst, '.')
	}
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// ParseNumeric reads a numeric. Its scale is the digits that s has after the point, less any exponent.
func ParseNumeric(s string) (Value, error) {
	number := trimBlanks(s)
	rest, sign := strings.TrimPrefix(number, "+"), 1
	if strings.HasPrefix(number, "-") {
		rest, sign = number[1:], -1
	}
	whole, rest := cutDecimalDigits(rest)
	fraction := ""
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDecimalDigits(rest[1:])
	}
	switch {
	case whole == "" && fraction == "":
		return parseNonFinite(s)
	case rest == "":
		return decimalOfDigits(sign, whole, fraction, len(fraction))
	case rest[0] != 'e' && rest[0] != 'E':
		return Null, invalidText(s, Numeric)
	}
	exponent, err := strconv.ParseInt(rest[1:], 10, 31)
	if errors.Is(err, strconv.ErrSyntax) {
		return Null, invalidText(s, Numeric)
	} else if err != nil {
		return Null, ErrNumericOverflow
	}
	return decimalOfDigits(sign, whole, fraction, len(fraction)-int(exponent))
}

func parseNonFinite(s string) (Value, error) {
	switch strings.ToLower(trimBlanks(s)) {
	case "nan":
		return NumericNaN, nil
	case "infinity", "+infinity", "inf", "+inf":
		return NumericInfinity(1), nil
	case "-infinity", "-inf":
		return NumericInfinity(-1), nil
	}
	return Null, invalidText(s, Numeric)
}

func cutDecimalDigits(s string) (digits, rest string) {
	end := 0
	for end < len(s) && '0' <= s[end] && s[end] <= '9' {
		end++
	}
	return s[:end], s[end:]
}

// decimalOfDigits returns the numeric whose unscaled number has the digits of high and then of low.
func decimalOfDigits(sign int, high, low string, scale int) (Value, error) {
	if len(high)+len(low) < maxInt64Digits && 0 <= scale && scale <= MaxNumericScale {
		var n int64
		for _, digits := range [...]string{high, low} {
			for i := range len(digits) {
				n = n*10 + int64(digits[i]-'0')
			}
		}
		return Decimal(n*int64(sign), scale), nil
	}
	digits := strings.TrimLeft(high+low, "0")
	if len(digits) > MaxNumericMagnitude+MaxNumericScale {
		return Null, ErrNumericOverflow
	}
	n, _ := new(big.Int).SetString("0"+digits, 10)
	return BigDecimal(n.Mul(n, big.NewInt(int64(sign))), scale)
}

// NumericFromFloat returns a double precision as a numeric, rounded to the 15 digits that it always keeps.
func NumericFromFloat(f float64) Value { return NumericFromFloatDigits(f, 15) }

// NumericFromFloatDigits returns f rounded to the given significant digits, without trailing zeros.
func NumericFromFloatDigits(f float64, digits int) Value {
	v, _ := ParseNumeric(strconv.FormatFloat(f, 'g', digits, 64)) // every float is within the limits
	return v
}

// NumericFloat returns the float nearest to a numeric: an infinity if it is too large, zero if too small.
func (v Value) NumericFloat() float64 {
	if v.kind == kindDecimal && absolute(v.word) <= 1<<53 && int(v.scale) < len(powersOfTen) {
		return float64(v.word) / float64(powersOfTen[v.scale]) // both are exact, so this rounds once
	}
	f, _ := strconv.ParseFloat(string(AppendNumeric(nil, v)), 64)
	return f
}

// The binary form is 16-bit words: a count of digits in base 10,000, the place of the first, a sign or
// class, the scale, and the digits.
const (
	numericHeaderBytes = 8
	binaryNegative     = 0x4000
	groupBase          = 10000
)

var binaryClasses = []uint16{negativeInfinity: 0xF000, finite: 0, positiveInfinity: 0xD000, notANumber: 0xC000}

func appendNumericBinary(dst []byte, v Value) []byte {
	sign, scale := binaryClasses[v.class()], v.NumericScale()
	var groups []uint16
	if v.NumericFinite() && v.NumericSign() != 0 {
		digits := append(v.appendDigits(nil), "000"[:-scale&(groupDigits-1)]...)
		digits = append([]byte("000"[:-len(digits)&(groupDigits-1)]), digits...)
		for group := range slices.Chunk(digits, groupDigits) {
			n, _ := strconv.Atoi(string(group))
			groups = append(groups, uint16(n))
		}
		for groups[len(groups)-1] == 0 {
			groups = groups[:len(groups)-1]
		}
		if v.NumericSign() < 0 {
			sign = binaryNegative
		}
	}
	place, _ := v.LeadingGroup()
	for _, word := range append([]uint16{uint16(len(groups)), uint16(place), sign, uint16(scale)}, groups...) {
		dst = binary.BigEndian.AppendUint16(dst, word)
	}
	return dst
}

func parseNumericBinary(b []byte) (Value, error) {
	word := func(i int) uint16 { return binary.BigEndian.Uint16(b[2*i:]) }
	if len(b) < numericHeaderBytes || len(b) != numericHeaderBytes+2*int(word(0)) {
		return Null, invalidBinary(Numeric.Type())
	}
	count, place, class, scale := int(word(0)), int(int16(word(1))), slices.Index(binaryClasses, word(2)), int(word(3))
	sign := 1
	switch {
	case word(2) == binaryNegative:
		sign = -1
	case class < 0:
		return Null, invalidBinary(Numeric.Type())
	case numericClass(class) != finite:
		return numericClass(class).value(), nil
	}
	var digits []byte
	for i := range count {
		group := word(numericHeaderBytes/2 + i)
		if group >= groupBase {
			return Null, invalidBinary(Numeric.Type())
		}
		digits = strconv.AppendInt(digits, groupBase+int64(group), 10)
		digits = slices.Delete(digits, i*groupDigits, i*groupDigits+1) // the 1 that kept the leading zeros
	}
	wanted := max((place+1)*groupDigits+scale, 0)
	digits = append(digits, bytes.Repeat([]byte{'0'}, max(wanted-len(digits), 0))...)
	return decimalOfDigits(sign, string(digits[:wanted]), "", scale)
}
