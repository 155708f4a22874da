package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// composite binds what builds an array or a record, or takes one apart.
func (s *scope) composite(e sql.Expr) *expr.Expr {
	switch e := e.(type) {
	case *sql.Row:
		return record(s.rowFields(e), nil)
	case *sql.Star:
		if e.Table != "" {
			owner, row := s.entry(e.Schema, e.Table, e.Pos)
			return owner.wholeRow(row, e.Pos)
		}
	case *sql.Field:
		return s.field(e)
	case *sql.Array:
		if len(e.Elements) == 0 {
			err := sqlerr.New(sqlerr.IndeterminateDatatype, "cannot determine type of empty array")
			panic(raise(err.WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."), e.Pos))
		}
		elements := s.exprs(e.Elements)
		return arrayOf(elements, commonType("ARRAY", elements, e.Pos), e.Pos)
	case *sql.Subscript:
		return s.subscript(e)
	case *sql.Default:
		fail(e.Pos, sqlerr.SyntaxError, "DEFAULT is not allowed in this context")
	}
	panic(raise(sqlerr.New(sqlerr.SyntaxError, "this expression is not allowed in %s", s.clause.name), e.Position()))
}

func (s *scope) rowFields(row *sql.Row) []*expr.Expr {
	fields := s.list(row.Fields, s.expr)
	if len(fields) > maxTargets {
		fail(row.Pos, sqlerr.TooManyColumns, "ROW expressions can have at most %d entries", maxTargets)
	}
	return fields
}

func arrayOf(elements []*expr.Expr, element value.Type, position int) *expr.Expr {
	array, err := function.Array(elements, element)
	check(err, position)
	return array
}

// record returns a row of fields, whose names may be nil.
func record(fields []*expr.Expr, names []string) *expr.Expr {
	row, err := function.Record(fields, names)
	check(err, 0)
	return row
}

func recordOf(columns []column) *expr.Expr {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return record(exprsOf(columns), names)
}

func recordFields(row *expr.Expr, position int) []column {
	if !row.Type.Is(value.Record) || row.Type.Fields == nil {
		fail(position, sqlerr.WrongObjectType, "type %s is not composite", row.Type.Plain())
	}
	columns := make([]column, len(*row.Type.Fields))
	for i, field := range *row.Type.Fields {
		columns[i] = column{name: field.Name, expr: function.Field(row, i)}
	}
	return columns
}

func (s *scope) field(e *sql.Field) *expr.Expr {
	if e.Name == "" {
		panic(raise(sqlerr.Unsupported("row expansion via \"*\" here"), e.Pos))
	}
	fields := recordFields(s.expr(e.Operand), e.Pos)
	place := slices.IndexFunc(fields, func(c column) bool { return c.name == e.Name })
	if place < 0 {
		err := sqlerr.New(sqlerr.UndefinedColumn, "could not identify column %q in record data type", e.Name)
		panic(raise(err.Suggest(e.Name, columnNames(&entry{columns: fields})), e.Pos))
	}
	return fields[place].expr
}

func (s *scope) subscript(e *sql.Subscript) *expr.Expr {
	bound := s.expr(e.Operand)
	if bound.Type.Array && len(e.Indexes) > 1 {
		panic(raise(sqlerr.Unsupported("an array of more than one dimension"), e.Pos))
	}
	for _, index := range e.Indexes {
		var err error
		if ends := s.subscripts(e.Operand, bound, index); index.Slice {
			bound, err = function.Slice(bound, ends[0], ends[1])
		} else {
			bound, err = function.Subscript(bound, ends[0])
		}
		check(err, e.Pos)
	}
	return bound
}
