package function

import (
	"math"
	"slices"
	"sort"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var bucketFunctions = []overload{
	def("width_bucket(float8, float8, float8, int4) int4",
		strict(widthBucket(value.Float(math.Inf(-1)), value.Float(math.Inf(1)), floatBucket))),
	def("width_bucket(numeric, numeric, numeric, int4) int4",
		strict(widthBucket(value.NumericInfinity(-1), value.NumericInfinity(1), numericBucket))),
	def("width_bucket(anycompatible, anycompatiblearray) int4", strict2(thresholdBucket)),
}

// bucketRule returns the bucket, from 0, of a value that lies between the bounds.
type bucketRule func(v, first, last value.Value, count int64) (int64, error)

// widthBucket takes a value, two bounds and a count. Lowest and highest are their type's infinities.
func widthBucket(lowest, highest value.Value, rule bucketRule) procedure {
	finite := func(v value.Value) bool { return value.Compare(lowest, v) < 0 && value.Compare(v, highest) < 0 }
	return func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		v, first, last, count := args[0], args[1], args[2], args[3].Int()
		direction := value.Compare(last, first)
		switch {
		case count <= 0:
			return invalidBuckets("count must be greater than zero")
		case value.Compare(v, highest) > 0:
			return invalidBuckets("operand cannot be NaN")
		case !finite(first) || !finite(last):
			return invalidBuckets("lower and upper bounds must be finite")
		case direction == 0:
			return invalidBuckets("lower bound cannot equal upper bound")
		case value.Compare(v, first) == -direction:
			return value.Int(0), nil
		case value.Compare(v, last) == -direction:
			bucket, err := rule(v, first, last, count)
			return value.Int(bucket + 1), err
		case count == math.MaxInt32:
			return value.Null, outOfRange(value.Int4)
		}
		return value.Int(count + 1), nil
	}
}

func invalidBuckets(message string) (value.Value, error) {
	return value.Null, sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "%s", message)
}

func floatBucket(v, first, last value.Value, count int64) (int64, error) {
	share := (v.Float()/2 - first.Float()/2) / (last.Float()/2 - first.Float()/2) // halves cannot overflow
	return min(int64(float64(count)*share), count-1), nil
}

func numericBucket(v, first, last value.Value, count int64) (int64, error) {
	var c numericChain
	bucket := c.apply(numericQuotient, c.multiply(c.subtract(v, first), value.Decimal(count, 0)), c.subtract(last, first))
	n, _ := bucket.NumericInt()
	return n, c.err
}

// thresholdBucket counts the thresholds, which are in order, that v has reached.
func thresholdBucket(v, array value.Value) (value.Value, error) {
	thresholds := array.List().AppendValues(nil)
	if slices.Contains(thresholds, value.Null) {
		return value.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "thresholds array must not contain NULLs")
	}
	reached := sort.Search(len(thresholds), func(i int) bool { return value.Compare(v, thresholds[i]) < 0 })
	return value.Int(int64(reached)), nil
}
