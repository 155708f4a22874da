package govalue

import (
	"database/sql"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Scanner stores a row in a T that is zero. It is safe for concurrent use.
type Scanner[T any] func(row []value.Value, dst *T) error

// NewScanner works out, once, how rows with the given columns go into a T. That is a struct with a field for each
// column, a []any, a map[string]any, or the type of a lone column.
func NewScanner[T any](columns []value.Field) (Scanner[T], error) {
	switch any((*T)(nil)).(type) {
	case *[]any:
		return any(sliceScanner(columns)).(Scanner[T]), nil
	case *map[string]any:
		return any(mapScanner(columns)).(Scanner[T]), nil
	}
	targets, err := findTargets(reflect.TypeFor[T](), columns)
	if err != nil {
		return nil, err
	}
	return func(row []value.Value, dst *T) error {
		for i := range targets {
			t := &targets[i]
			at := unsafe.Add(unsafe.Pointer(dst), t.offset)
			if t.plain.store(at, row[i]) {
				if t.valid != 0 {
					*(*bool)(unsafe.Add(at, t.valid)) = true
				}
			} else if err := t.decode(row[i], reflect.NewAt(t.to, at).Elem()); err != nil {
				return within(fmt.Sprintf("column %q", columns[i].Name), err)
			}
		}
		return nil
	}, nil
}

func sliceScanner(columns []value.Field) Scanner[[]any] {
	return func(row []value.Value, dst *[]any) error {
		*dst = make([]any, len(columns))
		for i, column := range columns {
			(*dst)[i] = natural(row[i], column.Type)
		}
		return nil
	}
}

func mapScanner(columns []value.Field) Scanner[map[string]any] {
	return func(row []value.Value, dst *map[string]any) error {
		*dst = make(map[string]any, len(columns))
		for i, column := range columns {
			(*dst)[column.Name] = natural(row[i], column.Type)
		}
		return nil
	}
}

// target is where a column goes.
type target struct {
	offset uintptr
	plain  plain
	valid  uintptr // the offset of that field, if the type is sql.Null or its like; its value comes first

	path   []int // of fields; none for the whole
	to     reflect.Type
	decode decoder
}

func newTarget(whole reflect.Type, field reflect.StructField, from value.Type) target {
	to := field.Type
	t := target{offset: offsetOf(whole, field.Index), plain: plainOf(to, from), path: field.Index, to: to, decode: newDecoder(from, to)}
	if isOptional(to) {
		t.plain, t.valid = plainOf(to.Field(0).Type, from), to.Field(1).Offset
	}
	return t
}

func findTargets(t reflect.Type, columns []value.Field) ([]target, error) {
	isRow := t.Kind() == reflect.Struct && !isOneValue(t)
	if !isRow && len(columns) != 1 {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "%s holds one column, but the result has %d", t, len(columns)).
			WithHint("Use a struct with a field for each column, or []any.")
	}
	targets := make([]target, len(columns))
	for i, column := range columns {
		field := reflect.StructField{Type: t}
		if isRow {
			var err error
			if field, err = findField(t, column.Name); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(targets[:i], func(t target) bool { return slices.Equal(t.path, field.Index) }) {
			return nil, sqlerr.New(sqlerr.AmbiguousColumn, "two columns go into the field %s of %s", field.Name, t).
				WithHint("Rename one with AS.")
		}
		if targets[i] = newTarget(t, field, column.Type); targets[i].decode == nil {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q: %s cannot hold a value of type %s",
				column.Name, field.Type, column.Type)
		}
	}
	return targets, nil
}

// isOneValue reports whether a struct, such as time.Time, takes a value rather than a row.
func isOneValue(t reflect.Type) bool {
	return implements[sql.Scanner](t) || implements[encoding.TextUnmarshaler](t)
}

// findField returns the outermost field that is tagged with a column's name, or else has it but for case and
// underscores.
func findField(t reflect.Type, column string) (found reflect.StructField, _ error) {
	var names []string
	for _, field := range fieldsOf(t, nil) {
		name, matches := field.Name, strings.EqualFold(bare(field.Name), bare(column))
		if tag, tagged := field.Tag.Lookup("db"); tagged {
			name, matches = tag, tag == column
		}
		if matches && (found.Index == nil || len(field.Index) < len(found.Index)) {
			found = field
		}
		names = append(names, name)
	}
	if found.Index == nil {
		return found, sqlerr.New(sqlerr.UndefinedColumn, "%s has no exported field for column %q", t, column).
			WithHint("Add one, tag one with `db:%q`, or rename the column with AS.", column).Suggest(column, names)
	}
	return found, nil
}

func bare(name string) string { return strings.ReplaceAll(name, "_", "") }

// fieldsOf returns the fields that can be set, with those of embedded structs.
func fieldsOf(t reflect.Type, path []int) (fields []reflect.StructField) {
	for field := range t.Fields() {
		field.Index = slices.Concat(path, field.Index)
		switch tag := field.Tag.Get("db"); {
		case tag == "" && field.Anonymous && field.Type.Kind() == reflect.Struct && !isOneValue(field.Type):
			fields = append(fields, fieldsOf(field.Type, field.Index)...)
		case tag != "-" && field.IsExported():
			fields = append(fields, field)
		}
	}
	return fields
}

// within says where an error happened. One from the program's own code becomes a data exception.
func within(place string, err error) error {
	placed := sqlerr.Error{Code: sqlerr.DataException, Message: err.Error()}
	if coded, ok := errors.AsType[*sqlerr.Error](err); ok {
		placed = *coded
	}
	placed.Message = place + ": " + placed.Message
	return &placed
}
