package govalue

import (
	"database/sql/driver"
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Arguments appends to dst the values of a statement's parameters. Text is read in the given zone.
func Arguments(dst []value.Value, args []any, types []value.Type, zone *time.Location) ([]value.Value, error) {
	if len(args) != len(types) {
		return nil, sqlerr.New(sqlerr.UndefinedParameter,
			"wrong number of arguments: the statement takes %d, but was given %d", len(types), len(args))
	}
	for i, arg := range args {
		v, err := Encode(arg, types[i], zone)
		if err != nil {
			return nil, within("argument $"+strconv.Itoa(i+1), err)
		}
		dst = append(dst, v)
	}
	return dst, nil
}

// Encode returns a Go value as one of a type. Text is read in the given zone.
func Encode(arg any, to value.Type, zone *time.Location) (value.Value, error) {
	from := reflect.ValueOf(arg)
	kind := from.Kind()
	if arg == nil || (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && from.IsNil() {
		return value.Null, nil
	}
	switch arg := arg.(type) {
	case driver.Valuer:
		plain, err := arg.Value()
		if err != nil {
			return value.Null, err
		}
		if _, again := plain.(driver.Valuer); !again { // one that gives itself would never end
			return Encode(plain, to, zone)
		}
	case time.Time:
		if isMoment(to) || to.Is(value.Time) {
			return encodeTime(arg, to)
		}
	case time.Duration:
		if to.Is(value.Interval) || to.Is(value.Time) {
			return encodeDuration(arg, to)
		}
	case big.Rat:
		return encodeRational(&arg, to)
	case *big.Rat:
		return encodeRational(arg, to)
	}
	marshaler, marshals := arg.(encoding.TextMarshaler)
	switch {
	case kind == reflect.Pointer && (!marshals || from.Type().Elem().Implements(marshalerType)):
		return Encode(from.Elem().Interface(), to, zone)
	case isJSON(to) && kind != reflect.String && !isBytes(from.Type()):
		return parseMarshaled(to, zone)(json.Marshal(arg))
	case isNumberKind(kind) && (isNumber(to) || isText(to) && !marshals):
		return encodeNumber(from, to)
	case marshals:
		return parseMarshaled(to, zone)(marshaler.MarshalText())
	}
	return encodePlain(from, to, zone)
}

var marshalerType = reflect.TypeFor[encoding.TextMarshaler]()

func parseMarshaled(to value.Type, zone *time.Location) func([]byte, error) (value.Value, error) {
	return func(text []byte, err error) (value.Value, error) {
		if err != nil {
			return value.Null, err
		}
		return value.ParseText(string(text), to, zone)
	}
}

func encodePlain(from reflect.Value, to value.Type, zone *time.Location) (value.Value, error) {
	switch kind := from.Kind(); {
	case kind == reflect.String:
		return value.ParseText(from.String(), to, zone)
	case kind == reflect.Bool && (to.Is(value.Bool) || isText(to)):
		return value.ParseText(strconv.FormatBool(from.Bool()), to, zone)
	case isBytes(from.Type()) && (to.Is(value.Bytea) || to.Is(value.UUID)):
		return value.ParseBinary(from.Bytes(), to)
	case isBytes(from.Type()):
		return value.ParseText(string(from.Bytes()), to, zone)
	case isUUID(from.Type()) && to.Is(value.UUID):
		var id [16]byte
		reflect.Copy(reflect.ValueOf(id[:]), from)
		return value.ParseBinary(id[:], to)
	case (kind == reflect.Slice || kind == reflect.Array) && to.Array:
		elements := make([]value.Value, from.Len())
		for i := range elements {
			var err error
			if elements[i], err = Encode(from.Index(i).Interface(), to.Element(), zone); err != nil {
				return value.Null, err
			}
		}
		return value.List(value.Pack(elements...)), nil
	}
	return value.Null, sqlerr.New(sqlerr.DatatypeMismatch, "a Go %s cannot be passed as %s", from.Type(), to).
		WithHint("A cast, as in $1::bigint, sets the type of a parameter.")
}

// encodeNumber goes by way of text, which checks the range, unless the number is known to fit.
func encodeNumber(from reflect.Value, to value.Type) (value.Value, error) {
	var text string
	switch {
	case from.CanInt():
		if n := from.Int(); to.Base == value.Int8 || to.Base == value.Int4 && n == int64(int32(n)) {
			return value.Int(n), nil
		}
		text = strconv.FormatInt(from.Int(), 10)
	case from.CanUint():
		text = strconv.FormatUint(from.Uint(), 10)
	case to.Base == value.Float8:
		return value.Float(from.Float()), nil
	default:
		text = strconv.FormatFloat(from.Float(), 'f', -1, from.Type().Bits())
	}
	return value.ParseText(text, to, time.UTC)
}

func encodeRational(r *big.Rat, to value.Type) (value.Value, error) {
	digits, exact := r.FloatPrec()
	if !exact {
		return value.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%.50s has no exact decimal form", r.String())
	}
	return value.ParseText(r.FloatString(digits), to, time.UTC)
}

// encodeTime gives the types that have no zone what t's own clock and calendar read.
func encodeTime(t time.Time, to value.Type) (value.Value, error) {
	wall := value.WallClock(t, t.Location())
	switch to.Base {
	case value.Timestamp:
		return value.CheckedInstant(wall)
	case value.Date:
		return value.CheckedDate(value.DayNumber(wall))
	case value.Time:
		return value.Int(value.TimeOfDay(wall)), nil
	}
	return value.CheckedInstant(t)
}

func encodeDuration(d time.Duration, to value.Type) (value.Value, error) {
	if to.Base == value.Interval {
		return value.Span{Micros: d.Microseconds()}.Value(), nil
	}
	if d < 0 || d > 24*time.Hour {
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%v is not a time of day", d)
	}
	return value.Int(d.Microseconds()), nil
}
