package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// check returns the place of the named CHECK constraint, or -1.
func (d *draft) check(name string) int {
	return slices.IndexFunc(d.Checks, func(c catalog.Check) bool { return c.Name == name })
}

func (d *draft) hasConstraint(name string) bool {
	i := d.index(name)
	return d.check(name) >= 0 || i >= 0 && d.Indexes[i].Constraint
}

func (d *draft) checkConstraintName(name string, indexed bool) error {
	if indexed && d.taken(name) {
		return nameTaken(name)
	}
	if d.hasConstraint(name) {
		return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, d.Name)
	}
	return nil
}

func (d *draft) addConstraints(constraints []sql.Constraint) error {
	for _, c := range constraints {
		if err := d.addConstraint(c); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) addConstraint(c sql.Constraint) error {
	if c.Name != "" {
		if err := d.checkConstraintName(c.Name, c.Kind != sql.Check); err != nil {
			return err
		}
	}
	if c.Kind == sql.Check {
		return d.addCheck(c)
	}
	if d.Kind == catalog.Stream {
		return noKeys("a key").At(c.Pos)
	}
	x := catalog.Index{
		ID: d.editor.newID(), Name: c.Name, Unique: true, Constraint: true, NullsNotDistinct: c.NullsNotDistinct,
	}
	words := []string{d.Name}
	for _, name := range c.Columns {
		part, err := d.columnPart(name)
		if err != nil {
			return err
		}
		if slices.Contains(x.Parts, part) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in the key", name.Text).At(name.Pos)
		}
		x.Parts, words = append(x.Parts, part), append(words, name.Text)
	}
	if err := d.checkIndexExtras(c.Include, c.Options); err != nil {
		return err
	}
	if c.Kind == sql.PrimaryKey {
		return d.setPrimaryKey(x)
	}
	if x.Name == "" {
		x.Name = freeName(d.taken, "key", words...)
	}
	d.Indexes = append(d.Indexes, x)
	return nil
}

func (d *draft) setPrimaryKey(x catalog.Index) error {
	if d.HasPrimaryKey() {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", d.Name)
	}
	for _, rowID := range d.Indexes[0].Parts {
		d.hide(rowID.Slot)
	}
	for _, part := range x.Parts {
		d.Columns[part.Slot].NotNull = true
	}
	if x.Name == "" {
		x.Name = freeName(d.taken, "pkey", d.Name)
	}
	d.Indexes[0] = x
	return nil
}

// hide retires a slot. Old rows keep what they have there, and new ones have NULL.
func (d *draft) hide(slot int) { d.Columns[slot] = catalog.Column{Type: d.Columns[slot].Type} }

func (d *draft) addCheck(c sql.Constraint) error {
	test, err := d.define(bind.CheckExpr, c.Check, value.Bool.Type())
	if err != nil {
		return err
	}
	if c.Name == "" {
		words := []string{d.Name}
		if len(test.Uses[0].Read) == 1 {
			words = append(words, d.Columns[test.Uses[0].Read[0]].Name)
		}
		c.Name = freeName(d.hasConstraint, "check", words...)
	}
	d.Checks = append(d.Checks, catalog.Check{Name: c.Name, Test: test})
	return nil
}

func (d *draft) noConstraint(name sql.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name.Text, d.Name)
}

func (d *draft) dropConstraint(a *sql.DropConstraint) error {
	name := a.Constraint.Text
	switch check, index := d.check(name), d.index(name); {
	case !d.hasConstraint(name):
		return d.editor.excuse(a.IfExists, d.noConstraint(a.Constraint))
	case check >= 0:
		d.Checks = slices.Delete(d.Checks, check, check+1)
	case index == 0:
		return d.dropPrimaryKey()
	default:
		d.Indexes = slices.Delete(d.Indexes, index, index+1)
	}
	return d.save()
}

func (d *draft) renameConstraint(a *sql.RenameConstraint) error {
	if !d.hasConstraint(a.Constraint.Text) {
		return d.noConstraint(a.Constraint)
	}
	check := d.check(a.Constraint.Text)
	if err := d.checkConstraintName(a.To.Text, check < 0); err != nil {
		return err
	}
	if check >= 0 {
		d.Checks[check].Name = a.To.Text
	} else {
		d.Indexes[d.index(a.Constraint.Text)].Name = a.To.Text
	}
	return d.save()
}
