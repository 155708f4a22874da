package schema

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
)

// rename breaks no query, since definitions refer to relations by ID. A rule may refer to a constraint by name.
func (e *Editor) rename(s *sql.Rename) error {
	var d *draft
	var name *string
	switch found := e.catalog().Lookup(e.Path, s.Name.Schema, s.Name.Name); {
	case s.Kind == sql.SchemaObject:
		return e.renameSchema(s.Name.Name, s.To.Text)
	case s.Kind == sql.IndexObject, kindOf(s.Kind) == catalog.Table && found != nil && found.Name != s.Name.Name:
		owner, i, err := e.findIndex(s.Name, s.IfExists)
		if owner == nil {
			return err
		}
		d, name = owner, &owner.Indexes[i].Name
	default:
		r, err := e.find(s.Name, kindOrAny(s.Kind), s.IfExists)
		if r == nil {
			return err
		}
		d = e.draft(r)
		name = &d.Name
	}
	if err := e.rights().CheckSchema(catalog.Create, d.Schema); err != nil {
		return err
	}
	if d.taken(s.To.Text) {
		return nameTaken(s.To.Text)
	}
	*name = s.To.Text
	ofRelation := name == &d.Name
	if err := d.save(); err != nil || ofRelation {
		return err
	}
	return e.checkDependents(d.Relation)
}

func (e *Editor) renameSchema(from, to string) error {
	relations, _, err := e.contents(from, false)
	if err != nil {
		return err
	}
	if err := e.checkSchemaName(to); err != nil {
		return err
	}
	for i, r := range relations {
		relations[i] = r.Clone()
		relations[i].Schema = to
	}
	return e.apply(&catalog.Change{
		DropSchemas: []string{from}, CreateSchemas: []string{to}, Put: relations,
		SchemaAccess: map[string]catalog.Access{to: e.catalog().SchemaAccess(from)},
	})
}
