package engine

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// variableColumns are those of heddle.variables.
var variableColumns = []catalog.Column{
	column("id", value.Int8), column("schema", value.Text), column("name", value.Text),
	column("type", value.Text), column("value", value.Text), audienceColumn,
}

func (e *Engine) variableRows() (rows []value.Row) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, r := range e.Catalog().Relations() {
		if !r.Variable {
			continue
		}
		t := r.Columns[catalog.VariableSlot].Type
		e.tables[r.ID].rows.Scan(0, table.Span{}, false, func(row value.Row) bool {
			shown := row.Get(catalog.VariableSlot)
			if !shown.IsNull() {
				shown = value.String(string(value.AppendText(nil, shown, t, time.UTC)))
			}
			rows = append(rows, value.Pack(
				value.Int(int64(r.ID)), value.String(r.Schema), value.String(r.Name), value.String(t.String()), shown,
				readersOf(r)))
			return true
		})
	}
	return rows
}
