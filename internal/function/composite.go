package function

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxElements bounds the arrays that functions build, each element taking a Value on the way.
const maxElements = maxResultBytes / 32

var (
	errNestedArray = sqlerr.Unsupported("an array of more than one dimension")
	errLowerBound  = sqlerr.Unsupported("an array whose first subscript is not 1")
	errLongArray   = sqlerr.New(sqlerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", maxElements)
)

// arrayOf packs the elements of an array or the fields of a record, if they are within the limits.
func arrayOf(elements []value.Value) (value.Value, error) {
	if len(elements) > maxElements {
		return value.Null, errLongArray
	}
	size := 0
	for _, v := range elements {
		size += v.Size()
	}
	if err := checkSize(size); err != nil {
		return value.Null, err
	}
	return value.List(value.Pack(elements...)), nil
}

var packArguments = lax(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) { return arrayOf(args) })

// Array returns ARRAY[elements], each cast to the given type as if explicitly.
func Array(elements []*expr.Expr, elementType value.Type) (*expr.Expr, error) {
	if elementType.Array || slices.ContainsFunc(elements, func(e *expr.Expr) bool { return e.Type.Array }) {
		return nil, errNestedArray
	}
	elements, err := castAll(elements, elementType, Explicit)
	if err != nil {
		return nil, err
	}
	return packArguments.total().apply("ARRAY", elementType.ArrayOf(), elements...), nil
}

// Record returns ROW(fields). A field without a name is called f1, f2 and so on.
func Record(fields []*expr.Expr, names []string) (_ *expr.Expr, err error) {
	args, described := make([]*expr.Expr, len(fields)), make([]value.Field, len(fields))
	for i, field := range fields {
		if args[i], err = settle(field); err != nil {
			return nil, err
		}
		described[i] = value.Field{Name: fmt.Sprint("f", i+1), Type: args[i].Type}
		if i < len(names) && isNamed(names[i]) {
			described[i].Name = names[i]
		}
	}
	return packArguments.total().apply("ROW", value.Type{Base: value.Record, Fields: &described}, args...), nil
}

// Field returns the field of a record at the given place, from 0.
func Field(record *expr.Expr, i int) *expr.Expr {
	place := expr.Const(value.Int(int64(i+1)), value.Int4.Type())
	return pure2(elementAt).apply("field", (*record.Type.Fields)[i].Type, record, place)
}

// Fields returns the array of one field of each record in an array. No record may be NULL.
func Fields(records *expr.Expr, i int) *expr.Expr {
	place := expr.Const(value.Int(int64(i)), value.Int4.Type())
	return pure2(func(list value.Row, slot int) value.Value {
		fields := list.AppendValues(nil)
		for j, record := range fields {
			fields[j] = record.List().Get(slot)
		}
		return value.List(value.Pack(fields...))
	}).apply("fields", (*records.Type.Fields)[i].Type.ArrayOf(), records, place)
}

// Subscript returns e[index], of an array or of jsonb.
func Subscript(e, index *expr.Expr) (*expr.Expr, error) {
	if e.Type.Is(value.JSONB) {
		return subscriptDocument(e, index)
	}
	args, err := subscripted(e, index)
	if err != nil {
		return nil, err
	}
	if e.Type.Vector {
		fromZero := func(list value.Row, subscript int) value.Value { return elementAt(list, subscript+1) }
		return pure2(fromZero).apply("vector_subscript", e.Type.Element(), args...), nil
	}
	return pure2(elementAt).apply("subscript", e.Type.Element(), args...), nil
}

// Slice returns e[low:high]. Either bound may be nil.
func Slice(e, low, high *expr.Expr) (*expr.Expr, error) {
	if low == nil {
		low = expr.Const(value.Int(1), value.Int4.Type())
	}
	if high == nil {
		high = expr.Const(value.Int(1<<31-1), value.Int4.Type())
	}
	args, err := subscripted(e, low, high)
	if err != nil {
		return nil, err
	}
	return checked3(sliceArray).apply("slice", e.Type, args...), nil
}

// SetSubscript returns the array e with v at the index, as UPDATE assigns it.
func SetSubscript(e, index, v *expr.Expr) (*expr.Expr, error) {
	if e.Type.Is(value.JSONB) {
		return nil, sqlerr.Unsupported("assigning to a subscript of jsonb").WithHint("Use jsonb_set.")
	}
	args, err := subscripted(e, index)
	if err != nil {
		return nil, err
	}
	element, err := Cast(v, e.Type.Element(), Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "array assignment requires type %s but expression is of type %s",
			e.Type.Element(), v.Type)
	} else if err != nil {
		return nil, err
	}
	return lax(assignElement).apply("set_subscript", e.Type, append(args, element)...), nil
}

// subscripted returns the array, and then its subscripts as integers.
func subscripted(array *expr.Expr, subscripts ...*expr.Expr) ([]*expr.Expr, error) {
	if !array.Type.Array {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch,
			"cannot subscript type %s because it does not support subscripting", array.Type.Plain())
	}
	subscripts, err := castAll(subscripts, value.Int4.Type(), Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "array subscript must have type integer")
	}
	return append([]*expr.Expr{array}, subscripts...), err
}

func elementAt(list value.Row, subscript int) value.Value {
	if subscript < 1 {
		return value.Null
	}
	return list.Get(subscript - 1)
}

func sliceArray(array value.Row, low, high int) (value.Value, error) {
	var elements []value.Value
	for i := max(low, 1); i <= min(high, array.Len()); i++ {
		elements = append(elements, array.Get(i-1))
	}
	return arrayOf(elements)
}

// elementsOf unpacks an array, taking NULL as empty.
func elementsOf(array value.Value) []value.Value {
	if array.IsNull() {
		return nil
	}
	return array.List().AppendValues(make([]value.Value, 0, array.List().Len()+1))
}

func assignElement(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	elements, subscript := elementsOf(args[0]), int(args[1].Int())
	switch {
	case args[1].IsNull():
		return value.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "array subscript in assignment must not be null")
	case subscript < 1 || subscript > 1 && len(elements) == 0:
		return value.Null, errLowerBound
	case subscript > maxElements:
		return value.Null, errLongArray
	}
	elements = append(elements, make([]value.Value, max(subscript-len(elements), 0))...)
	elements[subscript-1] = args[2]
	return arrayOf(elements)
}
