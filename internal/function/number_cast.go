package function

import (
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// numberCasts are those among numbers that change a value. A type converts implicitly to those after it.
func numberCasts() []cast {
	list := []cast{
		{value.Int4, value.Bool, Explicit, pure1(func(n int64) bool { return n != 0 })},
		{value.Bool, value.Int4, Explicit, unchanged},
		{value.Int2, value.OID, Implicit, pure1(lowBitsAsOID)},
		{value.Int4, value.OID, Implicit, pure1(lowBitsAsOID)},
		{value.Int8, value.OID, Implicit, checked1(bigintAsOID)},
		{value.OID, value.Int4, Assignment, pure1(func(n int64) int64 { return int64(int32(n)) })},
		{value.OID, value.Int8, Assignment, unchanged},
	}
	bases := slices.Concat(integerBases, []value.Base{value.Numeric}, floatBases)
	for i, from := range bases {
		for j, to := range bases {
			switch convert := numberConversion(from, to); {
			case i == j || convert == nil:
			case i > j:
				list = append(list, cast{from, to, Assignment, strict1(convert)})
			case from == value.Numeric:
				list = append(list, cast{from, to, Implicit, strict1(convert)})
			default:
				list = append(list, cast{from, to, Implicit, strict1(convert).total()})
			}
		}
	}
	return list
}

func lowBitsAsOID(n int64) int64 { return int64(uint32(n)) }

func bigintAsOID(n int64) (int64, error) {
	if n != lowBitsAsOID(n) {
		return 0, outOfRange(value.OID)
	}
	return n, nil
}

// numberConversion returns how one number type becomes another: nil if its values stay as they are.
func numberConversion(from, to value.Base) conversion {
	switch {
	case to == value.Numeric:
		return conversionToNumeric(from)
	case slices.Contains(floatBases, to):
		return conversionToFloat(from, to)
	}
	return conversionToInteger(from, to)
}

func conversionToInteger(from, to value.Base) conversion {
	bits := integerBits(to)
	checked := func(n int64, fits bool) (value.Value, error) {
		if !fits || wrapped(n, bits) != n {
			return value.Null, outOfRange(to)
		}
		return value.Int(n), nil
	}
	switch {
	case from == value.Numeric:
		return func(v value.Value) (value.Value, error) {
			if !v.NumericFinite() {
				return value.Null, sqlerr.New(sqlerr.FeatureNotSupported, "cannot convert %s to %s",
					value.AppendNumeric(nil, v), to.Type())
			}
			return checked(v.NumericInt())
		}
	case slices.Contains(floatBases, from):
		return func(v value.Value) (value.Value, error) {
			f := math.RoundToEven(v.Float())
			return checked(int64(f), math.MinInt64 <= f && f < -math.MinInt64)
		}
	case integerBits(from) > bits:
		return func(v value.Value) (value.Value, error) { return checked(v.Int(), true) }
	}
	return nil
}

func conversionToFloat(from, to value.Base) conversion {
	switch {
	case from == value.Float4:
		return nil
	case from == value.Float8:
		return func(v value.Value) (value.Value, error) {
			return floatResult(to, v.Float(), isInfinite(v.Float()), v.Float() == 0)
		}
	case from == value.Numeric && to == value.Float4: // by way of a double precision it would be rounded twice
		return func(v value.Value) (value.Value, error) {
			return value.ParseText(string(value.AppendNumeric(nil, v)), to.Type(), nil)
		}
	case from == value.Numeric:
		return func(v value.Value) (value.Value, error) {
			return floatResult(to, v.NumericFloat(), !v.NumericFinite(), v.NumericSign() == 0)
		}
	case to == value.Float4:
		return func(v value.Value) (value.Value, error) { return value.Float(float64(float32(v.Int()))), nil }
	}
	return func(v value.Value) (value.Value, error) { return value.Float(float64(v.Int())), nil }
}

func conversionToNumeric(from value.Base) conversion {
	switch from {
	case value.Float4:
		return func(v value.Value) (value.Value, error) {
			return value.NumericFromFloatDigits(v.Float(), realDigits), nil
		}
	case value.Float8:
		return func(v value.Value) (value.Value, error) { return value.NumericFromFloat(v.Float()), nil }
	}
	return func(v value.Value) (value.Value, error) { return value.Decimal(v.Int(), 0), nil }
}
