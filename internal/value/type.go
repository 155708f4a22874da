package value

import "slices"

// Base is a type without its modifiers. Its number is the type's OID in PostgreSQL, and is stored.
type Base uint32

// The base types.
const (
	Unknown      Base = 0 // of a quoted literal, NULL or parameter whose use has not yet typed it
	Bool         Base = 16
	Bytea        Base = 17
	Name         Base = 19
	Int8         Base = 20
	Int2         Base = 21
	Int4         Base = 23
	RegProc      Base = 24 // a function, by its name
	Text         Base = 25
	OID          Base = 26
	JSON         Base = 114
	Float4       Base = 700
	Float8       Base = 701
	Char         Base = 1042
	Varchar      Base = 1043
	Date         Base = 1082
	Time         Base = 1083
	Timestamp    Base = 1114
	TimestampTZ  Base = 1184
	Interval     Base = 1186
	Numeric      Base = 1700
	RegProcedure Base = 2202
	RegClass     Base = 2205
	RegType      Base = 2206
	Record       Base = 2249
	Void         Base = 2278
	UUID         Base = 2950
	JSONB        Base = 3802
	RegNamespace Base = 4089
	RegRole      Base = 4096
	Geopoint     Base = 16300 // Heddle's own: past what PostgreSQL builds in, and before what its users make
)

// Type is the type of a column or an expression. It is stored in the catalog.
type Type struct {
	Base  Base `json:"base"`
	Array bool `json:"array,omitempty"`
	// Vector marks an array as an int2vector or an oidvector, which counts from 0 and is written without braces. Only
	// pg_catalog has them, and whatever is made from one is a plain array.
	Vector bool `json:"vector,omitempty"`

	// Bounded says that the type has modifiers. Precision is then a length in characters, a number of
	// digits, or the digits of a second, and Scale is a numeric's.
	Bounded   bool  `json:"bounded,omitempty"`
	Precision int32 `json:"precision,omitempty"`
	Scale     int32 `json:"scale,omitempty"`

	Fields *[]Field `json:"fields,omitempty"` // of a record
}

// Field is a named, typed part of a record or of a result.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`

	// Relation and Attribute are the numbers in pg_attribute of the column that a query's result shows, if it simply does.
	Relation  uint32 `json:"-"`
	Attribute int16  `json:"-"`
}

// Type returns b as a type with no modifiers.
func (b Base) Type() Type { return Type{Base: b} }

// Is reports whether t is b, whatever its modifiers, and not an array of b.
func (t Type) Is(b Base) bool { return t.Base == b && !t.Array }

// ArrayOf returns the type of arrays of t.
func (t Type) ArrayOf() Type {
	t.Array = true
	return t
}

// Element returns the type of the elements of the array type t.
func (t Type) Element() Type {
	t.Array, t.Vector = false, false
	return t
}

// Plain returns t without its modifiers.
func (t Type) Plain() Type { return Type{Base: t.Base, Array: t.Array, Fields: t.Fields} }

// SameTypes reports whether two lists of fields have the same types, whatever their names and modifiers.
func SameTypes(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(x, y Field) bool { return x.Type.OID() == y.Type.OID() })
}
