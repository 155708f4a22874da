package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func (e *Editor) alterTable(s *sql.AlterTable) error {
	kind := catalog.Table
	if found := e.catalog().Lookup(e.Path, s.Name.Schema, s.Name.Name); found != nil && found.Kind == catalog.Stream &&
		!slices.ContainsFunc(s.Actions, func(a sql.AlterAction) bool { _, ok := a.(*sql.SetRowSecurity); return !ok }) {
		kind = catalog.Stream
	}
	r, err := e.find(s.Name, kind, s.IfExists)
	if r == nil {
		return err
	}
	for _, action := range s.Actions {
		was := e.catalog().Relation(r.ID)
		d := e.draft(was)
		if err := d.alter(action); err != nil {
			return err
		}
		if err := d.verify(was); err != nil {
			return err
		}
	}
	if err := e.refreshLinks(r.ID); err != nil {
		return err
	}
	return e.checkDependents(r)
}

// alter makes a change and saves it.
func (d *draft) alter(action sql.AlterAction) error {
	switch a := action.(type) {
	case *sql.AddColumn:
		return d.alterAddColumn(a)
	case *sql.DropColumn:
		return d.dropColumn(a)
	case *sql.RenameColumn:
		return d.alterColumn(a.Column, func(slot int) error {
			if d.Slot(a.To.Text) >= 0 {
				return d.columnExists(a.To)
			}
			d.Columns[slot].Name = a.To.Text
			return nil
		})
	case *sql.SetDefault:
		return d.alterColumn(a.Column, func(slot int) error { return d.setDefault(slot, a.Default) })
	case *sql.SetNotNull:
		return d.alterColumn(a.Column, func(slot int) error {
			if !a.NotNull && d.Indexes[0].Reads(d.ID, slot) {
				return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q is in a primary key", a.Column.Text)
			}
			d.Columns[slot].NotNull = a.NotNull
			return nil
		})
	case *sql.SetType:
		return d.setType(a)
	case *sql.SetRowSecurity:
		return d.setRowSecurity(a)
	case *sql.SetOptions:
		return d.alterOptions(d.setOptions, a.Options)
	case *sql.ResetOptions:
		return d.alterOptions(d.resetOptions, a.Options)
	case *sql.AddConstraint:
		if err := d.addConstraint(a.Constraint); err != nil {
			return err
		}
		return d.save()
	case *sql.DropConstraint:
		return d.dropConstraint(a)
	case *sql.RenameConstraint:
		return d.renameConstraint(a)
	}
	return sqlerr.Unsupported("this form of ALTER TABLE")
}

func (d *draft) alterColumn(name sql.Name, change func(slot int) error) error {
	slot, err := d.slot(name)
	if err != nil {
		return err
	}
	if err := change(slot); err != nil {
		return err
	}
	return d.save()
}

func (d *draft) columnExists(name sql.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q of relation %q already exists", name.Text, d.Name)
}

// alterAddColumn touches the rows only if the column has a value to give them.
func (d *draft) alterAddColumn(a *sql.AddColumn) error {
	if d.Slot(a.Column.Name.Text) >= 0 {
		return d.editor.excuse(a.IfNotExists, d.columnExists(a.Column.Name))
	}
	slot := len(d.Columns)
	if err := d.addColumns([]sql.ColumnDefinition{a.Column}); err != nil {
		return err
	}
	if err := d.addConstraints(a.Constraints); err != nil {
		return err
	}
	if c := d.Columns[slot]; c.Default != nil || c.Generated != nil || c.Sequence != 0 {
		return d.refill(nil)
	}
	return d.save()
}

func (d *draft) setDefault(slot int, e sql.StoredExpr) (err error) {
	column := &d.Columns[slot]
	if column.Generated != nil || column.Always {
		return sqlerr.New(sqlerr.SyntaxError, "column %q of relation %q is a generated column", column.Name, d.Name)
	}
	column.Sequence = 0
	column.Default, err = d.define(bind.DefaultExpr, e, column.Type)
	return err
}

func (d *draft) dropColumn(a *sql.DropColumn) error {
	e, slot := d.editor, d.Slot(a.Column.Text)
	if slot < 0 {
		return e.excuse(a.IfExists, d.noColumn(a.Column))
	}
	what := "column " + a.Column.Text + " of table " + d.Name
	for _, other := range d.Columns {
		if other.Generated.Reads(d.ID, slot) {
			return stillNeeded(what, "column "+other.Name).WithHint("Drop that column first.")
		}
	}
	readers := d.readers(slot)
	if len(readers) > 0 && !a.Cascade {
		return stillNeeded(what, describe(readers[0]))
	}
	if err := e.dropRelations(readers, true); err != nil {
		return err
	}

	d.Relation = e.catalog().Relation(d.ID).Clone() // its policies may have gone with those
	if err := d.dropPoliciesOn(slot, what, a.Cascade); err != nil {
		return err
	}

	if err := d.dropTriggers(what, func(h catalog.Hook) bool { return h.Reads(d.ID, slot) }, a.Cascade); err != nil {
		return err
	}

	sequence, wasKey := d.Columns[slot].Sequence, d.Indexes[0].Reads(d.ID, slot)
	d.hide(slot)
	d.Checks = slices.DeleteFunc(d.Checks, func(c catalog.Check) bool { return c.Test.Reads(d.ID, slot) })
	secondary := slices.DeleteFunc(d.Indexes[1:], func(x catalog.Index) bool { return x.Reads(d.ID, slot) })
	d.Indexes = d.Indexes[:1+len(secondary)]
	save := d.save
	if wasKey {
		save = d.dropPrimaryKey
	}
	if err := save(); err != nil || sequence == 0 {
		return err
	}
	return e.dropRelations([]*catalog.Relation{e.catalog().Relation(sequence)}, a.Cascade)
}

// readers returns the views, subscriptions and functions whose own query reads a column, and the table's links.
func (d *draft) readers(slot int) []*catalog.Relation {
	return slices.DeleteFunc(d.editor.catalog().Users(d.ID), func(r *catalog.Relation) bool {
		if r.Link != nil {
			return false
		}
		return r.PartOf != 0 || !r.Query.Reads(d.ID, slot) && (r.Routine == nil || !r.Routine.Body.Reads(d.ID, slot))
	})
}

func (d *draft) dropPrimaryKey() error {
	d.keyByRowID()
	return d.refill(nil)
}
