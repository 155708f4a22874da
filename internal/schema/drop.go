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

func describe(r *catalog.Relation) string { return string(r.Kind) + " " + r.Name }

func stillNeeded(what, by string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", what).
		WithDetail("%s depends on %s", by, what).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
}

func (e *Editor) drop(s *sql.Drop) error {
	var relations []*catalog.Relation
	for _, name := range s.Names {
		var r *catalog.Relation
		var err error
		switch s.Kind {
		case sql.SchemaObject:
			err = e.dropSchema(name.Name, s)
		case sql.IndexObject:
			err = e.dropIndex(name, s.IfExists)
		default:
			r, err = e.find(name, kindOf(s.Kind), s.IfExists)
		}
		if err != nil {
			return err
		}
		if r != nil {
			relations = append(relations, r)
		}
	}
	return e.dropRelations(relations, s.Cascade)
}

// dropRelations drops relations with their own sequences, and by cascade whatever else depends on them.
func (e *Editor) dropRelations(relations []*catalog.Relation, cascade bool) error {
	var doomed []catalog.ID
	doom := func(id catalog.ID) {
		if id != 0 && !slices.Contains(doomed, id) {
			doomed = append(doomed, id)
		}
	}
	for _, r := range relations {
		doom(r.ID)
	}
	for i := 0; i < len(doomed); i++ {
		r := e.catalog().Relation(doomed[i])
		for _, column := range r.Columns {
			doom(column.Sequence)
		}
		for _, user := range e.catalog().Dependents(func(query *catalog.Definition) bool { return query.Names(r.ID) }) {
			if slices.Contains(doomed, user.ID) {
				continue
			} else if !cascade {
				return stillNeeded(describe(r), describe(user))
			}
			e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %s", describe(user)))
			doom(user.ID)
		}
		if owner, slot := e.owner(r); owner != nil && !slices.Contains(doomed, owner.ID) {
			return stillNeeded(describe(r), "column "+owner.Columns[slot].Name+" of "+describe(owner)).
				WithHint("Drop the column or its default first.")
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	return e.apply(&catalog.Change{Drop: doomed})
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
	return d.save()
}

// contents returns the relations of a user's schema. It returns false if there is no such schema.
func (e *Editor) contents(schema string, ifExists bool) ([]*catalog.Relation, bool, error) {
	if !e.catalog().HasSchema(schema) {
		return nil, false, e.excuse(ifExists, e.noSchema(schema))
	}
	err := checkUserSchema(schema)
	return slices.DeleteFunc(e.catalog().Relations(), func(r *catalog.Relation) bool { return r.Schema != schema }), err == nil, err
}

func (e *Editor) dropSchema(name string, s *sql.Drop) error {
	relations, ok, err := e.contents(name, s.IfExists)
	if !ok {
		return err
	}
	if len(relations) > 0 && !s.Cascade {
		return stillNeeded("schema "+name, describe(relations[0]))
	}
	if err := e.dropRelations(relations, true); err != nil {
		return err
	}
	return e.apply(&catalog.Change{DropSchemas: []string{name}})
}
