package value

import (
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The limits on modifiers are PostgreSQL's.
const (
	maxLength           = 10 << 20
	maxNumericPrecision = 1000
	maxSecondDigits     = 6
)

// modifiers is what the numbers in a type's parentheses mean. It is zero for a type that takes none.
type modifiers struct {
	bound func(t Type, numbers []int) (Type, error)
	fit   func(v Value, t Type, explicit bool) (Value, error)
}

var (
	lengthModifiers   = modifiers{boundLength, fitLength}
	numericModifiers  = modifiers{boundNumeric, fitNumeric}
	secondModifiers   = modifiers{boundSeconds, fitSeconds}
	intervalModifiers = modifiers{boundSeconds, fitInterval}
)

// Fit applies t's modifiers to a value of its plain type. An explicit cast cuts a string that is too
// long, where an assignment refuses it.
func Fit(v Value, t Type, explicit bool) (Value, error) {
	if !t.Bounded || v.IsNull() {
		return v, nil
	}
	if !t.Array {
		return definitionOf[t.Base].modifiers.fit(v, t, explicit)
	}
	elements := v.List().AppendValues(nil)
	for i, element := range elements {
		var err error
		if elements[i], err = Fit(element, t.Element(), explicit); err != nil {
			return Null, err
		}
	}
	return List(Pack(elements...)), nil
}

// The layout of a modifier.
const modifierHeader, scaleMask, allIntervalFields = 4, 0x7FF, 0x7FFF

// Modifier is t's modifiers as the protocol sends them, or -1 if it has none.
func (t Type) Modifier() int32 {
	if !t.Bounded {
		return -1
	}
	switch t.Base {
	case Char, Varchar:
		return modifierHeader + t.Precision
	case Numeric:
		return modifierHeader + (t.Precision<<16 | t.Scale&scaleMask)
	case Interval:
		return allIntervalFields<<16 | t.Precision
	}
	return t.Precision
}

// WithModifier undoes Modifier, but for the fields of an interval.
func (t Type) WithModifier(modifier int32) Type {
	const scaleSign, mostSecondDigits = (scaleMask + 1) / 2, 6
	switch n := int(modifier); {
	case n < 0 || definitionOf[t.Base].modifiers.bound == nil:
		return t
	case t.Base == Char || t.Base == Varchar:
		return t.bounded(n-modifierHeader, 0)
	case t.Base == Numeric:
		return t.bounded((n-modifierHeader)>>16, ((n-modifierHeader)&scaleMask^scaleSign)-scaleSign)
	case n&0xFFFF <= mostSecondDigits:
		return t.bounded(n&0xFFFF, 0)
	}
	return t
}

func (t Type) bounded(precision, scale int) Type {
	t.Bounded, t.Precision, t.Scale = true, int32(precision), int32(scale)
	return t
}

func invalidModifier(format string, args ...any) (Type, error) {
	return Type{}, sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func boundLength(t Type, numbers []int) (Type, error) {
	if len(numbers) != 1 || numbers[0] < 1 || numbers[0] > maxLength {
		return invalidModifier("length for type %s must be between 1 and %d", t, maxLength)
	}
	return t.bounded(numbers[0], 0), nil
}

func fitLength(v Value, t Type, explicit bool) (Value, error) {
	s, characters := v.Str(), int32(0)
	if len(s) <= int(t.Precision) {
		return v, nil
	}
	for at := range s {
		if characters++; characters <= t.Precision {
			continue
		}
		if !explicit && trimPadding(s[at:]) != "" {
			return Null, sqlerr.New(sqlerr.StringDataRightTruncation, "value too long for type %s", t)
		}
		if t.Base == Char {
			return String(trimPadding(s[:at])), nil
		}
		return String(s[:at]), nil
	}
	return v, nil
}

func trimPadding(s string) string { return strings.TrimRight(s, " ") }

func boundNumeric(t Type, numbers []int) (Type, error) {
	precision, scale := numbers[0], 0
	if len(numbers) > 1 {
		scale = numbers[1]
	}
	switch {
	case len(numbers) > 2:
		return invalidModifier("invalid NUMERIC type modifier")
	case precision < 1 || precision > maxNumericPrecision:
		return invalidModifier("NUMERIC precision %d must be between 1 and %d", precision, maxNumericPrecision)
	case scale < -maxNumericPrecision || scale > maxNumericPrecision:
		return invalidModifier("NUMERIC scale %d must be between -%d and %[2]d", scale, maxNumericPrecision)
	}
	return t.bounded(precision, scale), nil
}

func fitNumeric(v Value, t Type, _ bool) (Value, error) {
	v, err := RoundNumeric(v, int(t.Scale), HalfAwayFromZero)
	if err != nil || v.class() == notANumber {
		return v, err
	}
	whole := int(t.Precision - t.Scale)
	if v.class() == finite && (v.NumericSign() == 0 || v.NumericMagnitude() <= whole) {
		return v, nil
	}
	return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").WithDetail(
		"A field with precision %d, scale %d must round to an absolute value less than 10^%d.",
		t.Precision, t.Scale, whole)
}

// boundSeconds takes the digits of a second that a time, timestamp or interval keeps.
func boundSeconds(t Type, numbers []int) (Type, error) {
	if len(numbers) != 1 || numbers[0] < 0 {
		return invalidModifier("precision for type %s must be one number that is not negative", t)
	}
	return t.bounded(min(numbers[0], maxSecondDigits), 0), nil
}

func floatOfPrecision(bits int) (Type, error) {
	const float4Bits, float8Bits = 24, 53
	switch {
	case bits < 1 || bits > float8Bits:
		return invalidModifier("precision for type float must be between 1 and %d bits", float8Bits)
	case bits <= float4Bits:
		return Float4.Type(), nil
	}
	return Float8.Type(), nil
}
