// Package value owns SQL's types and values: packed rows, comparison, key encoding, and the text and
// binary forms. It knows nothing of statements or tables, and reads no clock.
package value

import "math"

// kind is how a value is represented. It is enough to compare, key and pack the value; what the value
// means to a user takes a Type as well. Kinds are stored in rows, so their numbers never change.
type kind uint8

const (
	kindNull        kind = iota
	kindInt              // word: booleans, integers, dates in days and times in microseconds
	kindFloat            // word: the bits of a float64, also for real
	kindDecimal          // a numeric that is word / 10^scale
	kindWideDecimal      // bytes: any other numeric
	kindString           // bytes: text, bytea, uuid and json
	kindInterval         // bytes
	kindJSONB            // bytes
	kindList             // bytes: a Row, of an array's elements or a record's fields
	kindPoint            // bytes
)

// Value is one SQL value. The zero Value is NULL. It is four words, so it travels in registers.
// Two values are == only if they are written alike: use Compare for SQL's equality.
type Value struct {
	word  int64
	bytes string
	kind  kind
	scale uint8
}

// Null is SQL's NULL, of any type.
var Null Value

// Int returns an integer, a date in days since 2000-01-01, a time in microseconds since midnight, or a
// timestamp in microseconds since 2000-01-01 (UTC, if it has a zone).
func Int(n int64) Value { return Value{kind: kindInt, word: n} }

// Boolean returns TRUE or FALSE.
func Boolean(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// Float returns a real or a double precision.
func Float(f float64) Value { return Value{kind: kindFloat, word: int64(math.Float64bits(f))} }

// String returns text, bytea, json, or the 16 bytes of a uuid. A character(n) is held without its padding.
func String(s string) Value { return Value{kind: kindString, bytes: s} }

// List returns an array or a record.
func List(items Row) Value { return Value{kind: kindList, bytes: string(items)} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == kindNull }

// Int undoes the function Int.
func (v Value) Int() int64 { return v.word }

// Bool reports whether a boolean is TRUE, and so is false for NULL.
func (v Value) Bool() bool { return v.word != 0 }

// Float undoes the function Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.word)) }

// Str undoes the function String.
func (v Value) Str() string { return v.bytes }

// List undoes the function List.
func (v Value) List() Row { return Row(v.bytes) }

// Size is the number of bytes that v takes in a row, not counting the row's directory.
func (v Value) Size() int {
	switch v.kind {
	case kindInt:
		return intSize(v.word)
	case kindFloat:
		return 8
	case kindDecimal:
		return 1 + intSize(v.word)
	}
	return len(v.bytes)
}
