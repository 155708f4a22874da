package schema

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// kindOf relies on kinds of relation having the names that SQL gives them.
func kindOf(kind sql.ObjectKind) catalog.Kind { return catalog.Kind(strings.ToLower(string(kind))) }

// kindOrAny is kindOf where TABLE stands for any kind, as in PostgreSQL.
func kindOrAny(kind sql.ObjectKind) catalog.Kind {
	return choose(kind == sql.TableObject, "", kindOf(kind))
}

func describe(r *catalog.Relation) string {
	if r.Routine != nil {
		return string(r.Kind) + " " + r.Signature()
	}
	return string(r.Noun()) + " " + r.Name
}

func stillNeeded(what, by string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", what).
		WithDetail("%s depends on %s", by, what).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}

func (e *Editor) drop(s *sql.Drop) error {
	switch s.Kind {
	case sql.SchemaObject:
		return e.dropSchemas(s)
	case sql.IndexObject:
		for _, name := range s.Names {
			if err := e.dropIndex(name, s.IfExists); err != nil {
				return err
			}
		}
		return nil
	}
	var relations []*catalog.Relation
	for _, name := range s.Names {
		r, err := e.lookup(name, kindOf(s.Kind), s.IfExists)
		if r != nil && e.checkSchemaOwner(r.Schema) != nil {
			err = e.checkOwner(r)
		}
		if err != nil {
			return err
		} else if r != nil {
			relations = append(relations, r)
		}
	}
	return e.dropRelations(relations, s.Cascade)
}

// dropRelations drops relations with their own sequences, and by cascade whatever else depends on them.
func (e *Editor) dropRelations(relations []*catalog.Relation, cascade bool) error {
	var change catalog.Change
	doomed := map[catalog.ID]bool{0: true}
	doom := func(id catalog.ID) {
		if !doomed[id] {
			doomed[id], change.Drop = true, append(change.Drop, id)
		}
	}
	for _, r := range relations {
		doom(r.ID)
		for _, column := range r.Columns {
			doom(column.Sequence)
		}
		if r.Cache != nil {
			doom(r.Cache.Roster)
		}
	}
	for i := 0; i < len(change.Drop); i++ {
		r := e.catalog().Relation(change.Drop[i])
		if r != nil && r.Connector != nil && r.Connector.Removal != "" {
			e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "what %s has made in %s will be removed in the background", describe(r), r.Duty.Kind).
				WithHint("If that server cannot be reached now, run this there, or its disk may fill: %s", r.Connector.Removal))
		}
		for _, user := range e.catalog().Users(change.Drop[i]) {
			switch user = e.catalog().Relation(user.ID); { // it may have gone with a column, as r may
			case user == nil || doomed[user.ID]:
			case user.PartOf == r.ID:
				doom(user.ID)
			case user.PartOf != 0: // its link depends on the same
			case !cascade:
				return stillNeeded(describe(r), describe(user))
			case !user.Needs(r.ID) && user.Listener == nil && user.Connector == nil && user.Link == nil:
				if err := e.draft(user).doWithout(r); err != nil {
					return err
				}
			default:
				e.cascades(describe(user))
				doom(user.ID)
			}
		}
	}
	for _, id := range change.Drop {
		if r := e.catalog().Relation(id); r != nil && r.Link != nil && !r.Link.Accepted() {
			if err := e.retireKeys(r, new(catalog.Link)); err != nil {
				return err
			}
		}
	}
	if change.Drop = slices.DeleteFunc(change.Drop, func(id catalog.ID) bool { return e.catalog().Relation(id) == nil }); len(change.Drop) == 0 {
		return nil
	}
	return e.apply(&change)
}

func (e *Editor) cascades(to string) {
	e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %s", to))
}

// doWithout drops the defaults and checks of a table or a stream that use a sequence or a function, the indexes and generated
// columns that use a function, and the policies that use any relation.
func (d *draft) doWithout(gone *catalog.Relation) error {
	if i := slices.IndexFunc(d.Columns, func(c catalog.Column) bool { return c.Generated.Names(gone.ID) }); i >= 0 {
		d.editor.cascades("column " + d.Columns[i].Name + " of " + describe(d.Relation))
		if err := d.dropColumn(&sql.DropColumn{Column: sql.Name{Text: d.Columns[i].Name}, Cascade: true}); err != nil {
			return err
		}
		return d.editor.draft(d.editor.catalog().Relation(d.ID)).doWithout(gone)
	}
	if err := d.dropPolicies("", func(p catalog.Policy) bool { return p.Names(gone.ID) }, true); err != nil {
		return err
	}
	if err := d.dropTriggers("", func(h catalog.Hook) bool { return h.Function == gone.ID || h.When.Names(gone.ID) }, true); err != nil {
		return err
	}
	for i := range d.Columns {
		if c := &d.Columns[i]; c.Sequence == gone.ID || c.Default.Names(gone.ID) {
			d.editor.cascades("default value for column " + c.Name + " of " + describe(d.Relation))
			c.Sequence, c.Default, c.Always = 0, nil, false
		}
	}
	d.Checks = slices.DeleteFunc(d.Checks, func(c catalog.Check) bool { return c.Test.Names(gone.ID) })
	d.Indexes = slices.DeleteFunc(d.Indexes, func(x catalog.Index) bool { return x.Names(gone.ID) })
	return d.save()
}

func (e *Editor) dropIndex(name sql.QualifiedName, ifExists bool) error {
	d, i, err := e.findIndex(name, ifExists)
	if d == nil {
		return err
	}
	if d.Indexes[i].Constraint {
		return stillNeeded("index "+name.Name, "constraint "+name.Name).WithHint("Use ALTER TABLE ... DROP CONSTRAINT.")
	}
	d.Indexes = slices.Delete(d.Indexes, i, i+1)
	if err := d.save(); err != nil {
		return err
	}
	return e.checkDependents(d.Relation) // a rule's ON CONFLICT may need it
}

// contents returns the relations of a user's schema. It returns false if there is no such schema.
func (e *Editor) contents(schema string, ifExists bool) ([]*catalog.Relation, bool, error) {
	if !e.catalog().HasSchema(schema) {
		return nil, false, e.excuse(ifExists, e.noSchema(schema))
	}
	if err := checkUserSchema(schema); err != nil {
		return nil, false, err
	}
	elsewhere := func(r *catalog.Relation) bool { return r.Schema != schema }
	return slices.DeleteFunc(e.catalog().Relations(), elsewhere), true, nil
}

func (e *Editor) dropSchemas(s *sql.Drop) error {
	var change catalog.Change
	var doomed []*catalog.Relation
	for _, name := range s.Names {
		relations, exists, err := e.contents(name.Name, s.IfExists)
		switch {
		case err != nil:
			return err
		case exists && e.checkSchemaOwner(name.Name) != nil:
			return e.checkSchemaOwner(name.Name)
		case len(relations) > 0 && !s.Cascade:
			return stillNeeded("schema "+name.Name, describe(relations[0]))
		case exists:
			doomed, change.DropSchemas = append(doomed, relations...), append(change.DropSchemas, name.Name)
		}
	}
	if err := e.dropRelations(doomed, true); err != nil || change.DropSchemas == nil {
		return err
	}
	return e.apply(&change)
}
