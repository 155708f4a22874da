package govalue

import (
	"reflect"
	"slices"
	"strings"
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
	plain    plain
	optional bool // it points to that
	skipped  int  // in a Packer: the slots before it that no field is for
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
		e.fields = append(e.fields, encodedField{field.Type, offsetOf(t, field.Index), plainOf(bits, to), bits != field.Type, 0})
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

// Packer makes the row of a T with no reflection and no allocation. It is safe for concurrent use.
type Packer[T any] struct {
	fields          []encodedField // in the order of their slots
	width, trailing int            // slots: in all, and after those
}

// Packer returns one for rows of some width, given the slot of each field. It returns nil if a field needs converting.
func (e *Encoder[T]) Packer(slots []int, width int) *Packer[T] {
	if slices.ContainsFunc(e.fields, func(f encodedField) bool { return f.plain == notPlain }) {
		return nil
	}
	p := &Packer[T]{width: width}
	for slot := range width {
		if i := slices.Index(slots, slot); i < 0 {
			p.trailing++
		} else {
			field := e.fields[i]
			field.skipped, p.trailing = p.trailing, 0
			p.fields = append(p.fields, field)
		}
	}
	return p
}

// Pack gives a builder the row of an event. It returns false if a value does not fit, and leaves it to the Arguments to say why.
func (p *Packer[T]) Pack(event *T, row *value.Builder) bool {
	row.Begin(p.width)
	for i := range p.fields {
		f := &p.fields[i]
		if f.skipped > 0 {
			row.Skip(f.skipped)
		}
		at := unsafe.Add(unsafe.Pointer(event), f.offset)
		if f.optional {
			at = *(*unsafe.Pointer)(at)
		}
		if at == nil {
			row.Skip(1)
		} else if !f.plain.pack(at, row) {
			return false
		}
	}
	if p.trailing > 0 {
		row.Skip(p.trailing)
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
