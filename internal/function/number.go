package function

import (
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// The types of each family, from narrowest to widest.
var (
	integerBases = []value.Base{value.Int2, value.Int4, value.Int8}
	floatBases   = []value.Base{value.Float4, value.Float8}
)

// The digits that a real and a double precision always keep.
const realDigits, doubleDigits = 6, 15

type conversion = func(value.Value) (value.Value, error)

func numberFunctions() []overload {
	return slices.Concat(integerFunctions(), floatFunctions(), numericFunctions,
		numberSeriesFunctions, bucketFunctions, numberPatternFunctions)
}

// signOperators are the prefix operators and abs, which every number type has.
func signOperators(base value.Base, negate conversion, isNegative func(value.Value) bool) []overload {
	abs := func(v value.Value) (value.Value, error) {
		if isNegative(v) {
			return negate(v)
		}
		return v, nil
	}
	return []overload{
		defOver("+", pure1(func(v value.Value) value.Value { return v }), base, base),
		defOver("-", strict1(negate), base, base),
		defOver("@ abs", strict1(abs), base, base),
	}
}
