// Package govalue owns the passage between SQL's values and Go's: arguments in, and rows out into structs.
// It links no engine, so that a client of a remote server can share it.
package govalue

import (
	"database/sql"
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// decoder stores a value in an addressable destination that holds the zero of its type.
type decoder func(v value.Value, dst reflect.Value) error

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	anyType      = reflect.TypeFor[any]()
)

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// newDecoder returns the decoder from one type to the other, or nil if there is none.
func newDecoder(from value.Type, to reflect.Type) decoder {
	if decode := optionalDecoder(from, to); decode != nil {
		return decode
	}
	if implements[sql.Scanner](to) {
		return func(v value.Value, dst reflect.Value) error {
			return dst.Addr().Interface().(sql.Scanner).Scan(driverValue(v, from))
		}
	}
	decode := presentDecoder(from, to)
	if decode == nil {
		return nil
	}
	kind := to.Kind()
	nullable := kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map
	return func(v value.Value, dst reflect.Value) error {
		switch {
		case !v.IsNull():
			return decode(v, dst)
		case !nullable:
			return sqlerr.New(sqlerr.NullValueNotAllowed, "%s cannot hold NULL", to).WithHint("Use a pointer.")
		}
		return nil
	}
}

// optionalDecoder fills sql.Null and its like directly, which their Scan could not do without allocating.
func optionalDecoder(from value.Type, to reflect.Type) decoder {
	if !isOptional(to) {
		return nil
	}
	decode := newDecoder(from, to.Field(0).Type)
	if decode == nil {
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		if v.IsNull() {
			return nil
		}
		dst.Field(1).SetBool(true)
		return decode(v, dst.Field(0))
	}
}

func isOptional(t reflect.Type) bool {
	return t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
}

// presentDecoder is newDecoder for values other than NULL.
func presentDecoder(from value.Type, to reflect.Type) decoder {
	switch kind := to.Kind(); {
	case kind == reflect.Pointer:
		return pointerDecoder(from, to)
	case to == anyType:
		return func(v value.Value, dst reflect.Value) error {
			dst.Set(reflect.ValueOf(natural(v, from)))
			return nil
		}
	case isJSON(from) && kind != reflect.String && !isBytes(to):
		return func(v value.Value, dst reflect.Value) error {
			return json.Unmarshal([]byte(text(v, from)), dst.Addr().Interface())
		}
	case to == timeType:
		return timeDecoder(from)
	case to == durationType && (from.Is(value.Interval) || from.Is(value.Time)):
		return durationDecoder(from)
	case isNumberKind(kind) && isNumber(from):
		return numberDecoder(from, to)
	case implements[encoding.TextUnmarshaler](to):
		return func(v value.Value, dst reflect.Value) error {
			return dst.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text(v, from)))
		}
	case kind == reflect.Slice && from.Array:
		return sliceDecoder(from, to)
	}
	return plainDecoder(from, to)
}

func plainDecoder(from value.Type, to reflect.Type) decoder {
	var set func(v value.Value, dst reflect.Value)
	switch {
	case to.Kind() == reflect.String:
		set = func(v value.Value, dst reflect.Value) { dst.SetString(text(v, from)) }
	case to.Kind() == reflect.Bool && from.Is(value.Bool):
		set = func(v value.Value, dst reflect.Value) { dst.SetBool(v.Bool()) }
	case isBytes(to) && (from.Is(value.Bytea) || from.Is(value.UUID)):
		set = func(v value.Value, dst reflect.Value) { dst.SetBytes([]byte(v.Str())) }
	case isBytes(to):
		set = func(v value.Value, dst reflect.Value) { dst.SetBytes([]byte(text(v, from))) }
	case isUUID(to) && from.Is(value.UUID):
		set = func(v value.Value, dst reflect.Value) { copy(dst.Bytes(), v.Str()) }
	default:
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		set(v, dst)
		return nil
	}
}

func pointerDecoder(from value.Type, to reflect.Type) decoder {
	decode := newDecoder(from, to.Elem())
	if decode == nil {
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		dst.Set(reflect.New(to.Elem()))
		return decode(v, dst.Elem())
	}
}

func sliceDecoder(from value.Type, to reflect.Type) decoder {
	decode := newDecoder(from.Element(), to.Elem())
	if decode == nil {
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		elements := v.List()
		dst.Set(reflect.MakeSlice(to, elements.Len(), elements.Len()))
		for i := range elements.Len() {
			if err := decode(elements.Get(i), dst.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
}

// numberDecoder never changes an integer's value. A float gets the nearest that it can hold.
func numberDecoder(from value.Type, to reflect.Type) decoder {
	if kind := to.Kind(); kind == reflect.Float32 || kind == reflect.Float64 {
		return func(v value.Value, dst reflect.Value) error {
			f := toFloat(v, from)
			if dst.OverflowFloat(f) || math.IsInf(f, 0) && from.Base == value.Numeric && v.NumericFinite() {
				return errCannotHold(to, v, from)
			}
			dst.SetFloat(f)
			return nil
		}
	}
	if isFloat(from) {
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		n, exact := v.Int(), true
		if from.Base == value.Numeric {
			n, exact = v.NumericInt()
			exact = exact && value.Compare(v, value.Decimal(n, 0)) == 0
		}
		switch {
		case exact && dst.CanInt() && !dst.OverflowInt(n):
			dst.SetInt(n)
		case exact && dst.CanUint() && n >= 0 && !dst.OverflowUint(uint64(n)):
			dst.SetUint(uint64(n))
		default:
			return errCannotHold(to, v, from)
		}
		return nil
	}
}

func timeDecoder(from value.Type) decoder {
	if !isMoment(from) {
		return nil
	}
	return func(v value.Value, dst reflect.Value) error {
		t, finite := toTime(v, from)
		if !finite {
			return errCannotHold(timeType, v, from)
		}
		*dst.Addr().Interface().(*time.Time) = t
		return nil
	}
}

// durationDecoder takes a day for 24 hours, but refuses months, which have no one length.
func durationDecoder(from value.Type) decoder {
	const maxMicros = math.MaxInt64 / int64(time.Microsecond)
	return func(v value.Value, dst reflect.Value) error {
		span := value.Span{Micros: v.Int()}
		if from.Base == value.Interval {
			span = v.Span()
		}
		days, rest := span.Length()
		micros, fits := value.MultiplyInts(days, value.MicrosPerDay)
		if micros += rest; span.Months != 0 || !fits || micros > maxMicros || micros < -maxMicros {
			return errCannotHold(durationType, v, from)
		}
		dst.SetInt(micros * int64(time.Microsecond))
		return nil
	}
}

func errCannotHold(to reflect.Type, v value.Value, from value.Type) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s cannot hold %.50s", to, text(v, from))
}
