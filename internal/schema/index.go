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

func (d *draft) columnPart(name sql.Name) (catalog.IndexPart, error) {
	slot, err := d.slot(name)
	if err == nil && d.Columns[slot].Type.Base == value.JSON {
		err = sqlerr.New(sqlerr.UndefinedObject, "data type json has no order, and cannot be indexed").
			At(name.Pos).WithHint("Use jsonb.")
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
	if r.Kind == catalog.Stream {
		return noKeys("an index").At(s.Table.Pos)
	}
	if len(r.Indexes) == 0 || r.Noun() != r.Kind {
		return sqlerr.New(sqlerr.WrongObjectType, "cannot create an index on the %s %q", r.Noun(), r.Name)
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
		part.Descending, part.NullsFirst = key.Descending, key.NullsFirst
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
		missing := sqlerr.New(sqlerr.UndefinedObject, "index %q does not exist", name.Name)
		if !ifExists {
			missing = missing.Suggest(name.Name, e.indexNames())
		}
		return nil, 0, e.excuse(ifExists, missing)
	}
	if r.Name == name.Name {
		return nil, 0, sqlerr.New(sqlerr.WrongObjectType, "%q is not an index", r.Name).WithHint("It is a %s.", r.Kind)
	}
	if err := e.checkOwner(r); err != nil {
		return nil, 0, err
	}
	d := e.draft(r)
	return d, d.index(name.Name), nil
}

// indexNames returns the names of the indexes on the search path.
func (e *Editor) indexNames() (names []string) {
	for _, r := range e.catalog().Relations() {
		for _, x := range r.Indexes {
			if x.Name != "" && slices.Contains(e.Path, r.Schema) {
				names = append(names, x.Name)
			}
		}
	}
	return names
}
