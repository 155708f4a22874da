package schema

import (
	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// esperTypes are the types that Esper writes before a variable's name.
var esperTypes = map[string]value.Base{
	"bool": value.Bool, "boolean": value.Bool, "short": value.Int2, "int": value.Int4, "integer": value.Int4,
	"long": value.Int8, "float": value.Float4, "double": value.Float8, "string": value.Text,
}

func (e *Editor) createVariable(s *sql.CreateVariable) error {
	name, t, err := nameAndType(s)
	if err != nil {
		return err
	}
	r, err := e.newRelation(name, catalog.Table, s.IfNotExists)
	if r == nil {
		return err
	}
	r.Variable, r.Indexes = true, make([]catalog.Index, 1)
	d := e.draft(r)
	if err := d.appendColumn(catalog.Column{Name: "value", Type: t}); err != nil {
		return err
	}
	if err := d.setDefault(catalog.VariableSlot, s.Default); err != nil {
		return err
	}
	d.keyByRowID()
	if err := d.save(); err != nil {
		return err
	}
	_, err = e.Run(func(binder bind.Context) (*plan.Statement, error) {
		return binder.NewVariable(binder.Catalog.Relation(r.ID))
	}, nil, nil)
	return err
}

// nameAndType takes the two in Esper's order if the first is one of its types and the second is no type at all.
func nameAndType(s *sql.CreateVariable) (sql.QualifiedName, value.Type, error) {
	t, err := bind.Type(s.Type)
	base, typeFirst := esperTypes[s.Name.Name]
	if err != nil && typeFirst && s.Name.Schema == "" && s.Type.Modifiers == nil && !s.Type.Array {
		return s.Type.QualifiedName, base.Type(), nil
	}
	return s.Name, t, err
}
