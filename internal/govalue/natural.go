package govalue

import (
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

func isInteger(t value.Type) bool {
	return t.Is(value.Int8) || t.Is(value.Int4) || t.Is(value.Int2) || t.Is(value.OID)
}

func isFloat(t value.Type) bool  { return t.Is(value.Float8) || t.Is(value.Float4) }
func isNumber(t value.Type) bool { return isInteger(t) || isFloat(t) || t.Is(value.Numeric) }
func isJSON(t value.Type) bool   { return t.Is(value.JSONB) || t.Is(value.JSON) }
func isText(t value.Type) bool   { return t.Is(value.Text) || t.Is(value.Varchar) || t.Is(value.Char) }

func isMoment(t value.Type) bool {
	return t.Is(value.TimestampTZ) || t.Is(value.Timestamp) || t.Is(value.Date)
}

func isNumberKind(k reflect.Kind) bool { return reflect.Int <= k && k <= reflect.Float64 }
func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

func isUUID(t reflect.Type) bool {
	return t.Kind() == reflect.Array && t.Len() == 16 && t.Elem().Kind() == reflect.Uint8
}

// text returns v as PostgreSQL prints it in UTC.
func text(v value.Value, t value.Type) string {
	if t.Is(value.Text) || t.Is(value.Varchar) {
		return v.Str()
	}
	return string(value.AppendText(nil, v, t, time.UTC))
}

func toFloat(v value.Value, t value.Type) float64 {
	switch {
	case isFloat(t):
		return v.Float()
	case isInteger(t):
		return float64(v.Int())
	}
	return v.NumericFloat()
}

func toTime(v value.Value, t value.Type) (_ time.Time, finite bool) {
	if t.Base == value.Date {
		return v.Midnight(), !v.InfiniteDate()
	}
	return v.Instant(), !v.InfiniteTimestamp()
}

// driverValue returns v as a database/sql driver would: in one of a few Go types, or else as text.
func driverValue(v value.Value, t value.Type) driver.Value {
	switch {
	case v.IsNull():
		return nil
	case t.Is(value.Bool):
		return v.Bool()
	case isInteger(t):
		return v.Int()
	case isFloat(t):
		return v.Float()
	case t.Is(value.Bytea):
		return []byte(v.Str())
	case isMoment(t):
		if moment, finite := toTime(v, t); finite {
			return moment
		}
	}
	return text(v, t)
}

// natural returns v for a destination that takes any type.
func natural(v value.Value, t value.Type) any {
	switch {
	case v.IsNull():
		return nil
	case t.Array:
		elements := make([]any, v.List().Len())
		for i := range elements {
			elements[i] = natural(v.List().Get(i), t.Element())
		}
		return elements
	case isJSON(t):
		return json.RawMessage(text(v, t))
	}
	return driverValue(v, t)
}
