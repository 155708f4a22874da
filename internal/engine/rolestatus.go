package engine

import (
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// The system views of roles and what they may do. None shows a verifier.

const (
	privilegesID catalog.ID = 180
	policiesID   catalog.ID = 182
)

var (
	roleColumns = []catalog.Column{
		column("oid", value.OID), column("rolname", value.Name), column("rolsuper", value.Bool),
		column("rolinherit", value.Bool), column("rolcreaterole", value.Bool), column("rolcanlogin", value.Bool),
		column("rolconnlimit", value.Int4), column("rolbypassrls", value.Bool), column("rolpassword", value.Text),
		column("subscription_limit", value.Int4), namesColumn("member_of"),
	}
	privilegeColumns = []catalog.Column{
		column("id", value.Int8), column("schema", value.Text), column("name", value.Text), column("kind", value.Text),
		column("role", value.Text), column("owner", value.Bool), namesColumn("privileges"),
	}
	policyColumns = []catalog.Column{
		column("id", value.Int8), column("schemaname", value.Name), column("tablename", value.Name),
		column("policyname", value.Name), column("permissive", value.Text), namesColumn("roles"),
		column("cmd", value.Text), column("qual", value.Text), column("with_check", value.Text),
	}
)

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

func (e *Engine) roleRows() (rows []value.Row) {
	c := e.Catalog()
	limit := func(most *int) value.Value {
		if most == nil {
			return value.Int(-1)
		}
		return value.Int(int64(*most))
	}
	for _, r := range c.Roles() {
		var groups []value.Value
		for _, m := range r.Groups {
			groups = append(groups, roleName(c, m.Group))
		}
		rows = append(rows, value.Pack(value.Int(int64(r.ID)), value.String(r.Name), value.Boolean(r.Superuser),
			value.Boolean(!r.NoInherit), value.Boolean(r.CreateRole), value.Boolean(r.Login), limit(r.MaxConnections),
			value.Boolean(r.BypassRLS), value.String("********"), limit(r.MaxSubscriptions), value.List(value.Pack(groups...))))
	}
	return rows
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
		if r.Kind != catalog.SystemView {
			add(r.Schema, value.String(r.Name), r.Noun(), r.Access, r.Privileges())
		}
	}
	return e.identify(privilegesID, rows)
}

func (e *Engine) policyRows() []value.Row {
	var rows []value.Row
	c := e.Catalog()
	text := func(d *catalog.Definition) value.Value {
		if d == nil {
			return value.Null
		}
		return value.String(d.SQL)
	}
	for _, r := range c.Relations() {
		for _, p := range r.Security.Policies {
			var roles []value.Value
			for _, id := range p.Roles {
				roles = append(roles, roleName(c, id))
			}
			kind, command := "PERMISSIVE", value.String("ALL")
			if p.Restrictive {
				kind = "RESTRICTIVE"
			}
			if names := privilegeNames(p.Commands); len(names) == 1 {
				command = names[0]
			}
			rows = append(rows, value.Pack(value.Int(0), value.String(r.Schema), value.String(r.Name), value.String(p.Name),
				value.String(kind), value.List(value.Pack(roles...)), command, text(p.Using), text(p.Check)))
		}
	}
	return e.identify(policiesID, rows)
}
