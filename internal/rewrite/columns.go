package rewrite

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// newColumn adds a column to the statement. Only the passes of a kept query may.
func (r *rewriter) newColumn(name string, t value.Type) *expr.Expr {
	return expr.Column(r.statement.NewColumn(name, t), t)
}

// compute adds a column to a node that is being made, and returns what reads it.
func (r *rewriter) compute(n *plan.Compute, name string, e *expr.Expr) *expr.Expr {
	column := r.newColumn(name, e.Type)
	n.Columns = append(n.Columns, plan.Computed{Column: column.Column, Expr: e})
	return column
}

// newOutcome adds the columns in which a machine gives a value and its fault, and returns what reads the value.
func (r *rewriter) newOutcome(name string, t value.Type, canFail bool) (columns []expr.ColumnID, result *expr.Expr) {
	result, fault := r.newColumn(name, t), r.newColumn("fault", value.Record.Type())
	if columns = []expr.ColumnID{result.Column, fault.Column}; canFail {
		result = expr.Unless(fault, result)
	}
	return columns, result
}

func choose(test, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{test, then, otherwise}}
}

func oneRow() plan.Node { return &plan.Values{Rows: [][]*expr.Expr{nil}} }
