package govalue

import (
	"database/sql/driver"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Encoder turns a struct of type T into values, one for each of its fields. It is safe for concurrent use.
type Encoder[T any] struct {
	Columns []int // for each field, its place among those that NewEncoder was given
	fields  []encodedField
}

type encodedField struct {
	from     reflect.Type
	offset   uintptr
	plain    reflect.Kind // if its bits are the value, or else Invalid
	optional bool         // it points to those
	wide     bool         // its column is a bigint
}

// NewEncoder works out, once, which of some columns each field of a T is for, by the names that NewScanner goes by.
func NewEncoder[T any](columns []value.Field) (*Encoder[T], error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct || isOneValue(t) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "an event must be a struct or a map[string]any, not a %s", t)
	}
	e := new(Encoder[T])
	for _, field := range fieldsOf(t, nil) {
		name, tagged := field.Tag.Lookup("db")
		if !tagged {
			name = field.Name
		}
		place, err := FindColumn(columns, name, tagged)
		if err != nil {
			if err.Hint == "" {
				err = err.WithHint("Tag the field `db:\"-\"` to leave it out.")
			}
			return nil, within("field "+field.Name+" of "+t.String(), err)
		}
		if slices.Contains(e.Columns, place) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "two fields of %s are for column %q", t, columns[place].Name)
		}
		to, bits := columns[place].Type, field.Type
		if bits.Kind() == reflect.Pointer {
			bits = bits.Elem()
		}
		e.Columns = append(e.Columns, place)
		e.fields = append(e.fields,
			encodedField{field.Type, offsetOf(t, field.Index), plainKind(bits, to), bits != field.Type, to.Is(value.Int8)})
	}
	return e, nil
}

// FindColumn returns the place of the column that has a name: exactly or else, if that is allowed, but for case and
// underscores.
func FindColumn(columns []value.Field, name string, exact bool) (int, *sqlerr.Error) {
	place := slices.IndexFunc(columns, func(c value.Field) bool { return c.Name == name })
	if place < 0 && !exact {
		place = slices.IndexFunc(columns, func(c value.Field) bool { return strings.EqualFold(bare(c.Name), bare(name)) })
	}
	if place < 0 {
		return 0, sqlerr.New(sqlerr.UndefinedColumn, "there is no column %q", name).Suggest(name, namesOf(columns))
	}
	return place, nil
}

func namesOf(columns []value.Field) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

func offsetOf(t reflect.Type, path []int) (offset uintptr) {
	for _, index := range path {
		field := t.Field(index)
		t, offset = field.Type, offset+field.Offset
	}
	return offset
}

// plainKind returns the kind of a Go type if each of its values is one of an SQL type, with nothing to convert.
func plainKind(from reflect.Type, to value.Type) reflect.Kind {
	kind := from.Kind()
	if from == timeType && to == value.TimestampTZ.Type() {
		return reflect.Struct
	}
	if implements[driver.Valuer](from) || implements[encoding.TextMarshaler](from) {
		return reflect.Invalid
	}
	if kind == reflect.Int && from.Size() == 8 {
		kind = reflect.Int64
	}
	switch {
	case kind == reflect.String && to == value.Text.Type(), kind == reflect.Bool && to.Is(value.Bool),
		kind == reflect.Float64 && to.Is(value.Float8),
		(kind == reflect.Int64 || kind == reflect.Int32) && (to.Is(value.Int8) || to.Is(value.Int4)):
		return kind
	}
	return reflect.Invalid
}

// Plain reports whether Encode can be used: no field needs converting.
func (e *Encoder[T]) Plain() bool {
	return !slices.ContainsFunc(e.fields, func(f encodedField) bool { return f.plain == reflect.Invalid })
}

// Encode sets row[slots[i]] to the value of the event's field i, with no reflection and no allocation. It returns false
// if a value does not fit, and leaves it to the Arguments to say why.
func (e *Encoder[T]) Encode(event *T, row []value.Value, slots []int) bool {
	for i := range e.fields {
		f, fits := &e.fields[i], true
		at := unsafe.Add(unsafe.Pointer(event), f.offset) // the field, which has the type that is taken below
		if f.optional {
			at = *(*unsafe.Pointer)(at)
		}
		var v value.Value
		switch {
		case at == nil:
		case f.plain == reflect.String:
			v, fits = value.String(*(*string)(at)), value.CheckText(*(*string)(at)) == nil
		case f.plain == reflect.Float64:
			v = value.Float(*(*float64)(at))
		case f.plain == reflect.Int64:
			n := *(*int64)(at)
			v, fits = value.Int(n), n == int64(int32(n)) || f.wide
		case f.plain == reflect.Int32:
			v = value.Int(int64(*(*int32)(at)))
		case f.plain == reflect.Bool:
			v = value.Boolean(*(*bool)(at))
		default:
			instant, err := value.CheckedInstant(*(*time.Time)(at))
			v, fits = instant, err == nil
		}
		if row[slots[i]] = v; !fits {
			return false
		}
	}
	return true
}

// Arguments returns the fields of an event, to be the arguments of a statement.
func (e *Encoder[T]) Arguments(event T) []any {
	args := make([]any, len(e.fields))
	for i, f := range e.fields {
		args[i] = reflect.NewAt(f.from, unsafe.Add(unsafe.Pointer(&event), f.offset)).Elem().Interface()
	}
	return args
}
