package pgcatalog

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// roleTables describe roles and what they may do. None shows a verifier, or whether there is one, or a role's settings.
var roleTables = []relation{
	{id: 1260, name: "pg_roles", rows: roleRows, columns: `rolname name, rolsuper bool, rolinherit bool, rolcreaterole bool,
		rolcreatedb bool = false, rolcanlogin bool, rolreplication bool = false, rolconnlimit int4, rolpassword text = '********',
		rolvaliduntil timestamptz = NULL, rolbypassrls bool, rolconfig text[] = NULL, oid oid, subscription_limit int4,
		member_of text[]`},
	{id: 1261, name: "pg_auth_members", rows: memberRows, columns: `roleid oid, member oid, grantor oid = 10, admin_option bool`},
	{id: 3256, name: "pg_policy", rows: policyRows, columns: `oid oid, polname name, polrelid oid, polcmd text,
		polpermissive bool, polroles oid[], polqual text, polwithcheck text`},
	{id: 184, name: "information_schema._pg_grants", rows: grantRows, columns: `object oid, grantee oid, privilege_type text`},
}

func roleRows(d *directory, add adder) {
	limit := func(most *int) int {
		if most == nil {
			return -1
		}
		return *most
	}
	for _, r := range d.Roles() {
		groups := []string{}
		for _, m := range r.Groups {
			groups = append(groups, d.Role(m.Group).Name)
		}
		add(r.Name, r.Superuser, !r.NoInherit, r.CreateRole, r.Login, limit(r.MaxConnections), r.BypassRLS, roleOID(r.ID),
			limit(r.MaxSubscriptions), groups)
	}
}

func memberRows(d *directory, add adder) {
	for _, r := range d.Roles() {
		for _, m := range r.Groups {
			add(roleOID(m.Group), roleOID(r.ID), m.Admin)
		}
	}
}

func policyRows(d *directory, add adder) {
	for _, r := range d.classes {
		if r.BuiltIn() { // it is shown as a view
			continue
		}
		for _, p := range r.Security.Policies {
			roles, command := make([]oid, len(p.Roles)), privilegeLetters(p.Commands)
			for i, id := range p.Roles {
				roles[i] = roleOID(id)
			}
			add(d.numbers[part{policyPart, r.ID, p.Name}], p.Name, r.ID, choose(len(command) == 1, command, "*"), !p.Restrictive,
				roles, orNull(rowText(r, p.Using)), orNull(rowText(r, p.Check)))
		}
	}
}

func grantRows(d *directory, add adder) {
	for _, r := range d.classes {
		for _, g := range grantsOf(r.Access) {
			for _, p := range privilegeOrder {
				if g.Privileges&r.Privileges()&p != 0 {
					add(r.ID, roleOID(g.Role), privilegeWord(p))
				}
			}
		}
	}
}

// privilegeOrder is PostgreSQL's, and privilegeCodes has the letter for each.
var privilegeOrder = []catalog.Privilege{
	catalog.Insert, catalog.Select, catalog.Update, catalog.Delete, catalog.Truncate, catalog.Execute, catalog.Usage, catalog.Create,
}

const privilegeCodes = "arwdDXUC"

func privilegeLetters(set catalog.Privilege) (letters string) {
	for i, p := range privilegeOrder {
		letters += choose(set&p != 0, privilegeCodes[i:i+1], "")
	}
	return letters
}

func privilegeWord(one catalog.Privilege) string {
	return strings.ToUpper(catalog.PrivilegeNames[bits.TrailingZeros16(uint16(one))])
}

func grantsOf(a catalog.Access) []catalog.Grant {
	return append([]catalog.Grant{{Role: a.Owner, Privileges: ^a.Waived}}, a.Grants...)
}

// accessList returns items such as ann=arw/owner, or nil if the owner has all of some privileges and nobody else has any.
func (d *directory) accessList(a catalog.Access, all catalog.Privilege) []string {
	if a.Waived&all == 0 && len(a.Grants) == 0 {
		return nil
	}
	name := func(id catalog.RoleID) string {
		if id == catalog.Public {
			return ""
		}
		return sql.QuoteIdentifier(d.Role(id).Name)
	}
	items := []string{}
	for _, g := range grantsOf(a) {
		if letters := privilegeLetters(g.Privileges & all); letters != "" {
			items = append(items, name(g.Role)+"="+letters+"/"+name(a.Owner))
		}
	}
	return items
}

// privilegeTest is what a function such as has_table_privilege asks of one kind of object.
type privilegeTest struct {
	words string // those that it knows
	// holds reports whether a role has a privilege on an object, unless that is not found.
	holds func(d *directory, rights catalog.Rights, object value.Value, word string) (holds, found bool)
}

var (
	tablePrivileges    = privilegeTest{"select insert update delete truncate references trigger", holdsOnRelation}
	columnPrivileges   = privilegeTest{"select insert update references", holdsOnRelation}
	sequencePrivileges = privilegeTest{"select update usage", holdsOnRelation}
	routinePrivileges  = privilegeTest{"execute", holdsOnRelation}
	schemaPrivileges   = privilegeTest{"usage create", holdsOnSchema}
	databasePrivileges = privilegeTest{"connect create temp temporary", holdsOnDatabase}
	rolePrivileges     = privilegeTest{"member usage", holdsOnRole}
)

func holdsOnRelation(d *directory, rights catalog.Rights, object value.Value, word string) (holds, found bool) {
	r := d.Relation(oidOf(object))
	if r == nil {
		r = d.indexes[oidOf(object)].on
	}
	if r == nil {
		return false, false
	} else if p := catalog.PrivilegeNamed(word); p != 0 {
		return rights.May(p, r.Access), true
	}
	return rights.Holds(r.Owner), true
}

func holdsOnSchema(d *directory, rights catalog.Rights, object value.Value, word string) (holds, found bool) {
	name := d.schemaName(oidOf(object))
	return rights.CheckSchema(catalog.PrivilegeNamed(word), name) == nil, name != ""
}

func holdsOnDatabase(_ *directory, rights catalog.Rights, _ value.Value, word string) (holds, found bool) {
	return word == "connect" || word == "create" && rights.Superuser, true
}

func holdsOnRole(d *directory, rights catalog.Rights, object value.Value, word string) (holds, found bool) {
	other := d.role(oidOf(object))
	if other == nil {
		return false, true
	}
	return choose(word == "member", rights.MayBecome, rights.Holds)(other.ID), true
}

// ofUser answers for the current role. Its arguments are an object, perhaps a column, and a list of privileges.
func (t privilegeTest) ofUser(q *Inquirer, args []value.Value) (any, error) {
	return t.ask(q.directory(), q.Role, args)
}

// ofRole is ofUser with a role before the other arguments.
func (t privilegeTest) ofRole(q *Inquirer, args []value.Value) (any, error) {
	id := catalog.Public
	if r := q.directory().role(oidOf(args[0])); r != nil {
		id = r.ID
	}
	return t.ask(q.directory(), id, args[1:])
}

func (t privilegeTest) ask(d *directory, role catalog.RoleID, args []value.Value) (any, error) {
	rights, answer := d.Rights(role), false
	for item := range strings.SplitSeq(args[len(args)-1].Str(), ",") {
		word, toGive := strings.CutSuffix(strings.ToLower(strings.TrimSpace(item)), " with grant option")
		if !slices.Contains(strings.Fields(t.words), word) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized privilege type: %q", strings.TrimSpace(item))
		}
		holds, found := t.holds(d, rights, args[0], word)
		if !found {
			return nil, nil
		}
		answer = answer || holds && (!toGive || rights.Holds(d.ownerOf(oidOf(args[0]))))
	}
	return answer, nil
}

// ownerOf returns the owner of a relation or a schema. Only that role can give privileges on it.
func (d *directory) ownerOf(n oid) catalog.RoleID {
	if r := d.Relation(n); r != nil {
		return r.Owner
	}
	return d.SchemaAccess(d.schemaName(n)).Owner
}
