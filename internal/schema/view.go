package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (e *Editor) createView(s *sql.CreateView, kind catalog.Kind) error {
	if err := checkStorageOptions(s.Options); err != nil {
		return err
	}
	d, was, err := e.draftQuery(s.Name, kind, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	return d.saveQuery(was, s.Query, s.Columns)
}

// draftQuery starts a view or a subscription, and returns the one that it replaces, if any.
func (e *Editor) draftQuery(name sql.QualifiedName, kind catalog.Kind, orReplace, ifNotExists bool) (
	d *draft, was *catalog.Relation, err error,
) {
	schema, err := e.home(name)
	if err != nil {
		return nil, nil, err
	}
	if orReplace && e.catalog().Lookup(nil, schema, name.Name) != nil {
		name.Schema = schema
		was, err := e.find(name, kind, false)
		if err != nil {
			return nil, nil, err
		}
		return e.draft(was), was, nil
	}
	r, err := e.newRelation(name, kind, ifNotExists)
	if r == nil {
		return nil, nil, err
	}
	return e.draft(r), nil, nil
}

func (d *draft) saveQuery(was *catalog.Relation, q *sql.Query, names []sql.Name) error {
	e := d.editor
	query, bound, err := e.keeper().DefineQuery(q)
	if err != nil {
		return err
	}
	if len(bound.Writes) > 0 {
		return sqlerr.Unsupported("a %s that writes or locks rows", d.Kind)
	}
	d.Query, d.Columns = query, nil
	if err := d.appendFields(bound.Fields, names); err != nil {
		return err
	}
	if d.Kind == catalog.MaterializedView {
		d.keyByAllColumns()
	}
	if was != nil {
		if was.Query.Equal(query) && slices.Equal(was.Columns, d.Columns) && was.Queue == d.Queue {
			return nil
		}
		if err := d.checkReplaces(was); err != nil {
			return err
		}
	}
	if err := e.checkQuery(d.Relation); err != nil {
		return err
	}
	// The engine builds a view as the commit is applied, where nothing can refuse or cancel it. So try it here.
	if d.Kind == catalog.MaterializedView {
		if _, err := e.result(query); err != nil {
			return err
		}
	}
	if err := d.save(); err != nil || was == nil {
		return err
	}
	return e.checkDependents(was)
}

// keyByAllColumns gives a materialized view the hidden column that numbers the copies of a row, and its first index.
func (d *draft) keyByAllColumns() {
	d.Columns = append(d.Columns, catalog.Column{Type: value.Int8.Type(), NotNull: true})
	key := catalog.Index{ID: d.editor.newID(), Unique: true, NullsNotDistinct: true}
	for slot := range d.Columns {
		key.Parts = append(key.Parts, catalog.IndexPart{Slot: slot})
	}
	d.Indexes = slices.Replace(d.Indexes, 0, min(1, len(d.Indexes)), key)
}

// checkReplaces allows a new query that has the old one's columns, and perhaps more after them.
func (d *draft) checkReplaces(was *catalog.Relation) error {
	if slices.Contains(d.editor.catalog().Under(d.Query), was) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "the %s would depend on itself", describe(was))
	}
	if d.Kind == catalog.Subscription && len(d.Columns) > len(was.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot add columns to a subscription").
			WithDetail("The changes in its queue do not have them.")
	}
	for slot, old := range was.Columns {
		switch {
		case old.Name == "":
		case slot >= len(d.Columns) || d.Columns[slot].Name == "":
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from %s", d.Kind)
		case d.Columns[slot].Name != old.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition,
				"cannot change name of %s column %q to %q", d.Kind, old.Name, d.Columns[slot].Name)
		case d.Columns[slot].Type.OID() != old.Type.OID():
			return sqlerr.New(sqlerr.InvalidTableDefinition,
				"cannot change data type of %s column %q from %s to %s", d.Kind, old.Name, old.Type, d.Columns[slot].Type)
		}
	}
	return nil
}

// checkQuery reports whether a relation's query binds, and can be kept if it is to be.
func (e *Editor) checkQuery(r *catalog.Relation) error {
	if r.Kind == catalog.View {
		_, err := e.keeper().Query(r.Query)
		return err
	}
	for _, under := range e.catalog().Under(r.Query) {
		if under.Kind == catalog.SystemView {
			return sqlerr.Unsupported("a %s over the system view %s", r.Kind, under.Name).WithHint("Use SUBSCRIBE.")
		}
	}
	_, _, err := engine.Prepare(e.catalog(), r.Query, nil, nil)
	return err
}

// checkDependents refuses a change to a relation that breaks a view or a subscription above it.
func (e *Editor) checkDependents(changed *catalog.Relation) error {
	for _, r := range e.catalog().Above(changed.ID) {
		if err := e.checkQuery(r); err != nil {
			return sqlerr.New(sqlerr.DependentObjectsStillExist,
				"cannot change %s, because %s depends on it", describe(changed), describe(r)).
				WithDetail("It would fail: %s.", sqlerr.From(err).Message)
		}
	}
	return nil
}
