package schema

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// index returns the place of the named index, or -1.
func (d *draft) index(name string) int {
	return slices.IndexFunc(d.Indexes, func(x catalog.Index) bool { return x.Name == name })
}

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

func (d *draft) addConstraint(c sql.Constraint) error {
	if c.Name != "" {
		if err := d.checkConstraintName(c.Name, c.Kind != sql.Check); err != nil {
			return err
		}
	}
	if c.Kind == sql.Check {
		return d.addCheck(c)
	}
	x := catalog.Index{ID: d.editor.newID(), Name: c.Name, Unique: true, Constraint: true, NullsNotDistinct: c.NullsNotDistinct}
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
		if len(test.Uses) == 1 && len(test.Uses[0].Read) == 1 {
			words = append(words, d.Columns[test.Uses[0].Read[0]].Name)
		}
		c.Name = freeName(d.hasConstraint, "check", words...)
	}
	d.Checks = append(d.Checks, catalog.Check{Name: c.Name, Test: test})
	return nil
}

func (d *draft) columnPart(name sql.Name) (catalog.IndexPart, error) {
	slot, err := d.slot(name)
	if err == nil && d.Columns[slot].Type.Base == value.JSON {
		err = sqlerr.New(sqlerr.UndefinedObject, "data type json has no order, and cannot be indexed").At(name.Pos).WithHint("Use jsonb.")
	}
	return catalog.IndexPart{Slot: slot}, err
}

// checkIndexExtras checks what changes nothing: an index refers to whole rows, and so includes every column.
func (d *draft) checkIndexExtras(include []sql.Name, options []sql.Option) error {
	for _, name := range include {
		if _, err := d.slot(name); err != nil {
			return err
		}
	}
	return checkStorageOptions(options)
}

func (e *Editor) createIndex(s *sql.CreateIndex) error {
	r, err := e.find(s.Table, "", false)
	if err != nil {
		return err
	}
	if len(r.Indexes) == 0 {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot create an index on the %s %q", r.Kind, r.Name)
	}
	d := e.draft(r)
	if err := d.checkMethod(s.Method, s.Keys); err != nil {
		return err
	}
	x := catalog.Index{ID: e.newID(), Name: s.Name.Text, Unique: s.Unique, NullsNotDistinct: s.NullsNotDistinct}
	words := []string{d.Name}
	for _, key := range s.Keys {
		part, word, err := d.indexPart(key)
		if err != nil {
			return err
		}
		x.Parts, words = append(x.Parts, part), append(words, word)
	}
	if x.Where, err = d.define(bind.IndexWhere, s.Where, value.Bool.Type()); err != nil {
		return err
	}
	if err := d.checkIndexExtras(s.Include, s.Options); err != nil {
		return err
	}
	if r.Kind == catalog.MaterializedView && (x.Unique || x.Computed() != nil) {
		return sqlerr.Unsupported("a unique, partial or expression index on a materialized view").
			WithDetail("A view follows its tables, and cannot refuse a write to them.")
	}
	if x.Name == "" {
		x.Name = freeName(d.taken, "idx", words...)
	} else if d.taken(x.Name) {
		return e.excuse(s.IfNotExists, nameTaken(x.Name))
	}
	d.Indexes = append(d.Indexes, x)
	return d.save()
}

// checkMethod accepts the methods whose work an ordered index does. Geopoints are in the order of their cells.
func (d *draft) checkMethod(method sql.Name, keys []sql.IndexKey) error {
	switch method.Text {
	case "", "btree", "hash":
		return nil
	case "gist":
		for _, key := range keys {
			if _, err := d.define(bind.GistKey, key.StoredExpr, value.Geopoint.Type()); err != nil {
				return err
			}
		}
		return nil
	}
	return sqlerr.Unsupported("the index method %s", method.Text).At(method.Pos)
}

// indexPart also returns the word that stands for the part in a made-up name. DESC is no part of an index,
// which is read in either direction.
func (d *draft) indexPart(key sql.IndexKey) (part catalog.IndexPart, word string, err error) {
	if class := key.OperatorClass; class.Name != "" && !strings.HasSuffix(class.Name, "_pattern_ops") {
		return part, "", sqlerr.Unsupported("the operator class %s", class.Name).At(class.Pos)
	}
	if err := checkCollation(key.Collation); err != nil {
		return part, "", err
	}
	word = "expr"
	switch written := key.Expr.(type) {
	case *sql.ColumnRef:
		part, err = d.columnPart(sql.Name{Node: written.Node, Text: written.Name})
		return part, written.Name, err
	case *sql.Call:
		word = written.Name
	}
	part.Expr, err = d.define(bind.IndexExpr, key.StoredExpr, value.Type{})
	return part, word, err
}

// findIndex returns a draft of the relation that has an index, and the index's place. It returns nil if
// there is none and that is excused.
func (e *Editor) findIndex(name sql.QualifiedName, ifExists bool) (*draft, int, error) {
	r := e.catalog().Lookup(e.Path, name.Schema, name.Name)
	if r == nil {
		return nil, 0, e.excuse(ifExists, sqlerr.New(sqlerr.UndefinedObject, "index %q does not exist", name.Name))
	}
	if r.Name == name.Name {
		return nil, 0, sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", r.Name).WithHint("It is a %s.", r.Kind)
	}
	d := e.draft(r)
	return d, d.index(name.Name), nil
}
