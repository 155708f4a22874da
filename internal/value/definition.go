package value

import (
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// definition is all that is known of a base type. Its functions never see NULL.
type definition struct {
	base     Base
	name     string // in PostgreSQL's catalog
	display  string // in SQL, if that differs
	arrayOID uint32 // 0 if there are no arrays of it
	size     int16  // in PostgreSQL, where -1 is variable
	codec
	modifiers modifiers
}

// codec is the text and binary forms of a base type.
type codec struct {
	parse        func(s string, zone *time.Location) (Value, error)
	append       func(dst []byte, v Value, zone *time.Location) []byte
	parseBinary  func(b []byte) (Value, error) // given the right number of bytes, if the type has a size
	appendBinary func(dst []byte, v Value) []byte
}

const variableSize = -1

var definitions = []definition{
	{Unknown, "unknown", "", 0, -2, textCodec, modifiers{}},
	{Bool, "bool", "boolean", 1000, 1, boolCodec, modifiers{}},
	{Bytea, "bytea", "", 1001, variableSize, byteaCodec, modifiers{}},
	{Name, "name", "", 1003, maxNameBytes + 1, nameCodec, modifiers{}},
	{Int8, "int8", "bigint", 1016, 8, integerCodec(Int8, 8), modifiers{}},
	{Int2, "int2", "smallint", 1005, 2, integerCodec(Int2, 2), modifiers{}},
	{Int4, "int4", "integer", 1007, 4, integerCodec(Int4, 4), modifiers{}},
	{RegProc, "regproc", "", 1008, variableSize, regProcCodec, modifiers{}},
	{Text, "text", "", 1009, variableSize, textCodec, modifiers{}},
	{OID, "oid", "", 1028, 4, oidCodec, modifiers{}},
	{Float4, "float4", "real", 1021, 4, floatCodec(Float4, 32), modifiers{}},
	{Float8, "float8", "double precision", 1022, 8, floatCodec(Float8, 64), modifiers{}},
	{Char, "bpchar", "character", 1014, variableSize, charCodec, lengthModifiers},
	{Varchar, "varchar", "character varying", 1015, variableSize, textCodec, lengthModifiers},
	{Numeric, "numeric", "", 1231, variableSize, numericCodec, numericModifiers},
	{Record, "record", "", 2287, variableSize, codec{}, modifiers{}}, // its forms depend on its fields
	{Void, "void", "", 0, 4, textCodec, modifiers{}},
	{UUID, "uuid", "", 2951, 16, uuidCodec, modifiers{}},
	{Date, "date", "", 1182, 4, dateCodec, modifiers{}},
	{Time, "time", "time without time zone", 1183, 8, timeCodec, secondModifiers},
	{Timestamp, "timestamp", "timestamp without time zone", 1115, 8, timestampCodec, secondModifiers},
	{TimestampTZ, "timestamptz", "timestamp with time zone", 1185, 8, timestampTZCodec, secondModifiers},
	{Interval, "interval", "", 1187, spanBytes, intervalCodec, intervalModifiers},
	{JSON, "json", "", 199, variableSize, jsonCodec, modifiers{}},
	{JSONB, "jsonb", "", 3807, variableSize, jsonbCodec, modifiers{}},
	{RegProcedure, "regprocedure", "", 2207, oidBytes, referenceCodec, modifiers{}},
	{RegClass, "regclass", "", 2210, oidBytes, referenceCodec, modifiers{}},
	{RegType, "regtype", "", 2211, oidBytes, referenceCodec, modifiers{}},
	{RegNamespace, "regnamespace", "", 4090, oidBytes, referenceCodec, modifiers{}},
	{RegRole, "regrole", "", 4097, oidBytes, referenceCodec, modifiers{}},
	{Geopoint, "geopoint", "", 16301, 16, geopointCodec, modifiers{}},
}

// definitionOf is indexed by Base. It is filled in late because codecs name their types in errors.
var definitionOf [Geopoint + 1]*definition

func init() {
	for i := range definitions {
		definitionOf[definitions[i].base] = &definitions[i]
	}
}

func invalidText(s string, b Base) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, b.Type(), s)
}

func invalidBinary(t Type) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", t)
}
