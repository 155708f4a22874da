package function

import (
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// AppendJSON appends v as to_json writes it. Every function that builds a jsonb parses this text.
func AppendJSON(dst []byte, v value.Value, t value.Type, zone *time.Location) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.Array || t.Base == value.Record:
		return appendJSONList(dst, v.List(), t, ",", zone)
	}
	switch t.Base {
	case value.JSON, value.JSONB:
		return value.AppendText(dst, v, t, zone)
	case value.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case value.Text, value.Varchar:
		return value.AppendJSONString(dst, v.Str())
	case value.Geopoint:
		return value.AppendPointJSON(dst, v)
	case value.Timestamp:
		return append(value.AppendISO8601(append(dst, '"'), v, nil), '"')
	case value.TimestampTZ:
		return append(value.AppendISO8601(append(dst, '"'), v, zone), '"')
	}
	start := len(dst)
	dst = value.AppendText(dst, v, t, zone)
	switch t.Base {
	case value.Int2, value.Int4, value.Int8, value.Float4, value.Float8, value.Numeric:
		if dst[len(dst)-1] <= '9' { // unlike NaN and Infinity
			return dst
		}
	}
	return value.AppendJSONString(dst[:start], string(dst[start:]))
}

// appendJSONList appends an array as an array, or a record as an object.
func appendJSONList(dst []byte, items value.Row, t value.Type, separator string, zone *time.Location) []byte {
	brackets := "{}"
	if t.Array {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range items.Len() {
		if i > 0 {
			dst = append(dst, separator...)
		}
		itemType := t.Element()
		if !t.Array {
			field := (*t.Fields)[i]
			dst, itemType = append(value.AppendJSONString(dst, field.Name), ':'), field.Type
		}
		dst = AppendJSON(dst, items.Get(i), itemType, zone)
	}
	return append(dst, brackets[1])
}

// appendJSONKey appends a key, which is quoted whatever its type, and a colon.
func appendJSONKey(dst []byte, key value.Value, t value.Type, zone *time.Location) ([]byte, error) {
	if key.IsNull() {
		return dst, invalidParameter("object key must not be null")
	}
	if t.Array || t.Base == value.Record || t.Base == value.JSON || t.Base == value.JSONB || t.Base == value.Geopoint {
		return dst, invalidParameter("key value must be scalar, not array, composite, or json")
	}
	start := len(dst)
	if dst = AppendJSON(dst, key, t, zone); dst[start] != '"' {
		dst = append(slices.Insert(dst, start, '"'), '"')
	}
	return append(dst, " : "...), nil
}
