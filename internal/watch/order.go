package watch

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// order sorts a live table, since changes arrive in no order. It follows the query's ORDER BY as far as that sorts
// by columns of the result, and then goes by all columns.
type order []sortColumn

type sortColumn struct {
	index                  int
	of                     value.Type
	descending, nullsFirst bool
}

func newOrder(query *sql.Query, fields []pgconn.FieldDescription) (o order) {
	for _, key := range query.OrderBy {
		index := columnOf(key.Expr, query, fields)
		if index < 0 {
			break
		}
		o = append(o, sortColumn{index, remote.Type(fields[index].DataTypeOID), key.Descending, key.NullsFirst})
	}
	for index, field := range fields {
		o = append(o, sortColumn{index: index, of: remote.Type(field.DataTypeOID)})
	}
	return o
}

// columnOf returns the column that an item of ORDER BY gives by expression, number or name, or -1.
func columnOf(item sql.Expr, query *sql.Query, fields []pgconn.FieldDescription) int {
	switch item := item.(type) {
	case *sql.Literal:
		number, _ := strconv.Atoi(item.Text)
		return number - 1 // the server has checked it
	case *sql.ColumnRef:
		if i := slices.IndexFunc(fields, func(f pgconn.FieldDescription) bool { return f.Name == item.Name }); i >= 0 {
			return i
		}
	}
	if body, ok := query.Body.(*sql.Select); ok && len(body.Targets) == len(fields) {
		return slices.IndexFunc(body.Targets, func(t sql.Target) bool {
			return alike(reflect.ValueOf(t.Expr), reflect.ValueOf(item))
		})
	}
	return -1
}

// alike reports whether two syntax trees differ only in where they were written.
func alike(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return a.IsValid() == b.IsValid() && !a.IsValid()
	}
	var part func(reflect.Value, int) reflect.Value
	var parts int
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return alike(a.Elem(), b.Elem())
	case reflect.Struct:
		if a.Type() == reflect.TypeFor[sql.Node]() {
			return true
		}
		part, parts = reflect.Value.Field, a.NumField()
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		part, parts = reflect.Value.Index, a.Len()
	default:
		return a.Equal(b)
	}
	for i := range parts {
		if !alike(part(a, i), part(b, i)) {
			return false
		}
	}
	return true
}

// key returns a string that sorts as the row does, and that only rows with the same text share.
func (o order) key(row [][]byte) string {
	var key []byte
	for _, column := range o {
		text := row[column.index]
		if (text == nil) == column.nullsFirst {
			key = append(key, 0)
		} else {
			key = append(key, 1)
		}
		v, _ := value.ParseText(string(text), column.of, time.UTC) // NULL if it fails, as it does for NULL
		if column.descending {
			key = value.AppendKeyDescending(key, v)
		} else {
			key = value.AppendKey(key, v)
		}
	}
	for _, text := range row {
		key = append(append(key, text...), 0) // 1.0 and 1.00 are equal, but look different
	}
	return string(key)
}
