package function

import (
	"fmt"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// An array has one dimension, or none if it is empty, and its subscripts start at 1. Those of a vector start at 0.
var arrayFunctions = []overload{
	def("|| array_cat(anycompatiblearray, anycompatiblearray) anycompatiblearray", lax(joinArrays)),
	def("|| array_append(anycompatiblearray, anycompatible) anycompatiblearray", lax(appendElement)),
	def("|| array_prepend(anycompatible, anycompatiblearray) anycompatiblearray", lax(prependElement)),
	def("@>(anyarray, anyarray) bool", pure2(containsAll)),
	def("<@(anyarray, anyarray) bool", pure2(func(a, b value.Row) bool { return containsAll(b, a) })),
	def("&&(anyarray, anyarray) bool", pure2(containsAny)),
	def("cardinality(anyarray) int4", pure1(value.Row.Len)),
	def("array_length(anyarray, int4) int4", pure2(upperSubscript)),
	def("array_upper(anyarray, int4) int4", arrayBound(upperSubscript)),
	def("array_lower(anyarray, int4) int4", arrayBound(lowerSubscript)),
	def("array_ndims(anyarray) int4", pure1(func(array value.Row) value.Value { return lowerSubscript(array, 1) })),
	def("array_dims(anyarray) text", pure1(describeDimensions)),
	def("array_position(anycompatiblearray, anycompatible, int4 = 1) int4", lax(firstPosition)),
	def("array_positions(anycompatiblearray, anycompatible) int4[]", lax(allPositions)),
	def("array_remove(anycompatiblearray, anycompatible) anycompatiblearray", lax(removeElements)),
	def("array_replace(anycompatiblearray, anycompatible, anycompatible) anycompatiblearray", lax(replaceElements)),
	def("array_fill(anyelement, int4[], int4[] = {1}) anyarray", lax(fillArray)),
	def("trim_array(anyarray, int4) anyarray", checked2(trimArray)),
	def("unnest(anyarray) setof anyelement", rowsOf(unnest)),
	def("generate_subscripts(anyarray, int4, bool = false) setof int4", rowsOf(generateSubscripts)),
}

func eachOf(list value.Row) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for i := range list.Len() {
			if !yield(list.Get(i)) {
				return
			}
		}
	}
}

// collectArray is arrayOf for elements that may be too many to hold.
func collectArray(elements iter.Seq[value.Value]) (value.Value, error) {
	var list []value.Value
	for v := range elements {
		if list = append(list, v); len(list) > maxElements {
			break
		}
	}
	return arrayOf(list)
}

// yieldEach gives a set one row for each value.
func yieldEach(values iter.Seq[value.Value], yield func([]value.Value) error) error {
	row := make([]value.Value, 1)
	for row[0] = range values {
		if err := yield(row); err != nil {
			return err
		}
	}
	return nil
}

func joinArrays(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[1].IsNull() {
		return args[0], nil
	}
	return arrayOf(args[1].List().AppendValues(elementsOf(args[0])))
}

func appendElement(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	return arrayOf(append(elementsOf(args[0]), args[1]))
}

func prependElement(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	return arrayOf(slices.Insert(elementsOf(args[1]), 0, args[0]))
}

// maxComparedPairs is the work up to which comparing every pair of elements beats sorting them.
const maxComparedPairs = 256

// finder returns a test for being in an array, to be used so many times. NULL is in no array.
func finder(array value.Row, uses int) func(value.Value) bool {
	elements := array.AppendValues(make([]value.Value, 0, array.Len()))
	if len(elements)*uses <= maxComparedPairs || uses == 1 {
		return func(v value.Value) bool { return !v.IsNull() && slices.ContainsFunc(elements, equalTo(v)) }
	}
	slices.SortFunc(elements, value.Compare)
	return func(v value.Value) bool {
		_, found := slices.BinarySearchFunc(elements, v, value.Compare)
		return found && !v.IsNull()
	}
}

// equalTo returns a test for not being distinct from v.
func equalTo(v value.Value) func(value.Value) bool {
	return func(other value.Value) bool { return value.Compare(v, other) == 0 }
}

func containsAll(array, others value.Row) bool { return !someElement(others, array, false) }

func containsAny(array, others value.Row) bool { return someElement(others, array, true) }

// someElement reports whether any element of a is in b, or whether any is not.
func someElement(a, b value.Row, found bool) bool {
	inB := finder(b, a.Len())
	for v := range eachOf(a) {
		if inB(v) == found {
			return true
		}
	}
	return false
}

// subscriptOf returns that of the element at a place, from 1, in a call's first argument.
func subscriptOf(call *expr.Expr, place value.Value) value.Value {
	if call.Args[0].Type.Vector && !place.IsNull() {
		return value.Int(place.Int() - 1)
	}
	return place
}

func arrayBound(place func(array value.Row, dimension int) value.Value) body {
	return strict(func(_ *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
		return subscriptOf(call, place(args[0].List(), int(args[1].Int()))), nil
	}).total()
}

func upperSubscript(array value.Row, dimension int) value.Value {
	if dimension != 1 || array.Len() == 0 {
		return value.Null
	}
	return value.Int(int64(array.Len()))
}

func lowerSubscript(array value.Row, dimension int) value.Value {
	if upperSubscript(array, dimension).IsNull() {
		return value.Null
	}
	return value.Int(1)
}

func describeDimensions(array value.Row) value.Value {
	if array.Len() == 0 {
		return value.Null
	}
	return value.String(fmt.Sprintf("[1:%d]", array.Len()))
}

// positionsOf yields the subscripts, from a given one on, at which the array has v.
func positionsOf(array, v value.Value, from int) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		for i := max(from, 1); !array.IsNull() && i <= array.List().Len(); i++ {
			if value.Compare(array.List().Get(i-1), v) == 0 && !yield(value.Int(int64(i))) {
				return
			}
		}
	}
}

func firstPosition(_ *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	if args[2].IsNull() && !args[0].IsNull() {
		return value.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")
	}
	for position := range positionsOf(args[0], args[1], int(args[2].Int())) {
		return subscriptOf(call, position), nil
	}
	return value.Null, nil
}

func allPositions(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	return collectArray(positionsOf(args[0], args[1], 1))
}

func removeElements(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	return arrayOf(slices.DeleteFunc(elementsOf(args[0]), equalTo(args[1])))
}

func replaceElements(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	elements := elementsOf(args[0])
	for position := range positionsOf(args[0], args[1], 1) {
		elements[position.Int()-1] = args[2]
	}
	return arrayOf(elements)
}

func fillArray(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[1].IsNull() || args[2].IsNull() || slices.Contains(elementsOf(args[1]), value.Null) {
		return value.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "dimensions and lower bounds cannot be null")
	}
	switch count := args[1].List().Get(0).Int(); {
	case args[1].List().Len() > 1:
		return value.Null, errNestedArray
	case args[2].List() != value.Pack(value.Int(1)):
		return value.Null, errLowerBound
	case count < 0 || count > maxElements:
		return value.Null, errLongArray
	default:
		return arrayOf(slices.Repeat(args[:1], int(count)))
	}
}

func trimArray(array value.Row, count int) (value.Value, error) {
	if count < 0 || count > array.Len() {
		return value.Null, sqlerr.New(sqlerr.ArraySubscriptError,
			"number of elements to trim must be between 0 and %d", array.Len())
	}
	return sliceArray(array, 1, array.Len()-count)
}

func unnest(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	return yieldEach(eachOf(args[0].List()), yield)
}

func generateSubscripts(_ *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	count, reversed := upperSubscript(args[0].List(), int(args[1].Int())).Int(), args[2].Bool()
	for i := range count {
		subscript := i + 1
		if reversed {
			subscript = count - i
		}
		if err := yield([]value.Value{subscriptOf(call, value.Int(subscript))}); err != nil {
			return err
		}
	}
	return nil
}
