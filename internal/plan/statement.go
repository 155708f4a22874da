package plan

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// Statement is a bound query or write.
type Statement struct {
	Root   Node
	Output []expr.ColumnID // the result, in order
	Fields []value.Field   // its names and types; nil for a write without RETURNING

	Columns []value.Field // by ColumnID: every column of the plan, named for EXPLAIN
	Params  []value.Type

	Reads  []catalog.ID // the relations that it scans, each once
	Writes []catalog.ID // the tables that it changes or locks rows of, each once

	catalog.Grounds
	Discreet bool // an error must not show a row that it writes, of which its user may not read all
	Counts   bool // it calls nextval or setval
	Fires    bool // it has triggers, whose functions may read and write anything

	// Entrusted is a partitioned relation that a policy or another role's view reads, if any. They must see all its rows.
	Entrusted *catalog.Relation
}

// NewColumn adds a column to the plan.
func (s *Statement) NewColumn(name string, t value.Type) expr.ColumnID {
	if len(s.Columns) == 0 {
		s.Columns = append(s.Columns, value.Field{}) // NoColumn
	}
	s.Columns = append(s.Columns, value.Field{Name: name, Type: t})
	return expr.ColumnID(len(s.Columns) - 1)
}

// Ref returns a reference to a column.
func (s *Statement) Ref(id expr.ColumnID) *expr.Expr { return expr.Column(id, s.Columns[id].Type) }
