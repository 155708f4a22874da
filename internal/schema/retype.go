package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (d *draft) setType(a *sql.SetType) error {
	slot, err := d.slot(a.Column)
	if err != nil {
		return err
	}
	if err := checkCollation(a.Collation); err != nil {
		return err
	}
	column, was := &d.Columns[slot], d.Columns[slot].Type
	if column.Type, err = bind.Type(a.Type); err != nil {
		return err
	}
	if err := d.checkRetyped(slot, was, a); err != nil {
		return err
	}
	if column.Sequence != 0 {
		sequence := d.editor.catalog().Relation(column.Sequence).Clone()
		if err := configure(sequence, column.Type, sql.SequenceOptions{}); err != nil {
			return err
		}
		d.sequences = append(d.sequences, sequence)
	}
	return d.refill(map[int]sql.Expr{slot: a.Using.Expr})
}

// checkRetyped reports whether what depends on a column can do with its new type. Checks and the expressions
// of indexes are left to the refill, which binds them.
func (d *draft) checkRetyped(slot int, was value.Type, a *sql.SetType) error {
	column := d.Columns[slot]
	if readers := d.readers(slot); len(readers) > 0 {
		return sqlerr.Unsupported("changing the type of a column that a view uses").
			WithDetail("The %s depends on column %q.", describe(readers[0]), column.Name)
	}
	if readers, _ := d.policyReaders(slot); len(readers) > 0 {
		return sqlerr.Unsupported("changing the type of a column that a policy uses").
			WithDetail("A policy on %s depends on column %q.", describe(readers[0]), column.Name)
	}
	if slices.ContainsFunc(d.Hooks, func(h catalog.Hook) bool { return h.Reads(d.ID, slot) }) {
		return sqlerr.Unsupported("changing the type of a column that a trigger's definition uses")
	}
	if slices.ContainsFunc(d.Columns, func(c catalog.Column) bool { return c.Generated.Reads(d.ID, slot) }) {
		return sqlerr.Unsupported("changing the type of a column that a generated column uses")
	}
	if column.Generated != nil && a.Using.Expr != nil {
		return sqlerr.New(sqlerr.InvalidColumnDefinition, "cannot specify USING when altering type of generated column")
	}
	if _, err := function.Cast(expr.Const(value.Null, was), column.Type, function.Assignment); err != nil &&
		column.Default != nil {
		return sqlerr.New(sqlerr.DatatypeMismatch, "default for column %q cannot be cast automatically to type %s",
			column.Name, column.Type).WithHint("Drop the default first.")
	}
	for _, x := range d.Indexes {
		if slices.Contains(x.Parts, catalog.IndexPart{Slot: slot}) {
			if _, err := d.columnPart(a.Column); err != nil {
				return err
			}
		}
	}
	return checkStorable(column)
}
