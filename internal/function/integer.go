package function

import (
	"math"
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/value"
)

func integerFunctions() (list []overload) {
	for i, base := range integerBases {
		for j, other := range integerBases {
			wider := integerBases[max(i, j)]
			list = append(list,
				defOver("+", integerOperation(addIntegers).giving(wider), wider, base, other),
				defOver("-", integerOperation(subtractIntegers).giving(wider), wider, base, other),
				defOver("*", integerOperation(multiplyIntegers).giving(wider), wider, base, other),
				defOver("/", integerOperation(divideIntegers).giving(wider), wider, base, other))
		}
		list = append(list, defOver("% mod", integerOperation(moduloIntegers).giving(base), base, base, base))
		list = slices.Concat(list, integerSigns(base), bitOperators(base))
	}
	for _, base := range []value.Base{value.Int4, value.Int8} {
		mask := uint64(math.MaxUint64) >> (64 - integerBits(base))
		toHex := pure1(func(n int64) string { return strconv.FormatUint(uint64(n)&mask, 16) })
		list = append(list,
			defOver("gcd", integerOperation(greatestCommonDivisor).giving(base), base, base, base),
			defOver("lcm", integerOperation(leastCommonMultiple).giving(base), base, base, base),
			defOver("to_hex", toHex, value.Text, base))
	}
	return list
}

func integerSigns(base value.Base) []overload {
	least := int64(math.MinInt64) >> (64 - integerBits(base))
	negate := func(v value.Value) (value.Value, error) {
		if v.Int() == least {
			return value.Null, outOfRange(base)
		}
		return value.Int(-v.Int()), nil
	}
	return signOperators(base, negate, func(v value.Value) bool { return v.Int() < 0 })
}

// bitOperators shift as C does: they wrap, and use only the low bits of the distance.
func bitOperators(base value.Base) []overload {
	bits := integerBits(base)
	mask := int64(max(bits, 32) - 1)
	return []overload{
		defOver("&", pure2(func(a, b int64) int64 { return a & b }), base, base, base),
		defOver("|", pure2(func(a, b int64) int64 { return a | b }), base, base, base),
		defOver("#", pure2(func(a, b int64) int64 { return a ^ b }), base, base, base),
		defOver("~", pure1(func(n int64) int64 { return ^n }), base, base),
		defOver("<<", pure2(func(n, by int64) int64 { return wrapped(n<<(by&mask), bits) }), base, base, value.Int4),
		defOver(">>", pure2(func(n, by int64) int64 { return n >> (by & mask) }), base, base, value.Int4),
	}
}

func greatestCommonDivisor(a, b int64) (int64, error) {
	for b != 0 {
		a, b = b, a%b
	}
	return absoluteInteger(a)
}

func leastCommonMultiple(a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	divisor, err := greatestCommonDivisor(a, b)
	if err != nil {
		return 0, err
	}
	multiple, err := multiplyIntegers(a/divisor, b)
	if err != nil {
		return 0, err
	}
	return absoluteInteger(multiple)
}

func absoluteInteger(n int64) (int64, error) {
	if n < 0 {
		return subtractIntegers(0, n)
	}
	return n, nil
}
