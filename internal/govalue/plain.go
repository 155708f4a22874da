package govalue

import (
	"database/sql"
	"database/sql/driver"
	"encoding"
	"reflect"
	"time"
	"unsafe"

	"github.com/heddledb/heddle/internal/value"
)

// plain is a pair of a Go type and an SQL type whose values are the same, and so pass with no reflection and no allocation.
// Whatever its methods decline is left to an encoder or a decoder, which can also say why.
type plain uint8

const (
	notPlain plain = iota
	plainText
	plainFloat
	plainBigint
	plainInteger // in an int64
	plainInt32
	plainBool
	plainInstant
	plainWallClock
)

func plainOf(t reflect.Type, of value.Type) plain {
	kind := t.Kind()
	if kind == reflect.Int && t.Size() == 8 {
		kind = reflect.Int64
	}
	switch {
	case t == timeType && of == value.TimestampTZ.Type():
		return plainInstant
	case t == timeType && of == value.Timestamp.Type():
		return plainWallClock
	case implements[driver.Valuer](t), implements[sql.Scanner](t), implements[encoding.TextMarshaler](t), implements[encoding.TextUnmarshaler](t):
	case kind == reflect.String && of == value.Text.Type():
		return plainText
	case kind == reflect.Bool && of.Is(value.Bool):
		return plainBool
	case kind == reflect.Float64 && of.Is(value.Float8):
		return plainFloat
	case kind == reflect.Int64 && of.Is(value.Int8):
		return plainBigint
	case kind == reflect.Int64 && of.Is(value.Int4):
		return plainInteger
	case kind == reflect.Int32 && (of.Is(value.Int8) || of.Is(value.Int4)):
		return plainInt32
	}
	return notPlain
}

// pack adds the value of a variable of p's Go type to a row.
func (p plain) pack(at unsafe.Pointer, row *value.Builder) (fits bool) {
	switch p {
	case plainText:
		if value.CheckText(*(*string)(at)) != nil {
			return false
		}
		row.AddString(*(*string)(at))
	case plainBigint, plainInteger:
		n := *(*int64)(at)
		row.AddInt(n)
		return n == int64(int32(n)) || p == plainBigint
	case plainFloat:
		row.Add(value.Float(*(*float64)(at)))
	case plainInt32:
		row.AddInt(int64(*(*int32)(at)))
	case plainBool:
		row.Add(value.Boolean(*(*bool)(at)))
	default:
		t := *(*time.Time)(at)
		if p == plainWallClock && t.Location() != time.UTC {
			t = value.WallClock(t, t.Location())
		}
		v, err := value.CheckedInstant(t)
		row.AddInt(v.Int())
		return err == nil
	}
	return true
}

// store sets a variable of p's Go type.
func (p plain) store(at unsafe.Pointer, v value.Value) (fits bool) {
	switch {
	case v.IsNull():
		return false
	case p == plainText:
		*(*string)(at) = v.Str()
	case p == plainFloat:
		*(*float64)(at) = v.Float()
	case p == plainBigint, p == plainInteger:
		*(*int64)(at) = v.Int()
	case p == plainInt32 && v.Int() == int64(int32(v.Int())):
		*(*int32)(at) = int32(v.Int())
	case p == plainBool:
		*(*bool)(at) = v.Bool()
	case (p == plainInstant || p == plainWallClock) && !v.InfiniteTimestamp():
		*(*time.Time)(at) = v.Instant()
	default:
		return false
	}
	return true
}

func offsetOf(t reflect.Type, path []int) (offset uintptr) {
	for _, index := range path {
		field := t.Field(index)
		t, offset = field.Type, offset+field.Offset
	}
	return offset
}
