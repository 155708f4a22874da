package httpapi

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// encoder writes rows as JSON. A value is a number only if its type always fits JavaScript's; else it is PostgreSQL's text.
type encoder struct {
	fields []value.Field
	zone   *time.Location
	text   []byte // scratch space
}

func (e *encoder) appendColumns(dst []byte) []byte {
	dst = append(dst, '[')
	for i, field := range e.fields {
		name := field.Type.Element().InternalName()
		if field.Type.Array {
			name += "[]"
		}
		dst = value.AppendJSONString(append(appendComma(dst, i), `{"name":`...), field.Name)
		dst = append(value.AppendJSONString(append(dst, `,"type":`...), name), '}')
	}
	return append(dst, ']')
}

// appendRow takes each column from get.
func (e *encoder) appendRow(dst []byte, get func(slot int) value.Value) []byte {
	dst = append(dst, '[')
	for slot, field := range e.fields {
		dst = e.appendValue(appendComma(dst, slot), get(slot), field.Type)
	}
	return append(dst, ']')
}

func (e *encoder) appendValue(dst []byte, v value.Value, t value.Type) []byte {
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case t.Array:
		dst = append(dst, '[')
		for i, list := 0, v.List(); i < list.Len(); i++ {
			dst = e.appendValue(appendComma(dst, i), list.Get(i), t.Element())
		}
		return append(dst, ']')
	}
	switch t.Base {
	case value.Bool:
		return strconv.AppendBool(dst, v.Bool())
	case value.Int2, value.Int4, value.OID:
		return strconv.AppendInt(dst, v.Int(), 10)
	case value.Float4, value.Float8:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return value.AppendText(dst, v, t, e.zone)
		}
	case value.Text, value.Varchar:
		return value.AppendJSONString(dst, v.Str())
	}
	e.text = value.AppendText(e.text[:0], v, t, e.zone)
	return value.AppendJSONString(dst, string(e.text))
}

// appendComma goes before the item at a place in a list.
func appendComma(dst []byte, place int) []byte {
	if place == 0 {
		return dst
	}
	return append(dst, ',')
}

// arguments gives parameters the types that their statement wants.
func arguments(params []json.RawMessage, types []value.Type, zone *time.Location) ([]value.Value, error) {
	if len(params) != len(types) {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "the statement takes %d parameters, and was given %d", len(types), len(params))
	}
	args := make([]value.Value, len(params))
	for i, param := range params {
		var err error
		if args[i], err = argument(value.JSONText(param), types[i], zone); err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
	}
	return args, nil
}

// argument takes a string's content, or any other JSON as it is written, for the text of a value.
func argument(param value.JSONText, t value.Type, zone *time.Location) (value.Value, error) {
	switch kind := param.Kind(); {
	case kind == value.JSONNull:
		return value.Null, nil
	case kind == value.JSONString:
		text, err := param.Text()
		if err != nil {
			return value.Null, err
		}
		return value.ParseText(text.Str(), t, zone)
	case kind == value.JSONArray && t.Array:
		var elements []value.Value
		for _, child := range param.Children() {
			element, err := argument(child, t.Element(), zone)
			if err != nil {
				return value.Null, err
			}
			elements = append(elements, element)
		}
		return value.List(value.Pack(elements...)), nil
	}
	return value.ParseText(string(param), t, zone)
}
