package engine

import (
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

const privilegesID catalog.ID = 180

var privilegeColumns = []catalog.Column{
	column("id", value.Int8), column("schema", value.Text), column("name", value.Text), column("kind", value.Text),
	column("role", value.Text), column("owner", value.Bool), namesColumn("privileges"),
}

func namesColumn(name string) catalog.Column {
	return catalog.Column{Name: name, Type: value.Text.Type().ArrayOf()}
}

func roleName(c *catalog.Catalog, id catalog.RoleID) value.Value {
	if id == catalog.Public {
		return value.String("public")
	}
	return value.String(c.Role(id).Name)
}

func privilegeNames(set catalog.Privilege) (names []value.Value) {
	for bit, name := range catalog.PrivilegeNames {
		if set&(1<<bit) != 0 {
			names = append(names, value.String(strings.ToUpper(name)))
		}
	}
	return names
}

func (e *Engine) privilegeRows() []value.Row {
	var rows []value.Row
	c := e.Catalog()
	add := func(schema string, name value.Value, kind catalog.Kind, a catalog.Access, all catalog.Privilege) {
		for _, g := range append([]catalog.Grant{{Role: a.Owner, Privileges: ^a.Waived}}, a.Grants...) {
			rows = append(rows, value.Pack(value.Int(0), value.String(schema), name, value.String(string(kind)),
				roleName(c, g.Role), value.Boolean(g.Role == a.Owner), value.List(value.Pack(privilegeNames(g.Privileges&all)...))))
		}
	}
	for _, schema := range c.Schemas() {
		add(schema, value.Null, "schema", c.SchemaAccess(schema), catalog.Usage|catalog.Create)
	}
	for _, r := range c.Relations() {
		if !r.BuiltIn() {
			add(r.Schema, value.String(r.Name), r.Noun(), r.Access, r.Privileges())
		}
	}
	return e.identify(privilegesID, rows)
}
